// IValue over the library's Value.

#include <fmt/format.h>

#include "crossing.h"
#include "rushlight/core/type.h"
#include "rushlight/libtorch/jit.h"
#include "rushlight/module/module.h"

namespace rush::libtorch {
namespace {

void print_items(std::ostream& out, const std::vector<IValue>& items, const char* opening, const char* closing) {
  out << opening;
  for (const IValue& item : items) out << (&item == items.data() ? "" : ", ") << item;
  out << closing;
}

}  // namespace

IValue detail::Parts::at(const std::string& place, const Value& value) {
  if (!value.is_container()) return IValue::from_rushlight(value);
  const std::lock_guard lock(mutex_);
  IValue& kept = kept_[place];
  if (kept.rushlight().identity() != value.identity()) kept = IValue::from_rushlight(value);
  return kept;
}

IValue::IValue(const Scalar& number) : IValue(from_rushlight(own(number))) {}
IValue::IValue(std::string text) : IValue(from_rushlight(std::move(text))) {}
IValue::IValue(const Device& device) : IValue(from_rushlight(own(device))) {}
IValue::IValue(const jit::Module& module) : IValue(from_rushlight(rush::nn::as_value(module.held()))) {}

IValue IValue::from_rushlight(const Value& value) {
  if (value.is_tensor()) return Tensor(value.tensor());
  IValue result;
  result.tag_ = static_cast<Tag>(value.kind());
  result.value_ = std::make_shared<const Value>(value);
  if (value.is_list() || value.is_dict()) result.parts_ = std::make_shared<detail::Parts>();
  if (value.is_tuple()) {
    std::vector<IValue> items;
    items.reserve(value.items().size());
    for (const Value& item : value.items()) items.push_back(from_rushlight(item));
    result.tuple_ = ivalue::Tuple::create(std::move(items));
  }
  return result;
}

Value IValue::rushlight() const {
  if (value_) return *value_;
  if (!isTuple()) return tensor_.rushlight();  // None, if that is undefined.
  std::vector<Value> items;
  for (const IValue& item : tuple_->elements()) items.push_back(item.rushlight());
  return Tuple(std::move(items));
}

std::string IValue::tagKind() const {
  static constexpr const char* kNames[] = {"None",   "Bool",   "Int",   "Double",      "ComplexDouble", "String",
                                           "Device", "Tensor", "Tuple", "GenericList", "GenericDict",   "Object"};
  return kNames[static_cast<int>(tag_)];
}

const IValue& IValue::expect(Tag tag) const {
  if (tag_ == tag) return *this;
  IValue wanted;
  wanted.tag_ = tag;
  AT_ERROR("Expected ", wanted.tagKind(), " but got ", tagKind());
}

bool IValue::is_list_of(Tag tag) const {
  if (!isList()) return false;
  if (const std::shared_ptr<const rush::Type> type = value_->declared_type()) {
    using enum rush::Type::Kind;
    const rush::Type::Kind kind = tag == Tag::Bool ? Bool : tag == Tag::Int ? Int : tag == Tag::Double ? Float : Tensor;
    return type->arguments.at(0).kind == kind;
  }
  return std::ranges::all_of(value_->items(), [&](const Value& item) { return static_cast<Tag>(item.kind()) == tag; });
}

const IValue& IValue::expect_list_of(Tag tag) const {
  TORCH_CHECK(expect(Tag::GenericList).is_list_of(tag), "the list holds items of another type");
  return *this;
}

bool IValue::isModule() const { return isObject() && value_->object()->is_module(); }

Scalar IValue::toScalar() const {
  TORCH_CHECK(isScalar(), "Expected a number but got ", tagKind());
  return scalar_of(*value_);
}

const std::string& IValue::toStringRef() const { return expect(Tag::String).value_->string(); }
Device IValue::toDevice() const { return expect(Tag::Device).value_->device().name; }
jit::Module IValue::toModule() const { return jit::Module(*this); }
List<IValue> IValue::toList() const { return to<List<IValue>>(); }
std::vector<IValue> IValue::toListRef() const { return toList().vec(); }
List<bool> IValue::toBoolList() const { return expect_list_of(Tag::Bool).to<List<bool>>(); }
List<int64_t> IValue::toIntList() const { return expect_list_of(Tag::Int).to<List<int64_t>>(); }
List<double> IValue::toDoubleList() const { return expect_list_of(Tag::Double).to<List<double>>(); }
List<Tensor> IValue::toTensorList() const { return expect_list_of(Tag::Tensor).to<List<Tensor>>(); }
std::vector<int64_t> IValue::toIntVector() const { return toIntList().vec(); }
std::vector<double> IValue::toDoubleVector() const { return toDoubleList().vec(); }
std::vector<Tensor> IValue::toTensorVector() const { return toTensorList().vec(); }
Dict<IValue, IValue> IValue::toGenericDict() const { return to<Dict<IValue, IValue>>(); }

IValue IValue::new_list() { return from_rushlight(rush::List()); }
IValue IValue::new_dict() { return from_rushlight(rush::Dict()); }
size_t IValue::length() const { return isList() ? value_->items().size() : value_->dict().entries().size(); }

IValue IValue::item(size_t position) const {
  return parts_->at(std::to_string(position), value_->items().at(position));
}

void IValue::splice(size_t position, size_t count, const IValue* replacement) const {
  if (position > length() || count > length() - position)
    throw std::out_of_range("a position is past the end of a List");
  std::vector<Value>& items = value_->list().edit();
  const auto at = items.begin() + static_cast<std::ptrdiff_t>(position);
  if (replacement == nullptr) {
    items.erase(at, at + static_cast<std::ptrdiff_t>(count));
  } else if (count == 0) {
    items.insert(at, replacement->rushlight());
  } else {
    *at = replacement->rushlight();
  }
}

IValue IValue::entry_key(size_t position) const { return from_rushlight(value_->dict().entries().at(position).first); }
IValue IValue::entry_value(size_t position) const {
  return parts_->at(std::to_string(position), value_->dict().entries().at(position).second);
}

size_t IValue::position_of(const IValue& key) const {
  const Value* found = guarded([&] { return value_->dict().find(key.rushlight()); });
  if (found == nullptr) return length();
  // The entries lie in a row, so their addresses are sorted.
  const std::vector<rush::Dict::Entry>& entries = value_->dict().entries();
  return std::ranges::lower_bound(entries, found, {}, [](const auto& entry) { return &entry.second; }) -
         entries.begin();
}

void IValue::set_entry(const IValue& key, const IValue& value) const {
  guarded([&] { value_->dict().set(key.rushlight(), value.rushlight()); });
}

bool IValue::erase_entry(const IValue& key) const {
  return guarded([&] { return value_->dict().erase(key.rushlight()); });
}

std::ostream& operator<<(std::ostream& out, const IValue& value) {
  if (value.isTensor()) return out << value.toTensor();
  if (value.isDouble()) {
    const double number = value.toDouble();
    const bool is_whole = std::abs(number) < 1e10 && number == std::floor(number);
    return out << (is_whole ? fmt::format("{:.0f}.", number) : fmt::format("{:.17g}", number));
  }
  if (value.isTuple()) {
    print_items(out, value.toTupleRef().elements(), "(", value.toTupleRef().size() == 1 ? ",)" : ")");
  } else if (value.isList()) {
    print_items(out, value.toListRef(), "[", "]");
  } else if (value.isGenericDict()) {
    out << '{';
    for (size_t i = 0; i < value.length(); ++i)
      out << (i > 0 ? ", " : "") << value.entry_key(i) << ": " << value.entry_value(i);
    out << '}';
  } else {
    out << to_string(value.rushlight());
  }
  return out;
}

}  // namespace rush::libtorch
