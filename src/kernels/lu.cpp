// The factorisation and the triangular solves halve their matrix until it is a leaf, which leaves nearly all of the
// arithmetic to matrix products.

#include "kernels/lu.h"

#include <algorithm>
#include <cmath>

#include "base/integers.h"
#include "base/parallel.h"
#include "kernels/matmul_float64.h"
#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/lu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {
namespace {

/// `y - factor * x`, with the product rounded. In a singular matrix such as [[3, 3], [1, 1]], a fused multiply-add
/// would leave the rounding error of the factor where the pivot should be zero.
HWY_INLINE Wide reduced(Wide y, Wide factor, Wide x) {
  Wide product = factor * x;
#if HWY_NATIVE_FMA && HWY_ARCH_X86
  asm("" : "+v"(product.raw));
#elif HWY_NATIVE_FMA && HWY_ARCH_ARM_A64
  asm("" : "+w"(product.raw));
#endif
  return y - product;
}

/// `y = (y - factors X) / divisor`, for a row `y` as long as those of X.
HWY_NOINLINE void eliminate(double* y, const double* factors, const float64::Block& x, double divisor) {
  const Doubles d;
  const auto run = [&]<int Vectors>(int64_t at, int64_t present) {
    Wide sums[Vectors];
    RUSHLIGHT_UNROLL
    for (int v = 0; v < Vectors; ++v) sums[v] = load_up_to(present, y + at + v * kDoubleLanes);
    for (int64_t i = 0; i < x.rows; ++i) {
      RUSHLIGHT_UNROLL
      for (int v = 0; v < Vectors; ++v)
        sums[v] = reduced(sums[v], hn::Set(d, factors[i]), load_up_to(present, x.row(i) + at + v * kDoubleLanes));
    }
    RUSHLIGHT_UNROLL
    for (int v = 0; v < Vectors; ++v)
      store_up_to(present, divisor == 1 ? sums[v] : sums[v] / hn::Set(d, divisor), y + at + v * kDoubleLanes);
  };
  int64_t at = 0;
  for (; at + 4 * kDoubleLanes <= x.columns; at += 4 * kDoubleLanes) run.template operator()<4>(at, kDoubleLanes);
  for (; at < x.columns; at += kDoubleLanes) run.template operator()<1>(at, x.columns - at);
}

/// The first of the largest magnitudes. As in LAPACK, a NaN wins only if it comes first.
int64_t find_pivot(const double* x, int64_t count) {
  if (std::isnan(x[0])) return 0;
  const Doubles d;
  Wide largest = hn::Zero(d);
  for (int64_t i = 0; i < count; i += kDoubleLanes) {
    const Wide size = hn::Abs(load_up_to(count - i, x + i));
    largest = hn::IfThenElse(size > largest, size, largest);
  }
  largest = hn::MaxOfLanes(d, largest);
  for (int64_t i = 0;; i += kDoubleLanes) {
    const intptr_t lane = hn::FindFirstTrue(d, hn::Abs(load_up_to(count - i, x + i)) == largest);
    if (lane >= 0) return i + lane;
  }
}

/// The augmented matrices `[A B]` of as many small systems as a vector has lanes.
struct Augmented {
  int64_t order;
  int64_t width;
  HWY_ALIGN double cells[float64::kLargestSmallSystem][2 * float64::kLargestSmallSystem][kDoubleLanes];

  HWY_INLINE Wide get(int64_t i, int64_t j) const { return hn::Load(Doubles(), cells[i][j]); }
  HWY_INLINE void set(int64_t i, int64_t j, Wide value) { hn::Store(value, Doubles(), cells[i][j]); }

  /// Swaps row `k` with the first that has the largest magnitude in column `k`, which may differ in each lane.
  HWY_INLINE void bring_up_pivots(int64_t k) {
    const Doubles d;
    Wide largest = hn::Abs(get(k, k));
    Wide rows = hn::Zero(d);
    for (int64_t i = k + 1; i < order; ++i) {
      const auto wins = hn::Abs(get(i, k)) > largest;
      largest = hn::IfThenElse(wins, hn::Abs(get(i, k)), largest);
      rows = hn::IfThenElse(wins, hn::Set(d, i), rows);
    }
    for (int64_t i = k + 1; i < order; ++i) {
      const auto swaps = rows == hn::Set(d, i);
      for (int64_t j = k; j < width; ++j) {
        const Wide upper = get(k, j);
        set(k, j, hn::IfThenElse(swaps, get(i, j), upper));
        set(i, j, hn::IfThenElse(swaps, upper, get(i, j)));
      }
    }
  }

