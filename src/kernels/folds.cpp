#include "kernels/folds.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <type_traits>

#include "base/blocks.h"
#include "base/integers.h"
#include "base/parallel.h"
#include "kernels/targets.h"
#include "kernels/transpose.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/folds.cpp"
#include <hwy/foreach_target.h>

#include "kernels/reduce-inl.h"

#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {
namespace {

template <typename T, Fold kFold>
struct Folder {
  /// The type of a total. Choosing among the values rounds nothing, so it needn't be wider than they are.
  using Total = std::conditional_t<kFold == Fold::Maximum || kFold == Fold::Minimum, T, double>;
  // Wider vectors would only leave more lines over, since memory sets the pace.
  using Wide = hn::CappedTag<Total, 32 / sizeof(Total)>;
  using Single = hn::CappedTag<Total, 1>;

  static constexpr int64_t kWide = hn::MaxLanes(Wide());
  static constexpr Total kEnd = std::numeric_limits<Total>::infinity();
  static constexpr Total kIdentity = kFold == Fold::Maximum ? -kEnd : kFold == Fold::Minimum ? kEnd : 0;

  template <typename D, typename V>
  static HWY_INLINE hn::Vec<D> widened(D d, V x) {
    if constexpr (std::is_same_v<T, Total>) {
      return x;
    } else {
      return hn::PromoteTo(d, x);
    }
  }

  template <typename D, typename V>
  static HWY_INLINE hn::Vec<D> narrowed(D d, V x) {
    if constexpr (std::is_same_v<T, Total>) {
      return x;
    } else {
      return hn::DemoteTo(d, x);
    }
  }

  // Exponentials take longer than memory does, so they use the widest vectors where they can.
  static constexpr bool kHasOwnVectors = kFold == Fold::Exponentials && std::is_same_v<T, float>;

  /// Terms below -80 are lost beside the largest, which is 1.
  template <typename V>
  static HWY_INLINE V in_range(V power) {
    const auto least = hn::Set(hn::DFromV<V>(), -80);
    return hn::IfThenElse(hn::And(power > least, power <= hn::Zero(hn::DFromV<V>())), power, least);
  }

  template <typename D>
  static HWY_INLINE hn::Vec<D> term(D d, const T* values, hn::Vec<D> centre) {
    const hn::Rebind<T, D> given;
    if constexpr (kFold == Fold::Exponentials)
      return widened(d, hn::Exp(given, in_range(hn::LoadU(given, values) - narrowed(given, centre))));
    const hn::Vec<D> x = widened(d, hn::LoadU(given, values));
    if constexpr (kFold == Fold::Magnitudes) return hn::Abs(x);
    if constexpr (kFold == Fold::Squares) return (x - centre) * (x - centre);
    return x;
  }

  template <typename V>
  static HWY_INLINE V combine(V total, V x) {
    if constexpr (kFold == Fold::Maximum) return hn::IfThenElse(hn::Or(x > total, hn::IsNaN(x)), x, total);
    if constexpr (kFold == Fold::Minimum) return hn::IfThenElse(hn::Or(x < total, hn::IsNaN(x)), x, total);
    return total + x;
  }

  /// Adds `count` terms, a step apart, to the total.
  template <typename D>
  static HWY_INLINE hn::Vec<D> chain(D d, hn::Vec<D> total, const T* values, int64_t count, int64_t step,
                                     hn::Vec<D> centre) {
    for (int64_t i = 0; i < count; ++i) total = combine(total, term(d, values + i * step, centre));
    return total;
  }

  /// The same from nothing, in four chains that hide the latency of `combine`.
  template <typename D>
  static HWY_INLINE hn::Vec<D> chains(D d, const T* values, int64_t count, int64_t step, hn::Vec<D> centre) {
    const hn::Vec<D> identity = hn::Set(d, kIdentity);
    hn::Vec<D> totals[] = {identity, identity, identity, identity};
    int64_t i = 0;
    for (; i + 4 <= count; i += 4) {
      RUSHLIGHT_UNROLL
      for (int j = 0; j < 4; ++j) totals[j] = combine(totals[j], term(d, values + (i + j) * step, centre));
    }
    const hn::Vec<D> total = combine(combine(totals[0], totals[1]), combine(totals[2], totals[3]));
    return i == count ? total : chain(d, total, values + i * step, count - i, step, centre);
  }

