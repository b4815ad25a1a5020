#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>

// What `x[...]` and `x[...] = y` mean for a tensor, in operator calls. An emitter carries the calls out. That of
// indexing.cpp runs them, for eager code and for traces, and that of the Python compiler writes them as code. The
// compiler knows no ranks and no dtypes, so the rules compute with those only through the emitter, which has:
//
//   Tensor, Bound, Int, Flag, List         Its types. A Bound is a position or a part of a slice, and may be None.
//   integer(n), flag(b), is_none(bound), require(holds, message)
//   call(op, arguments...)                 An operator that gives a tensor.
//   rank(x), is_mask(x), position_in(x)    The last is the Bound that a tensor with no dimensions holds.
//   add(a, b), subtract(a, b), is_zero(a)
//   choose(flag, yes, no)                  What `yes()` or `no()` gives.
//   branch(flag, yes, no, variables...)    Runs `yes()` or `no()`, which may assign the variables.
//   new_list(), append(list, x), append_nones(list, count)
//   cast_like(x, y), number_like(x, n)     A tensor or a number, as a tensor of x's dtype.
//   without_leading_ones(x, rank)          Drops leading dimensions of size 1 while there are more than `rank`.

namespace rush::ops {

enum class TermKind : uint8_t { Position, Slice, Ellipsis, NewAxis, Tensor };

/// One of the things between the brackets.
template <typename Tensor, typename Bound>
struct Term {
  TermKind kind;
  Bound start;  ///< Also the position.
  Bound stop;
  Bound step;
  Tensor tensor;
};

/// How many dimensions of the subscripted tensor a term uses up. An ellipsis counts as none.
template <typename Emitter>
typename Emitter::Int dims_taken(const Emitter& emit,
                                 const Term<typename Emitter::Tensor, typename Emitter::Bound>& term) {
  if (term.kind != TermKind::Tensor)
    return emit.integer(term.kind == TermKind::Position || term.kind == TermKind::Slice ? 1 : 0);
  return emit.choose(
      emit.is_mask(term.tensor), [&] { return emit.rank(term.tensor); }, [&] { return emit.integer(1); });
}

/// A subscript in PyTorch's two stages: positions, slices and new axes take a view, and then the tensors pick from it.
template <typename Emitter>
class Subscript {
  using Tensor = typename Emitter::Tensor;
  using Bound = typename Emitter::Bound;
  using Term = ops::Term<Tensor, Bound>;
  using Terms = std::span<const Term>;

 public:
  Subscript(Emitter emit, Tensor x, Terms terms)
      : emit_(emit), view_(std::move(x)), dim_(emit.integer(0)), picks_(emit.flag(false)) {
    emit_.require(std::ranges::count(terms, TermKind::Ellipsis, &Term::kind) <= 1,
                  "there can be only one ellipsis among the indices");
    if (has_tensor(terms)) tensors_ = emit_.new_list();
    size_t needed = terms.size();
    while (needed > 0 && takes_all(terms[needed - 1])) --needed;
    is_untouched_ = needed == 0;
    for (size_t i = 0; i < needed; ++i) {
      is_last_ = i + 1 == needed;
      apply(terms[i], terms.subspan(i + 1));
    }
  }

  /// `x[...]`.
  Tensor get() const {
    if (is_untouched_) return emit_.call("aten::alias", view_);
    return emit_.choose(picks_, [&] { return emit_.call("aten::index", view_, tensors_); }, [&] { return view_; });
  }

  /// `x[...] = number`.
  void fill(const auto& number) const {
    emit_.branch(
        picks_, [&] { put(emit_.number_like(view_, number)); }, [&] { emit_.call("aten::fill_", view_, number); });
  }

