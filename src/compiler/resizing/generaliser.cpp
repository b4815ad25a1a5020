#include "compiler/resizing/generaliser.h"

#include <algorithm>

#include "compiler/capture/guards.h"
#include "compiler/dataflow/call_key.h"

namespace rush::compiler {

Pattern Generaliser::generalise(const Value& earlier, const Value& later) {
  require_match(earlier.kind() == later.kind());
  Pattern pattern{later};
  if (later.is_int() || later.is_float()) {
    pattern.index = term_for(bits_of(earlier), bits_of(later), later.is_float()).variable;
    pattern.is_fixed = pattern.index < 0;
  } else if (later.is_tensor()) {
    pattern.index = add_tensor(earlier.tensor(), later.tensor());
    pattern.is_fixed = table_.tensors[pattern.index].is_fixed;
  } else if (later.is_container()) {
    require_match(same_structure(earlier, later));
    pattern.parts.reserve(part_count(later));
    for (size_t i = 0; i < part_count(later); ++i)
      pattern.parts.push_back(generalise(part_of(earlier, i), part_of(later, i)));
    pattern.is_fixed = std::ranges::all_of(pattern.parts, &Pattern::is_fixed);
  } else if (later.is_object()) {
    pair_up(earlier.identity(), later.identity());
  } else {
    require_match(identical(earlier, later));
  }
  return pattern;
}

std::vector<Pattern> Generaliser::generalise_each(ops::Args earlier, ops::Args later) {
  require_match(earlier.size() == later.size());
  std::vector<Pattern> patterns;
  patterns.reserve(later.size());
  for (size_t i = 0; i < later.size(); ++i) patterns.push_back(generalise(earlier[i], later[i]));
  return patterns;
}

int64_t Generaliser::generalise(const std::shared_ptr<Storage>& earlier, const std::shared_ptr<Storage>& later) {
  const auto [place, is_new] = places_.try_emplace({earlier.get(), later.get()});
  if (is_new) place->second = add_storage(*earlier, later);
  return place->second;
}

Term Generaliser::term_for(int64_t earlier, int64_t later, bool is_float) {
  if (earlier == later) return {later};
  const auto [variable, is_new] = variables_.try_emplace({earlier, later, is_float}, table_.variable_count);
  if (is_new) ++table_.variable_count;
  return {later, variable->second};
}

int64_t Generaliser::add_tensor(const Tensor& earlier, const Tensor& later) {
  const auto [place, is_new] = places_.try_emplace({earlier.identity(), later.identity()});
  if (!is_new) return place->second;
  require_match(are_alike_but_for_sizes(earlier.type(), later.type()));
  require_match(later.storage()->is_weight() || !later.requires_grad());
  TensorPattern pattern{later, generalise(earlier.storage(), later.storage())};
  pattern.terms.reserve(2 * later.dim() + 2);
  for (int64_t d = 0; d < later.dim(); ++d) {
    const Term& size = pattern.terms.emplace_back(term_for(earlier.sizes()[d], later.sizes()[d]));
    require_match(size.is_fixed() || std::min(earlier.sizes()[d], size.value) >= kLeastVariableSize);
  }
  for (int64_t d = 0; d < later.dim(); ++d) pattern.terms.push_back(term_for(earlier.strides()[d], later.strides()[d]));
  pattern.terms.push_back(term_for(earlier.offset(), later.offset()));
  pattern.terms.push_back(term_for(element_bytes(earlier.type()), element_bytes(later.type())));
  pattern.is_fixed = table_.storages[pattern.storage].is_fixed && std::ranges::all_of(pattern.terms, &Term::is_fixed);
  table_.tensors.push_back(std::move(pattern));
  return place->second = std::ssize(table_.tensors) - 1;
}

int64_t Generaliser::add_storage(const Storage& earlier, const std::shared_ptr<Storage>& later) {
  using Kind = StoragePattern::Kind;
  StoragePattern pattern{later, StoragePattern::kind_of(*later), true, term_for(earlier.size(), later->size())};
  require_match(StoragePattern::kind_of(earlier) == pattern.kind);
  switch (pattern.kind) {
    case Kind::Weight:
      require_match(&earlier == later.get());
      break;
    case Kind::Buffer:
      pair_up(&earlier, later.get());
      pattern.is_fixed = pattern.size.is_fixed();
      break;
    case Kind::Literal: {
      const std::pair contents(literal_bytes(earlier), literal_bytes(*later));
      const auto [known, is_new] = literals_.try_emplace(contents, std::ssize(table_.storages));
      if (!is_new) return known->second;
      pattern.is_fixed = contents.first == contents.second;
      break;
    }
    case Kind::Derived: {
      const DerivedConstant& a = *earlier.derived_constant();
      const DerivedConstant& b = *later->derived_constant();
      require_match(a.op == b.op && a.result == b.result);
      pattern.is_fixed = a.id == b.id;
      if (!pattern.is_fixed) pattern.args = generalise_each(a.args, b.args);
    }
  }
  table_.storages.push_back(std::move(pattern));
  return std::ssize(table_.storages) - 1;
}

/// Each thing in one conversion must stand for just one in the other.
void Generaliser::pair_up(const void* earlier, const void* later) {
  require_match(partners_.try_emplace(earlier, later).first->second == later);
  require_match(partners_.try_emplace(later, earlier).first->second == earlier);
}

void PatternKey::add(const Pattern& pattern) {
  add(pattern.like.kind());
  if (pattern.like.is_tensor()) return add_tensor(pattern.index);
  if (pattern.like.is_object()) return add(pattern.like.identity());
  if (pattern.like.is_dict()) {
    for (const auto& [key, value] : pattern.like.dict().entries()) append_to_key(text, key);
  }
  if (pattern.like.is_container()) return add(pattern.parts);
  add(pattern.index);
  append_to_key(text, pattern.like);
}

void PatternKey::add(const std::vector<Pattern>& patterns) {
  add(patterns.size());
  for (const Pattern& pattern : patterns) add(pattern);
}

/// Numbers things as they come, so that the key shows which are the same.
bool PatternKey::add_if_new(std::unordered_map<int64_t, size_t>& seen, int64_t place) {
  const auto [entry, is_new] = seen.try_emplace(place, seen.size());
  add(entry->second);
  return is_new;
}

void PatternKey::add_tensor(int64_t place) {
  if (!add_if_new(tensors_, place)) return;
  const TensorPattern& tensor = table_.tensors[place];
  add(tensor.like.dtype());
  add(tensor.like.type().quantization.get());
  add(tensor.terms.size());
  for (const Term& term : tensor.terms) add(term);
  if (!add_if_new(storages_, tensor.storage)) return;
  const StoragePattern& storage = table_.storages[tensor.storage];
  add(storage.kind);
  add(storage.size);
  using enum StoragePattern::Kind;
  if (minds_contents_ || storage.kind == Literal || (storage.kind != Buffer && !tensor.is_fixed)) add(tensor.storage);
}

}  // namespace rush::compiler
