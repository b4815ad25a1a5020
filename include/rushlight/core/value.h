#pragma once

#include <complex>
#include <concepts>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "rushlight/core/tensor.h"

namespace rush {

class Object;
class Value;
struct Type;

/// The class name and the field names of a named tuple.
struct TupleNames {
  std::string type;
  std::vector<std::string> fields;
};

/// An immutable sequence, with field names or without.
class Tuple {
 public:
  explicit Tuple(std::vector<Value> items, std::shared_ptr<const TupleNames> names = nullptr);
  Tuple(std::initializer_list<Value> items);

  const std::vector<Value>& items() const;
  /// Null for a plain tuple.
  const std::shared_ptr<const TupleNames>& names() const;
  const void* identity() const { return impl_.get(); }

 private:
  struct Impl;
  std::shared_ptr<const Impl> impl_;
};

/// A mutable sequence. As in Python, a copy is the same list.
class List {
 public:
  List();
  explicit List(std::vector<Value> items);
  List(std::initializer_list<Value> items);

  const std::vector<Value>& items() const;
  /// The items, for changing. Ask again for each change: asking is what advances `version()`.
  std::vector<Value>& edit() const;
  const uint64_t& version() const;
  const void* identity() const { return impl_.get(); }

 private:
  friend class Value;
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

/// A mutable map that keeps its keys in order of insertion. As in Python, a copy is the same dict.
class Dict {
 public:
  using Entry = std::pair<Value, Value>;

  Dict();
  explicit Dict(std::vector<Entry> entries);
  Dict(std::initializer_list<Entry> entries);

  const std::vector<Entry>& entries() const;
  /// The value under `key`, or null.
  const Value* find(const Value& key) const;
  /// The value under `key`. The error for a missing key lists those that there are.
  const Value& at(const Value& key) const;
  void set(Value key, Value value) const;
  /// Removes `key`, and says whether it was there.
  bool erase(const Value& key) const;
  void clear() const;
  /// Advances with each change.
  const uint64_t& version() const;
  const void* identity() const { return impl_.get(); }

 private:
  friend class Value;
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

/// Anything that a model takes, returns or holds.
class Value {
 public:
  enum class Kind : uint8_t { None, Bool, Int, Float, Complex, String, Device, Tensor, Tuple, List, Dict, Object };

  /// None.
  Value();
  Value(std::nullopt_t) : Value() {}
  template <std::same_as<bool> T>
  Value(T flag) : data_(flag) {}
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Value(T number) : data_(static_cast<int64_t>(number)) {}
  Value(double number);
  Value(std::complex<double> number);
  Value(std::string text);
  Value(std::string_view text) : Value(std::string(text)) {}
  Value(const char* text) : Value(std::string(text)) {}
  Value(Device device);
  /// An undefined tensor becomes None.
  Value(Tensor tensor);
  Value(Tuple tuple);
  Value(List list);
  Value(Dict dict);
  Value(std::shared_ptr<Object> object);
  /// Model code passes dtypes as PyTorch's numbers for them.
  Value(DType dtype) : Value(static_cast<int64_t>(dtype)) {}
  /// Sizes and vectors become lists.
  Value(const Dims& dims);
  template <typename T>
  Value(const std::vector<T>& items) : Value(List(std::vector<Value>(items.begin(), items.end()))) {}
  /// A map becomes a dict, in the order of its keys even if it is unordered.
  template <typename M, typename Key = typename M::key_type, typename = typename M::mapped_type>
  Value(const M& map) : Value(Dict()) {
    for (const auto& [key, item] : std::map<Key, Value>(map.begin(), map.end())) dict().set(key, item);
  }
  template <typename T>
  Value(const std::optional<T>& maybe) : Value(maybe ? Value(*maybe) : Value()) {}

  Value(const Value& other);
  Value(Value&& other) noexcept;
  Value& operator=(const Value& other);
  Value& operator=(Value&& other) noexcept;
  ~Value();

  Kind kind() const { return static_cast<Kind>(data_.index()); }
  bool is_none() const { return kind() == Kind::None; }
  bool is_bool() const { return kind() == Kind::Bool; }
  bool is_int() const { return kind() == Kind::Int; }
  bool is_float() const { return kind() == Kind::Float; }
  bool is_complex() const { return kind() == Kind::Complex; }
  /// A bool, an int, a float or a complex number.
  bool is_number() const { return kind() >= Kind::Bool && kind() <= Kind::Complex; }
  bool is_string() const { return kind() == Kind::String; }
  bool is_device() const { return kind() == Kind::Device; }
  bool is_tensor() const { return kind() == Kind::Tensor; }
  bool is_tuple() const { return kind() == Kind::Tuple; }
  bool is_list() const { return kind() == Kind::List; }
  bool is_dict() const { return kind() == Kind::Dict; }
  /// A tuple or a list.
  bool is_sequence() const { return is_tuple() || is_list(); }
  /// A tuple, a list or a dict.
  bool is_container() const { return is_sequence() || is_dict(); }
  bool is_object() const { return kind() == Kind::Object; }

  /// The number held. Each also takes the kinds that come before its own, and throws for the rest.
  bool to_bool() const;
  int64_t to_int() const;
  double to_float() const;
  std::complex<double> to_complex() const;

  /// The thing held. Each throws for any other kind.
  const std::string& string() const;
  const Device& device() const;
  const Tensor& tensor() const;
  const Tuple& tuple() const;
  const List& list() const;
  const Dict& dict() const;

  /// The type that a list or a dict was declared with, which its items may not show. Null if none is known.
  std::shared_ptr<const Type> declared_type() const;
  /// Sets that, for all that share the container. It does nothing to other values.
  const Value& declare(std::shared_ptr<const Type> type) const;
  const std::shared_ptr<Object>& object() const;

  /// The items of a tuple or a list.
  const std::vector<Value>& items() const;
  /// An item of a tuple or a list, counted from the end if negative, or a dict's value under an int key.
  const Value& operator[](int64_t index) const;
  /// A dict's value, or a named tuple's field.
  const Value& operator[](std::string_view key) const;

  /// A new container like this one, with `change` applied to each item, or to each value of a dict.
  template <typename Change>
  Value map_items(const Change& change) const;

  /// What Python's `is` compares, for a tensor, a container or an object. Null for the other kinds.
  const void* identity() const;

 private:
  template <typename T>
  const T& expect(std::string_view wanted) const;

  using Data =
      std::variant<std::monostate, bool, int64_t, double, std::complex<double>, std::shared_ptr<const std::string>,
                   std::shared_ptr<const Device>, Tensor, Tuple, List, Dict, std::shared_ptr<Object>>;
  // In a union, so that value.cpp can copy and destroy it in its own way.
  union {
    Data data_;
  };
};

template <typename Change>
Value Value::map_items(const Change& change) const {
  if (is_dict()) {
    std::vector<Dict::Entry> entries = dict().entries();
    for (Dict::Entry& entry : entries) entry.second = change(entry.second);
    return Value(Dict(std::move(entries))).declare(declared_type());
  }
  std::vector<Value> changed = items();
  for (Value& item : changed) item = change(item);
  return is_list() ? Value(List(std::move(changed))).declare(declared_type())
                   : Value(Tuple(std::move(changed), tuple().names()));
}

/// Python's `==`, except that tensors are compared by identity.
bool equal(const Value& a, const Value& b);

/// What the value is, for messages: "a float32[2, 3] tensor", "the int 3", "a list of 2".
std::string describe(const Value& value);
/// The value as Python's `str` and `repr` show it. A long tensor is abridged.
std::string to_string(const Value& value);
std::string repr(const Value& value);

}  // namespace rush