  /// Nothing if there may be a NaN, which a sum beside the comparisons reveals more cheaply than they can.
  static HWY_INLINE std::optional<T> extreme_of_numbers(const T* values, int64_t length) {
    const Wide d;
    const auto better = [](auto a, auto b) { return kFold == Fold::Maximum ? hn::Max(a, b) : hn::Min(a, b); };
    auto best = hn::Set(d, kIdentity);
    auto sum = hn::Zero(d);
    for (int64_t next = 0; next < length; next += 4 * kWide) {
      const T* from = values + std::min(next, length - 4 * kWide);
      const hn::Vec<Wide> x[] = {hn::LoadU(d, from), hn::LoadU(d, from + kWide), hn::LoadU(d, from + 2 * kWide),
                                 hn::LoadU(d, from + 3 * kWide)};
      best = better(best, better(better(x[0], x[1]), better(x[2], x[3])));
      sum = sum + ((x[0] + x[1]) + (x[2] + x[3]));
    }
    if (!hn::AllFalse(d, hn::IsNaN(sum))) return std::nullopt;
    return hn::GetLane(kFold == Fold::Maximum ? hn::MaxOfLanes(d, best) : hn::MinOfLanes(d, best));
  }

  /// Folds eight rows in pairs, and then the pairs likewise.
  template <typename Term>
  static HWY_INLINE auto tree(const Term& term) {
    const auto four = [&](int i) { return combine(combine(term(i), term(i + 1)), combine(term(i + 2), term(i + 3))); };
    return combine(four(0), four(4));
  }

  /// The lanes lie along one line, if its values are consecutive and enough.
  static HWY_INLINE Total along(const T* values, int64_t length, int64_t step, Total centre) {
    const Single one;
    if (length < 2 * kWide)
      return hn::GetLane(chain(one, hn::Set(one, kIdentity), values, length, step, hn::Set(one, centre)));
    if constexpr (kFold == Fold::Maximum || kFold == Fold::Minimum) {
      if (step == 1 && length >= 8 * kWide) {
        if (const std::optional<T> extreme = extreme_of_numbers(values, length)) return *extreme;
      }
    }
    if constexpr (kHasOwnVectors) {
      const auto own_term = [&](int64_t i, auto lanes) {
        return exp_of_negative(in_range(lanes.load(values + i) - splat(centre)));
      };
      if (step == 1) return sum(length, own_term);
    }
    if (step != 1) return hn::GetLane(chains(one, values, length, step, hn::Set(one, centre)));
    HWY_ALIGN Total lanes[kWide];
    hn::Store(chains(Wide(), values, length / kWide, kWide, hn::Set(Wide(), centre)), Wide(), lanes);
    auto total = hn::Set(one, lanes[0]);
    RUSHLIGHT_UNROLL
    for (int j = 1; j < kWide; ++j) total = combine(total, hn::Set(one, lanes[j]));
    const int64_t rest = length % kWide;
    return hn::GetLane(chain(one, total, values + length - rest, rest, 1, hn::Set(one, centre)));
  }

