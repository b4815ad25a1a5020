#include "compiler/resizing/bindings.h"

#include <bit>

#include "base/check.h"
#include "compiler/capture/guards.h"
#include "core/layout.h"

namespace rush::compiler {

void Bindings::match(const Pattern& pattern, const Value& value) {
  require_match(value.kind() == pattern.like.kind());
  if (value.is_tensor()) {
    const TensorPattern& wanted = table_.tensors[pattern.index];
    const Tensor& x = value.tensor();
    Tensor& known = tensors_[pattern.index];
    if (x.identity() == (wanted.is_fixed ? wanted.like : known).identity()) return;
    bind_layout(wanted, x.type(), x.offset());
    match_storage(wanted.storage, x.storage());
    if (!known.defined()) known = x;
  } else if (value.is_container()) {
    require_match(same_structure(value, pattern.like));
    for (size_t i = 0; i < pattern.parts.size(); ++i) match(pattern.parts[i], part_of(value, i));
  } else if (pattern.is_fixed) {
    require_match(identical(value, pattern.like));
  } else {
    bind({.variable = pattern.index}, bits_of(value));
  }
}

void Bindings::match(std::span<const Pattern> patterns, ops::Args values) {
  require_match(patterns.size() == values.size());
  for (size_t i = 0; i < patterns.size(); ++i) match(patterns[i], values[i]);
}

void Bindings::match_type(const Pattern& pattern, const TensorType& type) {
  const TensorPattern& wanted = table_.tensors[pattern.index];
  bind_layout(wanted, type, 0);
  bind(table_.storages[wanted.storage].size, checked_mul(extent(type), size_of(type.dtype)));
}

Value Bindings::instantiate(const Pattern& pattern) {
  if (pattern.is_fixed) return pattern.like;
  if (pattern.like.is_tensor()) return tensor(pattern.index);
  if (pattern.like.is_container()) return instantiate_anew(pattern);
  const int64_t bits = value_of({.variable = pattern.index});
  return pattern.like.is_int() ? Value(bits) : Value(std::bit_cast<double>(bits));
}

std::vector<Value> Bindings::instantiate(std::span<const Pattern> patterns) {
  std::vector<Value> values;
  values.reserve(patterns.size());
  for (const Pattern& pattern : patterns) values.push_back(instantiate(pattern));
  return values;
}

Value Bindings::instantiate_anew(const Pattern& pattern) {
  if (!pattern.like.is_container()) return instantiate(pattern);
  auto part = pattern.parts.begin();
  return pattern.like.map_items([&](const Value&) { return instantiate_anew(*part++); });
}

const Tensor& Bindings::tensor(int64_t place) {
  const TensorPattern& pattern = table_.tensors[place];
  if (pattern.is_fixed) return pattern.like;
  if (tensors_[place].defined()) return tensors_[place];
  TensorType type = pattern.like.type();
  auto term = pattern.terms.begin();
  for (Dims* dims : {&type.sizes, &type.strides}) {
    for (int64_t& entry : *dims) entry = value_of(*term++);
  }
  return tensors_[place] = Tensor(storage(pattern.storage), std::move(type), value_of(*term));
}

const std::shared_ptr<Storage>& Bindings::storage(int64_t place) {
  const StoragePattern& pattern = table_.storages[place];
  if (pattern.is_fixed) return pattern.like;
  if (storages_[place] != nullptr) return storages_[place];
  if (pattern.kind == StoragePattern::Kind::Buffer) return storages_[place] = Storage::symbolic(value_of(pattern.size));
  require_match(pattern.kind == StoragePattern::Kind::Derived);
  const DerivedConstant& like = *pattern.like->derived_constant();
  const Value results = pool_.derive(*like.op, instantiate(pattern.args));
  match_storage(place, (results.is_tuple() ? results[like.result] : results).tensor().storage());
  return storages_[place];
}

int64_t Bindings::value_of(const Term& term) const {
  if (term.is_fixed()) return term.value;
  const std::optional<int64_t>& value = variables_[term.variable];
  if (!value) throw Mismatch();
  return *value;
}

void Bindings::bind(const Term& term, int64_t value) {
  if (!term.is_fixed() && !variables_[term.variable]) variables_[term.variable] = value;
  require_match(value_of(term) == value);
}

void Bindings::bind_layout(const TensorPattern& pattern, const TensorType& type, int64_t offset) {
  require_match(are_alike_but_for_sizes(type, pattern.like.type()));
  auto term = pattern.terms.begin();
  for (const int64_t size : type.sizes) {
    require_match(term->is_fixed() || size >= kLeastVariableSize);
    bind(*term++, size);
  }
  for (const int64_t stride : type.strides) bind(*term++, stride);
  bind(*term++, offset);
  bind(*term, element_bytes(type));
}

void Bindings::match_storage(int64_t place, const std::shared_ptr<Storage>& given) {
  using Kind = StoragePattern::Kind;
  const StoragePattern& pattern = table_.storages[place];
  require_match(StoragePattern::kind_of(*given) == pattern.kind);
  bind(pattern.size, given->size());
  if (!pattern.is_fixed && pattern.kind != Kind::Buffer && storages_[place] == nullptr) storages_[place] = given;
  const Storage& wanted = *storage(place);
  require_match(given.get() == &wanted ||
                (pattern.kind == Kind::Literal && literal_bytes(*given) == literal_bytes(wanted)) ||
                (pattern.kind == Kind::Derived && given->derived_constant()->id == wanted.derived_constant()->id));
}

}  // namespace rush::compiler
