// Subscripts of tensors that are at hand.

#include "rushlight/ops/indexing.h"

#include <algorithm>

#include "base/check.h"
#include "base/context.h"
#include "core/format.h"
#include "ops/aten/tensor/indices.h"
#include "ops/dispatch/dispatch.h"
#include "ops/dispatch/subscript.h"
#include "rushlight/ops/functions.h"

namespace rush {
namespace ops {
namespace {

/// The emitter for `subscript_rules.h` that makes each call at once.
struct EagerEmitter {
  using Tensor = rush::Tensor;
  using Bound = IndexBound;
  using Int = int64_t;
  using Flag = bool;
  using List = std::vector<Tensor>;

  static Int integer(int64_t number) { return number; }
  static Flag flag(bool holds) { return holds; }
  static bool is_none(const Bound& bound) { return !bound.number && !bound.symbol; }
  static void require(bool holds, std::string_view message) { check<IndexingError>(holds, "{}", message); }

  static Tensor call(std::string_view op, const auto&... arguments) { return ops::call(op, arguments...); }
  static Int rank(const Tensor& x) { return x.dim(); }
  static Flag is_mask(const Tensor& x) { return ops::is_mask(x); }
  Bound position_in(const Tensor& x) const { return read(x); }

  static Int add(Int a, Int b) { return a + b; }
  static Int subtract(Int a, Int b) { return a - b; }
  static Flag is_zero(Int a) { return a == 0; }

  static auto choose(Flag holds, const auto& yes, const auto& no) { return holds ? yes() : no(); }
  static void branch(Flag holds, const auto& yes, const auto& no, auto&... /*variables*/) { holds ? yes() : no(); }

  static List new_list() { return {}; }
  static void append(List& list, const Tensor& x) { list.push_back(x); }
  static void append_nones(List& list, Int count) { list.resize(list.size() + std::max<Int>(count, 0)); }

  static Tensor cast_like(const Tensor& x, const Tensor& y) { return to(y, x.dtype()); }
  static Tensor number_like(const Tensor& x, const Value& number) { return call("aten::new_full", x, Dims(), number); }

  static Tensor without_leading_ones(Tensor x, Int wanted_rank) {
    // Reading a size would tie a trace to it, and `squeeze` leaves any other size alone.
    for (Int extra = x.dim() - wanted_rank; extra > 0 && (context().tracer != nullptr || x.size(0) == 1); --extra)
      x = squeeze(x, 0);
    return x;
  }

  ReadPosition read = nullptr;
};

IndexBound read_position(const Tensor& x) { return {call<int64_t>("aten::item", x)}; }

/// The dimensions that the indices leave to an ellipsis, or to the end. Throws if they take too many.
int64_t dims_left(const Terms& terms, int64_t rank) {
  int64_t taken = 0;
  for (const IndexTerm& term : terms) taken += dims_taken(EagerEmitter(), term);
  check<IndexingError>(taken <= rank, "there are too many indices: they take {} dimensions of {}", taken, rank);
  return rank - taken;
}

Terms to_terms(const Indices& indices) {
  Terms terms;
  terms.reserve(indices.size());
  for (const Index& index : indices) terms.push_back(to_term(index));
  return terms;
}

}  // namespace

IndexTerm to_term(const Index& index) {
  if (const auto* position = std::get_if<int64_t>(&index)) return {TermKind::Position, {*position}};
  if (const auto* range = std::get_if<rush::Slice>(&index)) {
    return {TermKind::Slice, {range->start}, {range->stop}, range->step == 1 ? IndexBound() : IndexBound{range->step}};
  }
  const auto* tensor = std::get_if<Tensor>(&index);
  if (tensor == nullptr) return {std::holds_alternative<Ellipsis>(index) ? TermKind::Ellipsis : TermKind::NewAxis};
  check<IndexingError>(is_mask(*tensor) || (tensor->defined() && is_integer(tensor->dtype())),
                       "a tensor that indexes must hold integers or bools");
  return {.kind = TermKind::Tensor, .tensor = *tensor};
}

Tensor get_elements(const Tensor& x, const Terms& terms, ReadPosition read) {
  return Subscript(EagerEmitter{read}, x, terms).get();
}

void set_elements(const Tensor& x, const Terms& terms, const Value& value, ReadPosition read) {
  const Subscript subscript(EagerEmitter{read}, x, terms);
  value.is_tensor() ? subscript.set(value.tensor()) : subscript.fill(value);
}

int64_t dims_taken(const Index& index) { return dims_taken(EagerEmitter(), to_term(index)); }

Indices spell_out(const Indices& indices, int64_t rank) {
  const int64_t left = dims_left(to_terms(indices), rank);
  Indices spelled;
  spelled.reserve(indices.size());
  bool had_ellipsis = false;
  for (const Index& index : indices) {
    const auto* tensor = std::get_if<Tensor>(&index);
    if (std::holds_alternative<Ellipsis>(index)) {
      check<IndexingError>(!std::exchange(had_ellipsis, true), "there can be only one ellipsis among the indices");
      spelled.insert(spelled.end(), left, rush::Slice{});
    } else if (tensor != nullptr && !is_mask(*tensor) && tensor->dim() == 0) {
      spelled.emplace_back(call<int64_t>("aten::item", *tensor));
    } else {
      spelled.push_back(index);
    }
  }
  return spelled;
}

bool selects_view(const Indices& indices) {
  return std::ranges::none_of(indices, [](const Index& index) { return std::holds_alternative<Tensor>(index); });
}

}  // namespace ops

Tensor index(const Tensor& x, const Indices& indices) {
  try {
    const ops::Terms terms = ops::to_terms(indices);
    ops::dims_left(terms, x.dim());
    return ops::get_elements(x, terms, ops::read_position);
  } catch (const UnsupportedError&) {
    throw;
  } catch (const Error& error) {
    throw IndexingError(error.what());
  }
}

void index_put_(const Tensor& x, const Indices& indices, const Value& value) {
  if (!value.is_tensor() && !value.is_number()) fail("a tensor's elements can't be set to {}", describe(value));
  const ops::Terms terms = ops::to_terms(indices);
  ops::dims_left(terms, x.dim());
  try {
    ops::set_elements(x, terms, value, ops::read_position);
  } catch (const Error&) {
    index(x, indices);  // If the fault is in the indices and not in the value, this throws an IndexingError.
    throw;
  }
}

Indexed Tensor::operator[](int64_t position) const { return {*this, {position}}; }
Indexed Tensor::operator[](const Slice& slice) const { return {*this, {slice}}; }
Indexed Tensor::operator[](const Tensor& positions_or_mask) const { return {*this, {positions_or_mask}}; }
Indexed Tensor::operator[](const Indices& indices) const { return {*this, indices}; }
Indexed Tensor::operator[](std::initializer_list<Index> indices) const { return {*this, indices}; }

}  // namespace rush