  /// `x[...] = source`, which must broadcast to its place once leading dimensions of size 1 are dropped.
  void set(const Tensor& source) const {
    // What the tensors pick has at least one dimension, and broadcasting restores any that are dropped needlessly.
    const auto into_picked = [&] { put(emit_.cast_like(view_, emit_.without_leading_ones(source, emit_.integer(1)))); };
    const auto into_view = [&] {
      emit_.branch(
          emit_.is_zero(emit_.rank(source)), [&] { emit_.call("aten::fill_", view_, source); },
          [&] { emit_.call("aten::copy_", view_, emit_.without_leading_ones(source, emit_.rank(view_))); });
    };
    emit_.branch(picks_, into_picked, into_view);
  }

 private:
  static bool has_tensor(Terms terms) { return std::ranges::count(terms, TermKind::Tensor, &Term::kind) > 0; }

  bool takes_all(const Term& term) const {
    return term.kind == TermKind::Ellipsis || (term.kind == TermKind::Slice && emit_.is_none(term.start) &&
                                               emit_.is_none(term.stop) && emit_.is_none(term.step));
  }

  void apply(const Term& term, Terms later) {
    switch (term.kind) {
      case TermKind::Position:
        return select(term.start);
      case TermKind::Tensor:
        return apply_tensor(term);
      case TermKind::Ellipsis:
        return skip_to(later);
      case TermKind::NewAxis:
        add_axis();
        break;
      case TermKind::Slice:
        if (!takes_all(term)) {
          view_ = emit_.call("aten::slice", view_, dim_, term.start, term.stop,
                             emit_.is_none(term.step) ? Bound{emit_.integer(1)} : term.step);
        }
        advance();
        break;
    }
    if (has_tensor(later)) emit_.append_nones(tensors_, emit_.integer(1));
  }

  /// With no dimensions, an integer tensor is a position, and a mask adds a dimension that it keeps or empties.
  void apply_tensor(const Term& term) {
    const Tensor& index = term.tensor;
    const auto as_flag = [&] {
      add_axis();
      pick(emit_.call("aten::unsqueeze", index, emit_.integer(0)));
    };
    const auto as_position = [&] { select(emit_.position_in(index)); };
    const auto as_scalar = [&] { emit_.branch(emit_.is_mask(index), as_flag, as_position, view_, dim_, picks_); };
    const auto as_array = [&] {
      pick(index);
      if (!is_last_) dim_ = emit_.add(dim_, dims_taken(emit_, term));
    };
    emit_.branch(emit_.is_zero(emit_.rank(index)), as_scalar, as_array, view_, dim_, picks_);
  }

  /// What follows an ellipsis counts from the last dimension, so that the rank matters only if a tensor does follow.
  void skip_to(Terms later) {
    typename Emitter::Int from_end = emit_.integer(0);
    for (const Term& term : later) from_end = emit_.subtract(from_end, dims_taken(emit_, term));
    if (has_tensor(later)) emit_.append_nones(tensors_, emit_.subtract(emit_.add(emit_.rank(view_), from_end), dim_));
    dim_ = from_end;
    counts_from_end_ = true;
  }

  void select(const Bound& position) {
    view_ = emit_.call("aten::select", view_, dim_, position);
    if (counts_from_end_) advance();
  }

  void add_axis() {
    view_ = emit_.call("aten::unsqueeze", view_, counts_from_end_ ? emit_.subtract(dim_, emit_.integer(1)) : dim_);
    if (!counts_from_end_) advance();
  }

  void pick(const Tensor& index) {
    emit_.append(tensors_, index);
    picks_ = emit_.flag(true);
  }

  void advance() {
    if (!is_last_) dim_ = emit_.add(dim_, emit_.integer(1));
  }

  void put(const Tensor& source) const { emit_.call("aten::index_put_", view_, tensors_, source); }

  Emitter emit_;
  Tensor view_;
  typename Emitter::Int dim_;       // Of the view, where the next term applies.
  typename Emitter::List tensors_;  // As `aten::index` takes them, with None for each dimension that stays whole.
  typename Emitter::Flag picks_;    // Whether there is a tensor among those.
  bool counts_from_end_ = false;
  bool is_last_ = false;  // No later term needs `dim_`.
  bool is_untouched_ = false;
};

}  // namespace rush::ops
