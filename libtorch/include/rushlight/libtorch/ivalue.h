#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "rushlight/libtorch/tensor.h"

namespace rush {
class Value;
}

namespace rush::libtorch {

template <typename T>
using intrusive_ptr = std::shared_ptr<T>;

class IValue;
template <typename T>
class List;
template <typename Key, typename Item>
class Dict;

namespace ivalue {
class Tuple;
}
namespace jit {
class Module;
}
namespace detail {
class Parts;
}

/// Anything that a model takes, returns or holds. Each `toX` throws unless `isX`.
class IValue {
 public:
  IValue() = default;
  IValue(std::nullopt_t /*none*/) {}
  IValue(Tensor tensor) : tag_(Tag::Tensor), tensor_(std::move(tensor)) {}
  template <typename T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
  IValue(T number) : IValue(Scalar(number)) {}
  IValue(const Scalar& number);
  IValue(std::string text);
  IValue(std::string_view text) : IValue(std::string(text)) {}
  IValue(const char* text) : IValue(std::string(text)) {}
  IValue(const Device& device);
  IValue(ScalarType type) : IValue(static_cast<int64_t>(type)) {}
  IValue(const jit::Module& module);
  IValue(intrusive_ptr<ivalue::Tuple> tuple) : tag_(Tag::Tuple), tuple_(std::move(tuple)) {}
  template <typename... Items>
  IValue(const std::tuple<Items...>& items);
  template <typename T>
  IValue(const List<T>& list) : IValue(list.held_) {}
  template <typename T>
  IValue(ArrayRef<T> items) : IValue(List<T>(items)) {}
  template <typename T>
  IValue(const std::vector<T>& items) : IValue(List<T>(items.begin(), items.end())) {}
  template <typename T, size_t kSize>
  IValue(const std::array<T, kSize>& items) : IValue(ArrayRef<T>(items)) {}
  template <typename Key, typename Item>
  IValue(const Dict<Key, Item>& dict) : IValue(dict.held_) {}
  template <typename Key, typename Item>
  IValue(const std::unordered_map<Key, Item>& map) : IValue(Dict<Key, Item>()) {
    for (const auto& [key, item] : map) set_entry(key, item);
  }
  template <typename T>
  IValue(const std::optional<T>& maybe) : IValue(maybe ? IValue(*maybe) : IValue()) {}

  /// The same value in Rushlight's own API. Lists, dicts and tensors are shared.
  static IValue from_rushlight(const Value& value);
  Value rushlight() const;

  bool isNone() const { return tag_ == Tag::None; }
  bool isBool() const { return tag_ == Tag::Bool; }
  bool isInt() const { return tag_ == Tag::Int; }
  bool isDouble() const { return tag_ == Tag::Double; }
  bool isComplexDouble() const { return tag_ == Tag::ComplexDouble; }
  bool isScalar() const { return tag_ >= Tag::Bool && tag_ <= Tag::ComplexDouble; }
  bool isString() const { return tag_ == Tag::String; }
  bool isDevice() const { return tag_ == Tag::Device; }
  bool isTensor() const { return tag_ == Tag::Tensor; }
  bool isTuple() const { return tag_ == Tag::Tuple; }
  bool isList() const { return tag_ == Tag::GenericList; }
  bool isGenericDict() const { return tag_ == Tag::GenericDict; }
  bool isObject() const { return tag_ == Tag::Object; }
  bool isModule() const;
  bool isBoolList() const { return is_list_of(Tag::Bool); }
  bool isIntList() const { return is_list_of(Tag::Int); }
  bool isDoubleList() const { return is_list_of(Tag::Double); }
  bool isTensorList() const { return is_list_of(Tag::Tensor); }
  /// Such as "Tensor" or "GenericDict".
  std::string tagKind() const;