  /// The lanes lie across neighbouring lines. It reads a few rows at a time, since the processor follows few streams.
  static HWY_INLINE void across(const Lines<T>& lines, double* results, const double* centres) {
    constexpr int64_t kRows = 8;
    const int64_t count = lines.count;
    const int64_t step = lines.step;
    if (lines.length == 0) return void(std::fill_n(results, count, kIdentity));
    Total narrow[Lines<T>::kMost];
    Total* totals = narrow;
    if constexpr (std::is_same_v<Total, double>) totals = results;
    for (int64_t row = 0; row < lines.length; row += kRows) {
      const int64_t rows = std::min(kRows, lines.length - row);
      const T* values = lines.values + row * step;
      const auto add = [&](auto d, int64_t line) {
        auto centre = hn::Zero(d);
        if constexpr (kFold == Fold::Squares || kFold == Fold::Exponentials) {
          if (centres != nullptr) centre = hn::LoadU(d, centres + line);
        }
        const auto before = row == 0 ? hn::Set(d, kIdentity) : hn::LoadU(d, totals + line);
        if (rows < kRows) return hn::StoreU(chain(d, before, values + line, rows, step, centre), d, totals + line);
        const auto part = tree([&](int i) { return term(d, values + line + i * step, centre); });
        hn::StoreU(combine(before, part), d, totals + line);
      };
      int64_t line = 0;
      if constexpr (kFold == Fold::Sum && !std::is_same_v<T, Total> && kLanes >= 2 * kWide) {
        // Converting takes longer than adding, so the eight rows are added first.
        for (const hn::CappedTag<T, 2 * kWide> d; rows == kRows && line + 2 * kWide <= count; line += 2 * kWide) {
          HWY_ALIGN T sums[2 * kWide];
          hn::Store(tree([&](int i) { return hn::LoadU(d, values + line + i * step); }), d, sums);
          RUSHLIGHT_UNROLL
          for (int64_t i = 0; i < 2 * kWide; i += kWide) {
            const auto before = row == 0 ? hn::Zero(Wide()) : hn::LoadU(Wide(), totals + line + i);
            hn::StoreU(before + term(Wide(), sums + i, before), Wide(), totals + line + i);
          }
        }
      }
      if constexpr (kHasOwnVectors) {
        for (; centres != nullptr && line + kLanes <= count; line += kLanes) {
          HWY_ALIGN float lanes[kLanes];
          RUSHLIGHT_UNROLL
          for (int64_t i = 0; i < kLanes; ++i) lanes[i] = centres[line + i];
          const Vector centre = load(lanes);
          Vector part = zeros();
          for (int64_t i = 0; i < rows; ++i)
            part = part + exp_of_negative(in_range(load(values + line + i * step) - centre));
          store(part, lanes);
          RUSHLIGHT_UNROLL
          for (int64_t i = 0; i < kLanes; ++i) totals[line + i] = (row == 0 ? 0 : totals[line + i]) + lanes[i];
        }
      }
      for (; line + kWide <= count; line += kWide) add(Wide(), line);
      for (; line < count; ++line) add(Single(), line);
    }
    if constexpr (!std::is_same_v<Total, double>)
      fill_in_blocks(results, count, [&](int64_t i, int64_t j) { return narrow[i + j]; });
  }

  static HWY_NOINLINE HWY_FLATTEN void run(const Lines<T>& given, double* results, const double* centres) {
    const Lines<T> lines = given;  // A store to the results can't change this copy.
    if (lines.line_stride == 1) return across(lines, results, centres);
    for (int64_t line = 0; line < lines.count; ++line) {
      const Total centre = centres != nullptr ? centres[line] : 0;
      results[line] = along(lines.values + line * lines.line_stride, lines.length, lines.step, centre);
    }
  }
};

template <typename T>
void fold(const Lines<T>& lines, Fold how, double* results, const double* centres) {
  switch (how) {
    case Fold::Sum:
      return Folder<T, Fold::Sum>::run(lines, results, centres);
    case Fold::Magnitudes:
      return Folder<T, Fold::Magnitudes>::run(lines, results, centres);
    case Fold::Squares:
      return Folder<T, Fold::Squares>::run(lines, results, centres);
    case Fold::Exponentials:
      return Folder<T, Fold::Exponentials>::run(lines, results, centres);
    case Fold::Maximum:
      return Folder<T, Fold::Maximum>::run(lines, results, centres);
    case Fold::Minimum:
      return Folder<T, Fold::Minimum>::run(lines, results, centres);
  }
}

}  // namespace