  /// Leaves U in place of A, and X in place of B.
  HWY_INLINE void solve() {
    const Doubles d;
    for (int64_t k = 0; k + 1 < order; ++k) {
      bring_up_pivots(k);
      const Wide pivot = hn::IfThenElse(get(k, k) == hn::Zero(d), hn::Set(d, 1), get(k, k));
      for (int64_t i = k + 1; i < order; ++i) {
        const Wide factor = get(i, k) / pivot;
        for (int64_t j = k + 1; j < width; ++j) set(i, j, reduced(get(i, j), factor, get(k, j)));
      }
    }
    for (int64_t k = order - 1; k >= 0; --k) {
      for (int64_t j = order; j < width; ++j) {
        Wide rest = get(k, j);
        for (int64_t i = order - 1; i > k; --i) rest = reduced(rest, get(k, i), get(i, j));
        set(k, j, rest / get(k, k));
      }
    }
  }
};

}  // namespace

/// Factorises a tall panel, whose columns are the rows of `panel`. `pivots` count from 0.
void factorise_panel(const float64::Block& panel, int32_t* pivots) {
  for (int64_t j = 0; j < panel.rows; ++j) {
    double* column = panel.row(j);
    for (int64_t i = 0; i + 1 < j; ++i) eliminate(column + i + 1, column + i, panel.part(i, i + 1, 1, j - i - 1), 1);
    const int64_t height = panel.columns - j;
    eliminate(column + j, column, panel.part(0, j, j, height), 1);
    pivots[j] = j + find_pivot(column + j, height);
    for (int64_t i = 0; i < panel.rows; ++i) std::swap(panel.row(i)[j], panel.row(i)[pivots[j]]);
    if (column[j] != 0) eliminate(column + j + 1, column, panel.part(0, j, 0, height - 1), column[j]);
  }
}

void substitute(const float64::Block& a, float64::Triangle triangle, const float64::Block& x) {
  for (int64_t done = 0; done < a.rows; ++done) {
    const bool is_upper = triangle == float64::Triangle::Upper;
    const int64_t i = is_upper ? a.rows - 1 - done : done;
    const int64_t known = is_upper && done > 0 ? i + 1 : 0;
    eliminate(x.row(i), a.row(i) + known, x.part(known, 0, done, x.columns),
              triangle == float64::Triangle::UnitLower ? 1 : a.row(i)[i]);
  }
}

