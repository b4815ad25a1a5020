#pragma once

#include "ops/dispatch/subscript_rules.h"
#include "rushlight/base/recycling.h"
#include "rushlight/ops/indexing.h"

namespace rush::ops {

/// A position or a part of a slice: an int, a symbol of the trace that is being recorded, or with neither, None.
struct IndexBound {
  std::optional<int64_t> number;
  std::shared_ptr<Object> symbol;

  operator Value() const { return symbol ? Value(symbol) : Value(number); }
};

using IndexTerm = Term<Tensor, IndexBound>;
using Terms = RecycledVector<IndexTerm>;
/// Gives the int that a tensor with no dimensions holds, or a symbol for it.
using ReadPosition = IndexBound (*)(const Tensor&);

IndexTerm to_term(const Index& index);

/// `x[terms]` and `x[terms] = value`. The caller has checked that there aren't too many terms.
Tensor get_elements(const Tensor& x, const Terms& terms, ReadPosition read);
void set_elements(const Tensor& x, const Terms& terms, const Value& value, ReadPosition read);

/// How many dimensions of its tensor an index uses up. An ellipsis counts as none.
int64_t dims_taken(const Index& index);

/// The same indices for a tensor of `rank` dimensions, with slices in place of an ellipsis, and ints in place of
/// integer tensors with no dimensions. They then mean the same for any tensor whose first `rank` sizes are alike.
Indices spell_out(const Indices& indices, int64_t rank);

/// Whether spelled-out indices select a view.
bool selects_view(const Indices& indices);

}  // namespace rush::ops
