#include "compiler/capture/guards.h"

#include <algorithm>
#include <bit>

#include "base/context.h"
#include "core/overlap.h"
#include "core/storage.h"

namespace rush::convert {
namespace {

/// Stricter than `==`: 1, 1.0 and True differ, as do the two zeros, and a NaN is itself.
bool identical(const Value& a, const Value& b) {
  if (a.kind() != b.kind()) return false;
  if (a.is_object()) return a.object() == b.object();
  if (!a.is_float() && !a.is_complex()) return equal(a, b);
  const auto bits = [](double x) { return std::bit_cast<uint64_t>(x); };
  return bits(a.to_complex().real()) == bits(b.to_complex().real()) &&
         bits(a.to_complex().imag()) == bits(b.to_complex().imag());
}

bool same_shape(const Value& a, const Value& b) {
  if (a.kind() != b.kind() || part_count(a) != part_count(b)) return false;
  if (a.is_object()) return ir::Instance::of(a).cls() == ir::Instance::of(b).cls();
  if (a.is_tuple()) {
    const auto& names = a.tuple().names();
    const auto& others = b.tuple().names();
    return names == others || (names && others && names->type == others->type && names->fields == others->fields);
  }
  return a.is_list() ||
         std::equal(a.dict().entries().begin(), a.dict().entries().end(), b.dict().entries().begin(),
                    [](const Dict::Entry& x, const Dict::Entry& y) { return identical(x.first, y.first); });
}

bool passes(const Read& read, const Value& value, const Found& found) {
  switch (read.test) {
    case Read::Test::Equal:
      return identical(value, read.like);
    case Read::Test::Weight:
      return value.is_tensor() && value.tensor().storage() == read.like.tensor().storage() &&
             value.tensor().offset() == read.like.tensor().offset() &&
             value.tensor().type() == read.like.tensor().type() &&
             value.tensor().requires_grad() == read.like.tensor().requires_grad();
    case Read::Test::Input:
      return value.is_tensor() && value.tensor().type() == read.like.tensor().type() &&
             !value.tensor().storage()->is_weight() &&
             value.tensor().requires_grad() == read.like.tensor().requires_grad();
    case Read::Test::Shape:
      return same_shape(value, read.like);
    case Read::Test::Repeat:
      break;
  }
  return value.identity() == found[read.earlier]->identity();
}

bool all_distinct(const std::vector<size_t>& reads, const Found& found) {
  constexpr size_t kFew = 16;
  if (reads.size() <= kFew) {
    for (size_t i = 1; i < reads.size(); ++i) {
      for (size_t j = 0; j < i; ++j) {
        if (found[reads[i]]->identity() == found[reads[j]]->identity()) return false;
      }
    }
    return true;
  }
  std::vector<const void*> identities(reads.size());
  std::transform(reads.begin(), reads.end(), identities.begin(), [&](size_t read) { return found[read]->identity(); });
  std::sort(identities.begin(), identities.end());
  return std::adjacent_find(identities.begin(), identities.end()) == identities.end();
}

}  // namespace

size_t part_count(const Value& whole) {
  if (whole.is_object()) return ir::Instance::of(whole).slots().size();
  return whole.is_dict() ? whole.dict().entries().size() : whole.items().size();
}

const Value& part_of(const Value& whole, size_t index) {
  if (whole.is_object()) return ir::Instance::of(whole).slots()[index];
  return whole.is_dict() ? whole.dict().entries()[index].second : whole.items()[index];
}

void Guards::add_obstacle(const Guards& longer, bool with_reads) {
  std::ranges::copy_if(longer.watches, std::back_inserter(watches), &Watch::is_structural);
  watched.insert(watched.end(), longer.watched.begin(), longer.watched.end());
  pins = longer.pins;
  if (!with_reads) return;
  reads = longer.reads;
  grad_enabled = longer.grad_enabled;
}

bool Guards::is_current() const {
  return std::ranges::all_of(watches, [](const Watch& watch) { return *watch.counter == watch.version; }) &&
         std::ranges::all_of(pins, [](const Pin& pin) { return pin.member.holds(pin.like); });
}

const Read* Guards::fetch(const interpret::Registers& registers, Found& found) const {
  found.clear();
  for (const Read& read : reads) {
    const Value& value = read.from == Read::From::Register ? registers[read.index]
                         : read.from == Read::From::Part   ? part_of(*found[read.parent], read.index)
                                                           : read.pinned;
    if (!passes(read, value, found)) return &read;
    found.push_back(&value);
  }
  return nullptr;
}

bool Guards::hold(const interpret::Registers& registers, Found& found) const {
  if (grad_enabled && context().grad_enabled != *grad_enabled) return false;
  if (!is_current() || fetch(registers, found) != nullptr) return false;
  for (const size_t target : written) {
    for (const size_t other : inputs) {
      if (other != target && overlap(found[target]->tensor(), found[other]->tensor())) return false;
    }
  }
  return all_distinct(distinct, found);
}

}  // namespace rush::convert
