#pragma once

#include <iterator>
#include <utility>

#include "rushlight/libtorch/ivalue.h"

// A model's lists and dicts, with the types of their items. A copy is the same container, as in Python.

namespace rush::libtorch {

/// The type of a model's value, by its name in Python.
struct Type {
  std::string str() const { return name; }
  std::string annotation_str() const { return name; }
  std::string repr_str() const { return name; }

  std::string name;
};
using TypePtr = std::shared_ptr<Type>;

#define RUSH_TORCH_TYPE(Class, name)                                    \
  struct Class {                                                        \
    static TypePtr get() { return std::make_shared<Type>(Type{name}); } \
  };
RUSH_TORCH_TYPE(AnyType, "Any")
RUSH_TORCH_TYPE(BoolType, "bool")
RUSH_TORCH_TYPE(IntType, "int")
RUSH_TORCH_TYPE(FloatType, "float")
RUSH_TORCH_TYPE(StringType, "str")
RUSH_TORCH_TYPE(TensorType, "Tensor")
#undef RUSH_TORCH_TYPE

namespace detail {

/// Goes through a container whose `element(position)` makes each item when it is asked for.
template <typename Container, typename Element>
class Cursor {
 public:
  using iterator_category = std::random_access_iterator_tag;
  using value_type = Element;
  using difference_type = std::ptrdiff_t;
  using reference = Element;
  struct pointer {
    const Element* operator->() const { return &element; }
    Element element;
  };

  Cursor(Container container, size_t position) : container_(std::move(container)), position_(position) {}

  Element operator*() const { return container_.element(position_); }
  pointer operator->() const { return {**this}; }
  Element operator[](difference_type steps) const { return *(*this + steps); }
  Cursor& operator+=(difference_type steps) {
    position_ += steps;
    return *this;
  }
  Cursor& operator++() { return *this += 1; }
  Cursor& operator--() { return *this += -1; }
  Cursor operator++(int) { return ++*this - 1; }
  Cursor operator+(difference_type steps) const { return Cursor(*this) += steps; }
  Cursor operator-(difference_type steps) const { return *this + -steps; }
  difference_type operator-(const Cursor& other) const { return position_ - other.position_; }
  bool operator==(const Cursor& other) const { return position_ == other.position_; }
  bool operator!=(const Cursor& other) const { return position_ != other.position_; }
  bool operator<(const Cursor& other) const { return position_ < other.position_; }

 private:
  Container container_;
  size_t position_;
};

}  // namespace detail

template <typename T>
class List {
 public:
  using value_type = T;
  using iterator = detail::Cursor<List, T>;

  /// An item that can be read or assigned to.
  class Reference {
   public:
    Reference(List list, size_t position) : list_(std::move(list)), position_(position) {}
    Reference(const Reference&) = default;

    operator T() const { return list_.get(position_); }
    IValue get() const { return list_.held_.item(position_); }
    void operator=(const T& item) && { list_.set(position_, item); }
    void operator=(const Reference& other) && { list_.set(position_, other); }

   private:
    List list_;
    size_t position_;
  };

  List() : held_(IValue::new_list()) {}
  explicit List(const TypePtr& /*item_type*/) : List() {}
  template <typename Iterator, typename = decltype(*std::declval<Iterator>())>
  List(Iterator begin, Iterator end) : List() {
    for (; begin != end; ++begin) push_back(*begin);
  }
  List(std::initializer_list<T> items) : List(items.begin(), items.end()) {}
  explicit List(ArrayRef<T> items) : List(items.begin(), items.end()) {}

  size_t size() const { return held_.length(); }
  bool empty() const { return size() == 0; }
  T get(size_t position) const { return held_.item(position).template to<T>(); }
  T operator[](size_t position) const { return get(position); }
  Reference operator[](size_t position) { return {*this, position}; }
  iterator begin() const { return {*this, 0}; }
  iterator end() const { return {*this, size()}; }
  std::vector<T> vec() const { return {begin(), end()}; }
  List copy() const { return List(begin(), end()); }

  void set(size_t position, const T& item) const { put(position, 1, item); }
  void push_back(const T& item) const { put(size(), 0, item); }
  template <typename... Args>
  void emplace_back(Args&&... args) const {
    push_back(T(std::forward<Args>(args)...));
  }
  void insert(const iterator& before, const T& item) const { put(before - begin(), 0, item); }
  void erase(const iterator& at) const { held_.splice(at - begin(), 1, nullptr); }
  void pop_back() const { erase(end() - 1); }
  void clear() const { held_.splice(0, size(), nullptr); }
  void reserve(size_t /*capacity*/) const {}

 private:
  friend class IValue;
  friend iterator;

  static List over(IValue held) {
    List list;
    list.held_ = std::move(held);
    return list;
  }
  T element(size_t position) const { return get(position); }
  void put(size_t position, size_t count, const IValue& item) const { held_.splice(position, count, &item); }

  IValue held_;
};

template <typename Key, typename Item>
class Dict {
 public:
  using key_type = Key;
  using mapped_type = Item;

  class Entry {
   public:
    Entry(Dict dict, size_t position) : dict_(std::move(dict)), position_(position) {}

    const Key& key() const { return key_; }
    const Item& value() const { return value_; }
    void setValue(const Item& item) const { dict_.insert_or_assign(key_, value_ = item); }