  bool toBool() const { return expect(Tag::Bool).toScalar().toBool(); }
  int64_t toInt() const { return expect(Tag::Int).toScalar().toLong(); }
  double toDouble() const { return expect(Tag::Double).toScalar().toDouble(); }
  std::complex<double> toComplexDouble() const { return expect(Tag::ComplexDouble).toScalar().toComplexDouble(); }
  Scalar toScalar() const;
  ScalarType toScalarType() const { return static_cast<ScalarType>(toInt()); }
  const std::string& toStringRef() const;
  std::string_view toStringView() const { return toStringRef(); }
  /// As in `value.toString()->string()`.
  struct ConstantString {
    const std::string& string() const { return text; }
    std::string text;
  };
  intrusive_ptr<ConstantString> toString() const {
    return std::make_shared<ConstantString>(ConstantString{toStringRef()});
  }
  Device toDevice() const;
  const Tensor& toTensor() const& { return expect(Tag::Tensor).tensor_; }
  Tensor& toTensor() & { return const_cast<Tensor&>(expect(Tag::Tensor).tensor_); }
  Tensor toTensor() && { return std::move(toTensor()); }
  intrusive_ptr<ivalue::Tuple> toTuple() const { return expect(Tag::Tuple).tuple_; }
  ivalue::Tuple& toTupleRef() const { return *expect(Tag::Tuple).tuple_; }
  jit::Module toModule() const;
  List<IValue> toList() const;
  std::vector<IValue> toListRef() const;
  List<bool> toBoolList() const;
  List<int64_t> toIntList() const;
  List<double> toDoubleList() const;
  List<Tensor> toTensorList() const;
  std::vector<int64_t> toIntVector() const;
  std::vector<double> toDoubleVector() const;
  std::vector<Tensor> toTensorVector() const;
  Dict<IValue, IValue> toGenericDict() const;
  template <typename T>
  T to() const;
  template <typename T>
  std::optional<T> toOptional() const {
    return to<std::optional<T>>();
  }

  friend std::ostream& operator<<(std::ostream& out, const IValue& value);

 private:
  template <typename T>
  friend class List;
  template <typename Key, typename Item>
  friend class Dict;

  /// In the order of `Value::Kind`.
  enum class Tag : uint8_t {
    None,
    Bool,
    Int,
    Double,
    ComplexDouble,
    String,
    Device,
    Tensor,
    Tuple,
    GenericList,
    GenericDict,
    Object
  };

  const IValue& expect(Tag tag) const;
  bool is_list_of(Tag tag) const;
  const IValue& expect_list_of(Tag tag) const;

  // What `List` and `Dict` are written in.
  static IValue new_list();
  static IValue new_dict();
  size_t length() const;
  IValue item(size_t position) const;
  /// Replaces `count` items from `position` on by `replacement`, or by nothing if that is null.
  void splice(size_t position, size_t count, const IValue* replacement) const;
  IValue entry_key(size_t position) const;
  IValue entry_value(size_t position) const;
  /// The length, if there is no such key.
  size_t position_of(const IValue& key) const;
  void set_entry(const IValue& key, const IValue& value) const;
  bool erase_entry(const IValue& key) const;

  Tag tag_ = Tag::None;
  Tensor tensor_;
  intrusive_ptr<ivalue::Tuple> tuple_;
  std::shared_ptr<const Value> value_;    // For the other kinds, and for a tuple that came from a model.
  std::shared_ptr<detail::Parts> parts_;  // For a list or a dict.
};

namespace ivalue {

struct TupleElements : std::vector<IValue> {
  explicit TupleElements(std::vector<IValue> items) : vector(std::move(items)) {}
  std::vector<IValue> vec() const { return *this; }
};

class Tuple {
 public:
  explicit Tuple(std::vector<IValue> items) : elements_(std::move(items)) {}

  static intrusive_ptr<Tuple> create(std::vector<IValue> items) { return std::make_shared<Tuple>(std::move(items)); }
  static intrusive_ptr<Tuple> create(std::initializer_list<IValue> items) { return create(std::vector(items)); }
  template <typename... Items>
  static intrusive_ptr<Tuple> create(const Items&... items) {
    return create(std::vector<IValue>{IValue(items)...});
  }

  const TupleElements& elements() const { return elements_; }
  size_t size() const { return elements_.size(); }

 private:
  TupleElements elements_;
};

}  // namespace ivalue

template <typename... Items>
IValue::IValue(const std::tuple<Items...>& items)
    : IValue(std::apply([](const Items&... each) { return ivalue::Tuple::create({IValue(each)...}); }, items)) {}

}  // namespace rush::libtorch
