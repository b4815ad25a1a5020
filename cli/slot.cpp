#include "cli/slot.h"

#include <algorithm>

#include "cli/failure.h"
#include "cli/literal.h"

namespace rush::cli {
namespace {

using Kind = Type::Kind;

/// `type`, or the member of its union, if that is a dict, a tuple or a list.
const Type* container_in(const Type& type) {
  for (const Kind kind : {Kind::Dict, Kind::Tuple, Kind::List}) {
    if (const Type* found = find_kind(type, kind)) return found;
  }
  return nullptr;
}

/// The position that a number or a field's name stands for.
std::optional<int64_t> position_in(const Type& sequence, std::string_view label) {
  if (sequence.names) {
    const std::vector<std::string>& fields = sequence.names->fields;
    if (const auto field = std::ranges::find(fields, label); field != fields.end()) return field - fields.begin();
  }
  const std::optional<int64_t> position = parse_int(label);
  const bool fits = position >= 0 && (sequence.kind == Kind::List || *position < sequence.arguments.size());
  return fits ? position : std::nullopt;
}

Value number_in(const Tensor& tensor) {
  if (tensor.dtype() == DType::Bool) return tensor.item<bool>();
  return is_integer(tensor.dtype()) ? Value(tensor.item<int64_t>()) : Value(tensor.item<double>());
}

}  // namespace

bool Slot::has_parts() const { return container_in(*type_) != nullptr; }

Slot& Slot::part(std::string_view path) {
  const Type* container = container_in(*type_);
  if (container == nullptr) fail("'{}' is of type {}, so it has no part '{}'", path_, to_string(*type_), path);
  if (whole_) fail("'{}' was given both whole and in parts", path_);

  // The key of an innermost dict may itself hold dots.
  const bool is_dict = container->kind == Kind::Dict;
  const size_t dot = is_dict && container_in(container->arguments[1]) == nullptr ? path.npos : path.find('.');
  const std::string label(path.substr(0, dot));
  Slot* found = nullptr;
  if (is_dict) {
    Slot key("a key of " + path_, container->arguments[0]);
    key.fill_from_literal(label);
    found = &part_under(key.value(), label, container->arguments[1]);
  } else {
    const std::optional<int64_t> position = position_in(*container, label);
    if (!position) fail("'{}' is of type {}, which has no item '{}'", path_, to_string(*container), label);
    found = &part_under(*position, label, container->arguments[container->kind == Kind::List ? 0 : *position]);
  }
  return dot == path.npos ? *found : found->part(path.substr(dot + 1));
}

Slot& Slot::part_under(Value key, std::string_view label, const Type& type) {
  const auto found = std::ranges::find_if(keys_, [&](const Value& other) { return equal(other, key); });
  if (found != keys_.end()) return parts_[found - keys_.begin()];
  keys_.push_back(std::move(key));
  return parts_.emplace_back(fmt::format("{}.{}", path_, label), type);
}

void Slot::fill(const Value& value) {
  if (!empty()) fail("'{}' was given twice", path_);
  const auto wants = [&](Kind kind) { return takes(*type_, kind); };
  const bool wants_number = !wants(Kind::Tensor) && std::ranges::any_of(kNumberKinds, wants);
  const bool holds_number = value.is_tensor() && value.tensor().numel() == 1 && !is_complex(value.tensor().dtype());
  whole_ = wants_number && holds_number ? number_in(value.tensor()) : value;
}

void Slot::fill_from_literal(const std::string& text) {
  const std::optional<Value> value = parse_literal(text, *type_);
  if (value) return fill(*value);
  fail("'{}' is of type {}, but got '{}', which is neither {} nor a literal of that type", path_, to_string(*type_),
       text, takes(*type_, Kind::Tensor) ? "an existing file" : "a tensor file");
}

Value Slot::value() const {
  if (whole_) return *whole_;
  const Type& container = *container_in(*type_);
  const Dict given;
  for (size_t i = 0; i < parts_.size(); ++i) given.set(keys_[i], parts_[i].value());
  if (container.kind == Kind::Dict) return given;

  std::vector<Value> items(container.kind == Kind::List ? parts_.size() : container.arguments.size());
  for (size_t position = 0; position < items.size(); ++position) {
    const Value* item = given.find(position);
    if (item == nullptr) fail("'{}.{}' is missing: '{}' is of type {}", path_, position, path_, to_string(container));
    items[position] = *item;
  }
  return container.kind == Kind::List ? Value(List(std::move(items))) : Tuple(std::move(items), container.names);
}

}  // namespace rush::cli
