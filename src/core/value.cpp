#include "rushlight/core/value.h"

#include <algorithm>

#include "base/budget.h"
#include "base/check.h"
#include "base/watchdog.h"
#include "core/format.h"

namespace rush {

Value::Value() : data_() {}
Value::Value(double number) : data_(number) {}
Value::Value(std::complex<double> number) : data_(number) {}
Value::Value(std::string text) : data_() {
  Charge charge(text.size());
  const auto both = std::make_shared<std::pair<std::string, Charge>>(std::move(text), std::move(charge));
  data_ = std::shared_ptr<const std::string>(both, &both->first);
}
Value::Value(Device device) : data_(std::make_shared<const Device>(std::move(device))) {}
Value::Value(Tuple tuple) : data_(std::move(tuple)) {}
Value::Value(List list) : data_(std::move(list)) {}
Value::Value(Dict dict) : data_(std::move(dict)) {}
Value::Value(const Dims& dims) : Value(List(std::vector<Value>(dims.begin(), dims.end()))) {}

Value::Value(Tensor tensor) : data_() {
  if (tensor.defined()) std::construct_at(&data_, std::move(tensor));
}

Value::Value(std::shared_ptr<Object> object) : data_() {
  if (object) std::construct_at(&data_, std::move(object));
}

namespace {

/// `std::visit`, inlined. Past 11 alternatives, libstdc++ calls through a table, which took 7% of the interpreter's
/// time.
template <typename Variant, typename Visitor>
[[gnu::always_inline]] inline void visit_inline(Variant& variant, const Visitor& visitor) {
  [&]<size_t... I>(std::index_sequence<I...>) __attribute__((always_inline)) {
    const size_t index = variant.index();
    static_cast<void>(((index == I && (visitor(*std::get_if<I>(&variant)), true)) || ...));
  }(std::make_index_sequence<std::variant_size_v<std::remove_const_t<Variant>>>());
}

}  // namespace

[[gnu::flatten]] Value::Value(const Value& other) : data_() {
  visit_inline(other.data_,
               [this]<typename T>(const T& item) { std::construct_at(&data_, std::in_place_type<T>, item); });
}

[[gnu::flatten]] Value::Value(Value&& other) noexcept : data_() {
  visit_inline(other.data_,
               [this]<typename T>(T& item) { std::construct_at(&data_, std::in_place_type<T>, std::move(item)); });
}

[[gnu::flatten]] Value::~Value() {
  visit_inline(data_, [](auto& item) { std::destroy_at(&item); });
}

// What it held goes last, because `other` may be an item of that.
[[gnu::flatten]] Value& Value::operator=(Value&& other) noexcept {
  if (this == &other) return *this;
  if (kind() <= Kind::Complex) return *std::construct_at(this, std::move(other));
  const Value earlier(std::move(*this));
  std::destroy_at(this);
  return *std::construct_at(this, std::move(other));
}

// The copy comes first because `other` may be an item of what this value holds.
Value& Value::operator=(const Value& other) { return *this = Value(other); }

template <typename T>
const T& Value::expect(std::string_view wanted) const {
  const T* held = std::get_if<T>(&data_);
  if (held == nullptr) fail("expected {}, but got {}", wanted, describe(*this));
  return *held;
}

bool Value::to_bool() const { return expect<bool>("a bool"); }
int64_t Value::to_int() const { return is_bool() ? int64_t{to_bool()} : expect<int64_t>("an int"); }
double Value::to_float() const { return is_bool() || is_int() ? to_int() : expect<double>("a float"); }

std::complex<double> Value::to_complex() const {
  return is_number() && !is_complex() ? to_float() : expect<std::complex<double>>("a number");
}

const std::string& Value::string() const { return *expect<std::shared_ptr<const std::string>>("a string"); }
const Device& Value::device() const { return *expect<std::shared_ptr<const Device>>("a device"); }
const Tensor& Value::tensor() const { return expect<Tensor>("a tensor"); }
const Tuple& Value::tuple() const { return expect<Tuple>("a tuple"); }
const List& Value::list() const { return expect<List>("a list"); }
const Dict& Value::dict() const { return expect<Dict>("a dict"); }
const std::shared_ptr<Object>& Value::object() const { return expect<std::shared_ptr<Object>>("an object"); }

const std::vector<Value>& Value::items() const {
  return is_tuple() ? tuple().items() : expect<List>("a tuple or a list").items();
}

const Value& Value::operator[](int64_t index) const {
  if (is_dict()) return dict().at(index);
  const int64_t size = items().size();
  if (index < -size || index >= size) fail("index {} is out of range for {}", index, describe(*this));
  return items()[index < 0 ? index + size : index];
}

const Value& Value::operator[](std::string_view key) const {
  if (!is_tuple() || !tuple().names()) return expect<Dict>("a dict or a named tuple").at(key);
  const TupleNames& names = *tuple().names();
  const auto field = std::find(names.fields.begin(), names.fields.end(), key);
  if (field == names.fields.end()) {
    fail("{} has no field '{}'. Its fields are {}", unqualified(names.type), key, join(names.fields));
  }
  return items()[field - names.fields.begin()];
}

const void* Value::identity() const {
  switch (kind()) {
    case Kind::Tensor:
      return tensor().identity();
    case Kind::Tuple:
      return tuple().identity();
    case Kind::List:
      return list().identity();
    case Kind::Dict:
      return dict().identity();
    case Kind::Object:
      return object().get();
    default:
      return nullptr;
  }
}

bool equal(const Value& a, const Value& b) {
  if (a.is_number() && b.is_number()) {
    return a.is_int() && b.is_int() ? a.to_int() == b.to_int() : a.to_complex() == b.to_complex();
  }
  if (a.kind() != b.kind()) return false;
  if (a.identity() != nullptr) check_stack();
  switch (a.kind()) {
    case Value::Kind::String:
      return a.string() == b.string();
    case Value::Kind::Device:
      return a.device() == b.device();
    case Value::Kind::Tuple:
    case Value::Kind::List:
      return std::equal(a.items().begin(), a.items().end(), b.items().begin(), b.items().end(), equal);
    case Value::Kind::Dict: {
      const std::vector<Dict::Entry>& entries = a.dict().entries();
      return entries.size() == b.dict().entries().size() &&
             std::all_of(entries.begin(), entries.end(), [&](const Dict::Entry& entry) {
               const Value* other = b.dict().find(entry.first);
               return other != nullptr && equal(entry.second, *other);
             });
    }
    default:
      return a.identity() == b.identity();
  }
}

}  // namespace rush