   private:
    Dict dict_;
    size_t position_;
    Key key_ = dict_.held_.entry_key(position_).template to<Key>();
    mutable Item value_ = dict_.held_.entry_value(position_).template to<Item>();
  };

  /// It keeps the entry that it is at, so that `for (auto& entry : dict)` works.
  class iterator {
   public:
    iterator(Dict dict, size_t position) : dict_(std::move(dict)), position_(position) {}

    const Entry& operator*() const { return entry_ ? *entry_ : entry_.emplace(dict_, position_); }
    const Entry* operator->() const { return &**this; }
    iterator& operator++() { return *this = iterator(dict_, position_ + 1); }
    iterator operator++(int) { return std::exchange(*this, iterator(dict_, position_ + 1)); }
    bool operator==(const iterator& other) const { return position_ == other.position_; }
    bool operator!=(const iterator& other) const { return position_ != other.position_; }

   private:
    Dict dict_;
    size_t position_;
    mutable std::optional<Entry> entry_;
  };

  Dict() : held_(IValue::new_dict()) {}
  Dict(const TypePtr& /*key_type*/, const TypePtr& /*item_type*/) : Dict() {}

  size_t size() const { return held_.length(); }
  bool empty() const { return size() == 0; }
  iterator begin() const { return {*this, 0}; }
  iterator end() const { return {*this, size()}; }
  iterator find(const Key& key) const { return {*this, held_.position_of(key)}; }
  bool contains(const Key& key) const { return held_.position_of(key) < size(); }
  /// As in libtorch, a missing key is a `std::out_of_range`.
  Item at(const Key& key) const {
    const size_t position = held_.position_of(key);
    if (position == size()) throw std::out_of_range(str("the dict has no key ", IValue(key)));
    return held_.entry_value(position).template to<Item>();
  }
  Dict copy() const {
    const Dict result;
    for (const Entry& entry : *this) result.insert(entry.key(), entry.value());
    return result;
  }

  /// A key that is there already keeps its value.
  std::pair<iterator, bool> insert(const Key& key, const Item& item) const {
    return contains(key) ? std::pair(find(key), false) : insert_or_assign(key, item);
  }
  std::pair<iterator, bool> insert_or_assign(const Key& key, const Item& item) const {
    const size_t earlier_size = size();
    held_.set_entry(key, item);
    return size() > earlier_size ? std::pair(iterator(*this, earlier_size), true) : std::pair(find(key), false);
  }
  size_t erase(const Key& key) const { return held_.erase_entry(key) ? 1 : 0; }
  void erase(const iterator& at) const { erase(at->key()); }
  void clear() const {
    while (!empty()) held_.erase_entry(held_.entry_key(size() - 1));
  }
  void reserve(size_t /*capacity*/) const {}

 private:
  friend class IValue;

  explicit Dict(IValue held) : held_(std::move(held)) {}

  IValue held_;
};

namespace impl {

using GenericList = List<IValue>;
using GenericDict = Dict<IValue, IValue>;

template <typename T>
List<T> toTypedList(const GenericList& list) {
  return IValue(list).to<List<T>>();
}
template <typename Key, typename Item>
Dict<Key, Item> toTypedDict(const GenericDict& dict) {
  return IValue(dict).to<Dict<Key, Item>>();
}

}  // namespace impl

namespace detail {

template <typename T, template <typename...> typename Template>
inline constexpr bool kIsA = false;
template <template <typename...> typename Template, typename... Args>
inline constexpr bool kIsA<Template<Args...>, Template> = true;

template <typename Tuple, size_t... kAt>
Tuple as_tuple(const ivalue::TupleElements& items, std::index_sequence<kAt...> /*positions*/) {
  TORCH_CHECK(items.size() == sizeof...(kAt), "Expected a tuple of ", sizeof...(kAt), " but got one of ", items.size());
  return {items[kAt].template to<std::tuple_element_t<kAt, Tuple>>()...};
}

}  // namespace detail

template <typename T>
T IValue::to() const {
  // clang-format off
  if constexpr (std::is_same_v<T, IValue>) return *this;
  else if constexpr (std::is_same_v<T, Tensor>) return toTensor();
  else if constexpr (std::is_same_v<T, bool>) return toBool();
  else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) return static_cast<T>(toInt());
  else if constexpr (std::is_floating_point_v<T>) return static_cast<T>(toDouble());
  else if constexpr (std::is_same_v<T, Scalar>) return toScalar();
  else if constexpr (std::is_same_v<T, Device>) return toDevice();
  else if constexpr (std::is_same_v<T, std::string> || std::is_same_v<T, std::string_view>) return toStringRef();
  else if constexpr (std::is_same_v<T, intrusive_ptr<ivalue::Tuple>>) return toTuple();
  else if constexpr (detail::kIsA<T, List>) return T::over(expect(Tag::GenericList));
  else if constexpr (detail::kIsA<T, Dict>) return T(expect(Tag::GenericDict));
  else if constexpr (detail::kIsA<T, std::vector>) return to<List<typename T::value_type>>().vec();
  else if constexpr (detail::kIsA<T, std::optional>) return isNone() ? T() : T(to<typename T::value_type>());
  else if constexpr (detail::kIsA<T, std::tuple>) return detail::as_tuple<T>(toTupleRef().elements(), std::make_index_sequence<std::tuple_size_v<T>>());
  else return T(*this);
  // clang-format on
}

}  // namespace rush::libtorch