void solve_in_lanes(const float64::SmallSystems& systems) {
  const auto [count, n, columns, a, b, b_step, x, infos] = systems;
  Augmented augmented;
  augmented.order = n;
  augmented.width = n + columns;
  for (int64_t first = 0; first < count; first += kDoubleLanes) {
    // Spare lanes repeat the last system.
    int64_t members[kDoubleLanes];
    for (int64_t lane = 0; lane < kDoubleLanes; ++lane) members[lane] = std::min(first + lane, count - 1);
    for (int64_t i = 0; i < n; ++i) {
      for (int64_t j = 0; j < n + columns; ++j) {
        const double* from = j < n ? a + i * n + j : b + i * columns + j - n;
        const int64_t step = j < n ? n * n : b_step;
        RUSHLIGHT_UNROLL
        for (int64_t lane = 0; lane < kDoubleLanes; ++lane) augmented.cells[i][j][lane] = from[members[lane] * step];
      }
    }
    augmented.solve();
    for (int64_t lane = 0; lane < kDoubleLanes; ++lane) {
      int32_t info = 0;
      for (int64_t i = n - 1; i >= 0; --i) info = augmented.cells[i][i][lane] == 0 ? i + 1 : info;
      infos[members[lane]] = info;
    }
    for (int64_t j = 0; j < columns; ++j) {
      for (int64_t i = 0; i < n; ++i) {
        RUSHLIGHT_UNROLL
        for (int64_t lane = 0; lane < kDoubleLanes; ++lane)
          x[(members[lane] * columns + j) * n + i] = augmented.cells[i][n + j][lane];
      }
    }
  }
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(factorise_panel);
HWY_EXPORT(substitute);
HWY_EXPORT(solve_in_lanes);

namespace float64 {
namespace {

// Below this depth, a product spends as long on loading and storing its result as on the arithmetic.
constexpr int64_t kLeaf = 16;

/// About half, in whole leaves.
int64_t first_half(int64_t size) { return round_up(size / 2, kLeaf); }

void subtract_product(const Block& a, const Block& b, const Block& c, double* scratch) {
  multiply({{c.rows, c.columns, a.columns}, {a.values, a.stride}, {b.values, b.stride}, c.values, c.stride, true},
           scratch);
}

/// The search for pivots goes down the columns, so those of a leaf are first made consecutive.
void factorise_leaf(const Block& a, int64_t first, int64_t width, int32_t* pivots, double* scratch) {
  const Block leaf = a.part(first, first, a.rows - first, width);
  const Block panel{scratch, width, leaf.rows, leaf.rows | 8};  // No power of two, which the cache would hold badly.
  for (int64_t i = 0; i < leaf.rows; ++i) {
    for (int64_t j = 0; j < width; ++j) panel.row(j)[i] = leaf.row(i)[j];
  }
  HWY_DYNAMIC_DISPATCH(factorise_panel)(panel, pivots + first);
  for (int64_t i = first; i < first + width; ++i) {
    const int64_t other = first + pivots[i];
    if (other != i) std::swap_ranges(a.row(i), a.row(i) + a.columns, a.row(other));
    pivots[i] = other + 1;
  }
  for (int64_t i = 0; i < leaf.rows; ++i) {
    for (int64_t j = 0; j < width; ++j) leaf.row(i)[j] = panel.row(j)[i];
  }
}

/// Factorises `width` columns from `first` on, from the diagonal down. It swaps whole rows of A.
void factorise_columns(const Block& a, int64_t first, int64_t width, int32_t* pivots, double* scratch) {
  if (width <= kLeaf) return factorise_leaf(a, first, width, pivots, scratch);
  const int64_t left = first_half(width);
  const int64_t middle = first + left;
  factorise_columns(a, first, left, pivots, scratch);
  const Block upper = a.part(first, middle, left, width - left);
  solve_triangle(a.part(first, first, left, left), Triangle::UnitLower, upper, scratch);
  subtract_product(a.part(middle, first, a.rows - middle, left), upper,
                   a.part(middle, middle, a.rows - middle, upper.columns), scratch);
  factorise_columns(a, middle, upper.columns, pivots, scratch);
}

}  // namespace

int64_t elimination_scratch_size(int64_t rows, int64_t columns) {
  const int64_t for_products = rows > kLeaf ? product_scratch_size({rows, columns, rows}) * thread_count() : 0;
  return std::max(for_products, std::min(kLeaf, columns) * (rows | 8));
}

void factorise(const Block& a, int32_t* pivots, double* scratch) {
  const int64_t order = std::min(a.rows, a.columns);
  if (order == 0) return;
  factorise_columns(a, 0, order, pivots, scratch);
  solve_triangle(a.part(0, 0, order, order), Triangle::UnitLower, a.part(0, order, order, a.columns - order), scratch);
}

void solve_triangle(const Block& a, Triangle triangle, const Block& x, double* scratch) {
  if (x.columns == 0) return;
  if (a.rows <= kLeaf) {
    constexpr int64_t kWidth = 64;  // A leaf of X this wide stays in the first-level cache.
    return parallel_each(ceil_div(x.columns, kWidth), a.rows * a.rows * kWidth / 8, [&](int64_t i) {
      const Block part = x.part(0, i * kWidth, x.rows, std::min(kWidth, x.columns - i * kWidth));
      HWY_DYNAMIC_DISPATCH(substitute)(a, triangle, part);
    });
  }
  const int64_t starts[] = {0, first_half(a.rows)};
  const int64_t sizes[] = {starts[1], a.rows - starts[1]};
  const auto quarter = [&](int i, int j) { return a.part(starts[i], starts[j], sizes[i], sizes[j]); };
  const auto half = [&](int i) { return x.part(starts[i], 0, sizes[i], x.columns); };
  const int early = triangle == Triangle::Upper ? 1 : 0;
  const int late = 1 - early;
  solve_triangle(quarter(early, early), triangle, half(early), scratch);
  subtract_product(quarter(late, early), half(early), half(late), scratch);
  solve_triangle(quarter(late, late), triangle, half(late), scratch);
}

void solve_small(const SmallSystems& systems) { HWY_DYNAMIC_DISPATCH(solve_in_lanes)(systems); }

}  // namespace float64
}  // namespace rush::kernels
#endif
