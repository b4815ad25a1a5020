#include "compiler/capture/guards.h"

#include <algorithm>
#include <bit>

#include "base/context.h"
#include "core/format.h"
#include "core/overlap.h"
#include "core/storage.h"
#include "ops/autograd/variable.h"
#include "program/module/tree.h"

namespace rush::compiler {

bool identical(const Value& a, const Value& b) {
  if (a.kind() != b.kind()) return false;
  if (a.is_object()) return a.object() == b.object();
  if (!a.is_float() && !a.is_complex()) return equal(a, b);
  const auto bits = [](double x) { return std::bit_cast<uint64_t>(x); };
  return bits(a.to_complex().real()) == bits(b.to_complex().real()) &&
         bits(a.to_complex().imag()) == bits(b.to_complex().imag());
}

bool same_structure(const Value& a, const Value& b) {
  if (a.kind() != b.kind() || part_count(a) != part_count(b)) return false;
  const std::shared_ptr<const Type> first = a.declared_type();
  const std::shared_ptr<const Type> second = b.declared_type();
  if (first != second && !(first && second && matches(*first, *second) && matches(*second, *first))) return false;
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

namespace {

bool passes(const Read& read, const Value& value, const Found& found) {
  switch (read.test) {
    case Read::Test::Equal:
      return identical(value, read.like);
    case Read::Test::Scalar:
      return value.kind() == read.like.kind();
    case Read::Test::Weight:
      return value.is_tensor() && value.tensor().storage() == read.like.tensor().storage() &&
             value.tensor().offset() == read.like.tensor().offset() &&
             value.tensor().type() == read.like.tensor().type() && tracking_of(value.tensor()) == read.tracking;
    case Read::Test::Input:
    case Read::Test::AnyInput:
      return value.is_tensor() && value.tensor().type() == read.like.tensor().type() &&
             (read.test == Read::Test::AnyInput || !is_usually_folded(*value.tensor().storage())) &&
             tracking_of(value.tensor()) == read.tracking;
    case Read::Test::Structure:
      return same_structure(value, read.like);
    case Read::Test::None:
      return true;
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

/// A call that fails gives None, which fails its test. The interpreter then reports the error.
Value try_call(const Read& read, const Found& found) try {
  return make_call(read, [&](size_t earlier) -> const Value& { return *found[earlier]; });
} catch (const Error&) {
  return {};
}

const Value& locate(const Read& read, const interpret::Registers& registers, Found& found) {
  if (read.from == Read::From::Call) return found.computed.emplace_back(try_call(read, found));
  if (read.from == Read::From::Part) return part_of(*found[read.parent], read.index);
  if (read.from == Read::From::Code) return read.constant;
  return read.root->module != nullptr ? read.root->module->slots()[read.root->index] : registers[read.root->index];
}

uint64_t mix(uint64_t hash, uint64_t more) { return (std::rotl(hash, 23) ^ more) * 0x9e3779b97f4a7c15 + 1; }

constexpr int kDeepestPart = 4;

bool has_parts(const Value& value) {
  return value.is_container() || (ir::Instance::find(value) != nullptr && !value.object()->is_module());
}

/// Adds what a plan that was specialised for the value would guard.
uint64_t add_to_fingerprint(uint64_t hash, const Read& read, const Value& value, int depth = 0) {
  if (value.is_tensor()) {
    const Storage& storage = *value.tensor().storage();
    if (storage.is_weight()) return mix(mix(hash, std::bit_cast<uintptr_t>(&storage)), storage.version());
    if (read.test != Read::Test::None) return hash;
    for (const int64_t size : value.tensor().sizes()) hash = mix(hash, size);
    return hash;
  }
  if (value.is_number()) return mix(hash, std::bit_cast<uint64_t>(value.to_complex().real()));
  if (value.is_string()) return mix(hash, std::hash<std::string>()(value.string()));
  if (!has_parts(value) || depth == kDeepestPart) return mix(hash, std::bit_cast<uintptr_t>(nn::as_module(value)));
  // The length and the last parts show most changes, such as those of a list that grows or slides.
  constexpr size_t kMostParts = 8;
  const size_t count = part_count(value);
  for (size_t i = count - std::min(count, kMostParts); i < count; ++i) {
    const Value& part = part_of(value, i);
    if (!has_parts(part) || i + 1 == count) hash = add_to_fingerprint(hash, read, part, depth + 1);
  }
  return mix(hash, count);
}

std::string name_of(const Guards& guards, const Read& read) {
  if (read.from == Read::From::Part)
    return fmt::format("{}[{}]", name_of(guards, guards.reads[read.parent]), read.index);
  if (read.from == Read::From::Code) return "a constant";
  if (read.from == Read::From::Call) {
    return fmt::format("{}({})", without_namespace(read.constant.string()),
                       join(read.operands, [&](const auto& operand) {
                         return operand.read ? name_of(guards, guards.reads[*operand.read]) : repr(operand.value);
                       }));
  }
  const auto [module, index] = *read.root;
  return module != nullptr ? module->type_name() + "." + module->cls()->fields()[index].name
                           : fmt::format("register %{}", index);
}

std::string requirement_of(const Guards& guards, const Read& read) {
  switch (read.test) {
    case Read::Test::Equal:
      return read.like.is_object() ? "is the same module" : "is " + repr(read.like);
    case Read::Test::Scalar:
      return read.like.is_int() ? "is an int" : "is a float";
    case Read::Test::Weight:
      return "is the same weight";
    case Read::Test::Input:
    case Read::Test::AnyInput:
      return fmt::format("is a {} tensor with strides {}{}", read.like.tensor().type(), read.like.tensor().strides(),
                         read.tracking != Tracking::None ? " that requires gradients" : "");
    case Read::Test::Structure:
      return "is " + describe(read.like);
    case Read::Test::Repeat:
      return "is " + name_of(guards, guards.reads[read.earlier]);
    case Read::Test::None:
      break;
  }
  return "may be anything";
}

}  // namespace

Value make_call(const Read& read, FunctionRef<const Value&(size_t)> found) {
  const ContextScope scope;
  context().recorder = nullptr;
  context().observer = nullptr;
  Values arguments;
  for (const Read::Operand& operand : read.operands)
    arguments.push_back(operand.read ? found(*operand.read) : operand.value);
  if (read.overload != nullptr) return read.overload->body(arguments);
  return ops::OperatorTable::builtin().call(read.constant.string(), {arguments, read.keywords});
}

size_t part_count(const Value& whole) {
  if (whole.is_object()) return ir::Instance::of(whole).slots().size();
  return whole.is_dict() ? whole.dict().entries().size() : whole.items().size();
}

const Value& part_of(const Value& whole, size_t index) {
  if (whole.is_object()) return ir::Instance::of(whole).slots()[index];
  return whole.is_dict() ? whole.dict().entries()[index].second : whole.items()[index];
}

void Guards::add_obstacle(const Guards& longer, PlanEnd::Cause cause) {
  using enum PlanEnd::Cause;
  std::ranges::copy_if(longer.watches, std::back_inserter(watches),
                       [&](const Watch& watch) { return watch.is_structural || cause == Failure; });
  watched.insert(watched.end(), longer.watched.begin(), longer.watched.end());
  settings = longer.settings;
  if (cause == Gradients || cause == Failure) {
    reads = longer.reads;
    call_count = longer.call_count;
    grad_enabled = longer.grad_enabled;
    return;
  }
  // Testing all that the obstacle read would make a plan for each value of it, so only flags, which choose branches,
  // are tested.
  for (auto read = longer.reads.begin() + reads.size(); read != longer.reads.end(); ++read) {
    if (read->from != Read::From::Source || read->like.is_object()) continue;
    const bool is_flag =
        cause == Code && read->test == Read::Test::Equal && (read->like.is_bool() || read->like.is_none());
    if (!is_flag) unspecialised.push_back(reads.size());
    reads.push_back(is_flag ? *read : Read{.from = Read::From::Source, .root = read->root});
  }
}

bool Guards::versions_hold() const {
  return std::ranges::all_of(
      watches, [](const Watch& watch) { return __atomic_load_n(watch.counter, __ATOMIC_RELAXED) == watch.version; });
}

bool Guards::is_current() const {
  return versions_hold() &&
         std::ranges::all_of(settings, [](const Setting& setting) { return setting.member.holds(setting.like); });
}

const Read* Guards::fetch(const interpret::Registers& registers, Found& found) const {
  found.start(call_count);
  return fetch_until(reads.size(), registers, found);
}

const Read* Guards::fetch_until(size_t end, const interpret::Registers& registers, Found& found) const {
  for (const Read& read : std::span(reads).first(end).subspan(found.size())) {
    found.push_back(&locate(read, registers, found));
    if (!passes(read, *found.back(), found)) return &read;
  }
  return nullptr;
}

bool Guards::hold(const interpret::Registers& registers, Found& found) const {
  if (grad_enabled && context().grad_enabled != *grad_enabled) return false;
  // Most plans that don't suit are for other shapes, which the registers show sooner than all the counters could.
  const auto is_costly = [](const Read& read) {
    return read.from == Read::From::Call || (read.root && read.root->module != nullptr);
  };
  const auto has_other_shape = [&](const Read& read) {
    return read.test == Read::Test::Input && read.from == Read::From::Source && read.root->module == nullptr &&
           !passes(read, registers[read.root->index], found);
  };
  const auto costly = std::ranges::find_if(reads, is_costly);
  found.start(call_count);
  if (fetch_until(costly - reads.begin(), registers, found) != nullptr ||
      std::any_of(costly, reads.end(), has_other_shape))
    return false;
  if (!is_current() || fetch_until(reads.size(), registers, found) != nullptr) return false;
  found.footprints.clear();
  for (size_t i = 0; i < inputs.size() && !written.empty(); ++i)
    found.footprints.emplace_back(found[inputs[i]]->tensor());
  for (const auto& [read, storage] : written) {
    const Tensor& target = found[read]->tensor();
    const Footprint footprint(target);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] != read && footprint.meets(found.footprints[i])) return false;
    }
    const Storage& now = *target.storage();
    if (&now != storage && now.is_weight() && std::ranges::count(watches, &now.version(), &Watch::counter) > 0) {
      return false;
    }
  }
  for (const size_t read : edited) {
    const uint64_t& version = found[read]->is_list() ? found[read]->list().version() : found[read]->dict().version();
    if (version == 0 && std::ranges::count(watches, &version, &Watch::counter) > 0) return false;
  }
  return std::ranges::none_of(untouched, [&](size_t read) { return found[read]->tensor().variable() != nullptr; }) &&
         std::ranges::none_of(unwatched, [&](size_t read) { return autograd::is_watched(found[read]->tensor()); }) &&
         all_distinct(distinct, found);
}

uint64_t Guards::fingerprint(const Found& found) const {
  uint64_t hash = 0;
  for (const size_t read : unspecialised) hash = add_to_fingerprint(hash, reads[read], *found[read]);
  return hash;
}

uint64_t add_shapes_and_numbers(uint64_t hash, const Value& value, int depth) {
  constexpr size_t kMostParts = 16;
  if (value.is_number()) return mix(hash, std::bit_cast<uint64_t>(value.to_complex().real()));
  if (value.is_tensor()) {
    for (const int64_t size : value.tensor().sizes() + value.tensor().strides()) hash = mix(hash, size);
    return mix(hash, value.tensor().offset());
  }
  if (!has_parts(value) || depth == kDeepestPart) return hash;
  for (size_t i = 0; i < std::min(part_count(value), kMostParts); ++i)
    hash = add_shapes_and_numbers(hash, part_of(value, i), depth + 1);
  return mix(hash, part_count(value));
}

std::string to_string(const Guards& guards) {
  std::string text;
  for (const Read& read : guards.reads) text += name_of(guards, read) + " " + requirement_of(guards, read) + "\n";
  for (const Guards::Written& input : guards.written) {
    text += name_of(guards, guards.reads[input.read]) + " overlaps no other input\n";
  }
  if (guards.grad_enabled) text += *guards.grad_enabled ? "gradients are enabled\n" : "gradients are disabled\n";
  return text + fmt::format("{} weights, modules and containers are unchanged\n", guards.watches.size());
}

}  // namespace rush::compiler