void fold32(const Lines<float>& lines, Fold how, double* results, const double* centres) {
  fold(lines, how, results, centres);
}
void fold64(const Lines<double>& lines, Fold how, double* results, const double* centres) {
  fold(lines, how, results, centres);
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(fold32);
HWY_EXPORT(fold64);

namespace {

// Fewer neighbouring lines than this leave lanes idle, or wait on their own totals.
constexpr int64_t kFewLines = 32;
constexpr int64_t kLongLine = 64;

void fold_directly(const Lines<float>& lines, Fold how, double* results, const double* centres) {
  HWY_DYNAMIC_DISPATCH(fold32)(lines, how, results, centres);
}
void fold_directly(const Lines<double>& lines, Fold how, double* results, const double* centres) {
  HWY_DYNAMIC_DISPATCH(fold64)(lines, how, results, centres);
}

/// Folds `parts` rows of results, one for each part of the lines, into one.
void join(const double* partial, int64_t parts, int64_t count, Fold how, double* results) {
  const bool is_extreme = how == Fold::Maximum || how == Fold::Minimum;
  fold_directly(Lines<double>{partial, count, parts, 1, count}, is_extreme ? how : Fold::Sum, results, nullptr);
}

/// A few lines that lie interleaved, as the coordinates of points do, are taken as many shorter ones.
template <typename T>
void fold_interleaved(const Lines<T>& lines, Fold how, double* results, const double* centres) {
  const int64_t count = lines.count;
  const bool is_interleaved = lines.line_stride == 1 && lines.step == count && count <= kFewLines;
  if (!is_interleaved || lines.length < kLongLine) return fold_directly(lines, how, results, centres);
  const int64_t parts = count < 8 ? 32 : 8;
  const int64_t rows = lines.length / parts;
  double repeated[8 * kFewLines];
  for (int64_t part = 0; part < parts && centres != nullptr; ++part)
    std::copy_n(centres, count, repeated + part * count);
  double partial[9 * kFewLines];
  fold_directly(Lines<T>{lines.values, parts * count, rows, 1, parts * count}, how, partial,
                centres != nullptr ? repeated : nullptr);
  fold_directly(Lines<T>{lines.values + rows * parts * count, count, lines.length % parts, 1, count}, how,
                partial + parts * count, centres);
  join(partial, parts + 1, count, how, results);
}

}  // namespace

template <typename T>
void Lines<T>::fold(Fold how, double* results, const double* centres) const {
  // A few long lines are folded in pieces that threads can share. They are the same on any number of threads.
  constexpr int64_t kMostPieces = 32;
  constexpr int64_t kLeastInPiece = 1 << 15;
  const int64_t pieces = count <= kFewLines ? std::min(count * length / kLeastInPiece, kMostPieces) : 1;
  if (pieces <= 1) return fold_interleaved(*this, how, results, centres);
  double partial[kMostPieces * kFewLines];
  parallel_each(pieces, count * length / pieces, [&](int64_t i) {
    const int64_t first = length * i / pieces;
    const Lines piece{values + first * step, count, length * (i + 1) / pieces - first, line_stride, step};
    fold_interleaved(piece, how, partial + i * count, centres);
  });
  join(partial, pieces, count, how, results);
}

template <typename T>
void for_each_lines(const FoldShape& shape, const T* x, FunctionRef<void(const Lines<T>&)> body) {
  constexpr int64_t kFewestAcross = 4;
  constexpr int64_t kCachedValues = 4096;
  constexpr int64_t kValuesInCacheLine = 16;
  const int64_t length = shape.length;
  const int64_t inner = shape.inner;
  const int64_t slab = length * inner;
  if (shape.outer == 0 || inner == 0) return;
  if (inner >= kFewestAcross || (inner > 1 && length >= kLongLine)) {
    const int64_t share = inner <= kFewLines || length < kLongLine
                              ? inner
                              : std::max(ceil_div(inner, ceil_div(thread_count(), shape.outer)), 2 * kFewLines);
    const int64_t width = std::min({round_up(share, kValuesInCacheLine), Lines<T>::kMost, inner});
    const int64_t groups = ceil_div(inner, width);
    return parallel_each(shape.outer * groups, width * length, [&](int64_t task) {
      const int64_t block = task / groups;
      const int64_t first = task % groups * width;
      const T* values = length > 0 ? x + block * slab + first : x;
      body({values, std::min(width, inner - first), length, 1, inner, block * inner + first, 1});
    });
  }
  const int64_t height = std::clamp<int64_t>(kCachedValues / std::max<int64_t>(slab, 1), 1, Lines<T>::kMost);
  parallel_each(ceil_div(shape.outer, height), height * slab, [&](int64_t task) {
    const int64_t block = task * height;
    const int64_t count = std::min(height, shape.outer - block);
    if constexpr (sizeof(T) == sizeof(float)) {
      // Short lines are turned, so that the lanes can lie across them.
      if (inner == 1 && length > 1 && length < kValuesInCacheLine && count >= kFewLines) {
        alignas(64) T turned[kCachedValues];
        transpose(x + block * length, length, turned, count, count, length);
        return body({turned, count, length, 1, count, block, 1});
      }
    }
    for (int64_t j = 0; j < inner; ++j)
      body({length > 0 ? x + block * slab + j : x, count, length, slab, inner, block * inner + j, inner});
  });
}

template struct Lines<float>;
template struct Lines<double>;
template void for_each_lines(const FoldShape&, const float*, FunctionRef<void(const Lines<float>&)>);
template void for_each_lines(const FoldShape&, const double*, FunctionRef<void(const Lines<double>&)>);

}  // namespace rush::kernels
#endif
