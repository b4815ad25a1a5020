#include "kernels/small_products.h"

#include <algorithm>

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/small_products.cpp"
#include <hwy/foreach_target.h>

#include "kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {
namespace {

template <typename T>
struct SmallProducts {
  MatmulShape shape;
  int64_t count;
  Matrices<T> a;
  Matrices<T> b;
  T* c;

  static constexpr int64_t kCount = kLanesOf<T>;
  // Taller tiles gain little without vectors, and each height is code of its own.
  static constexpr int kMostRows = kCount > 1 ? 4 : 2;

  /// The same tile of each product, so that choosing it costs nothing. The rows of B are consecutive values. Unless
  /// masks are free, only a tile of one vector may be cut short by the last column.
  template <int Rows, int Vectors>
  RUSHLIGHT_KEEP_ORDER void tile(int64_t row, int64_t column) const {
    const hn::ScalableTag<T> d;
    const auto [m, n, k] = shape;
    const int64_t last = Vectors == 1 || kMasksAreFree ? n - column - (Vectors - 1) * kCount : kCount;
    const auto present = [=](int v) { return v + 1 < Vectors ? kCount : last; };
    const int64_t a_stride = a.row_stride;
    const int64_t a_step = a.column_stride;
    const int64_t b_stride = b.row_stride;
    for (int64_t i = 0; i < count; ++i) {
      const T* left = a.values + a.starts[i] + row * a_stride;
      const T* right = b.values + b.starts[i] + column;
      VectorOf<T> sums[Rows][Vectors];
      RUSHLIGHT_UNROLL
      for (int j = 0; j < Rows * Vectors; ++j) sums[j / Vectors][j % Vectors] = hn::Zero(d);
      for (int64_t p = 0; p < k; ++p) {
        VectorOf<T> values[Vectors];
        RUSHLIGHT_UNROLL
        for (int v = 0; v < Vectors; ++v) values[v] = load_up_to(present(v), right + p * b_stride + v * kCount);
        RUSHLIGHT_UNROLL
        for (int r = 0; r < Rows; ++r) {
          const VectorOf<T> factor = hn::Set(d, left[r * a_stride + p * a_step]);
          RUSHLIGHT_UNROLL
          for (int v = 0; v < Vectors; ++v) sums[r][v] = hn::MulAdd(factor, values[v], sums[r][v]);
        }
      }
      T* to = c + (i * m + row) * n + column;
      RUSHLIGHT_UNROLL
      for (int j = 0; j < Rows * Vectors; ++j)
        store_up_to(present(j % Vectors), sums[j / Vectors][j % Vectors], to + j / Vectors * n + j % Vectors * kCount);
    }
  }

  template <int Vectors, int Rows = kMostRows>
  HWY_INLINE void tile_at(int64_t row, int64_t column) const {
    if (shape.m - row >= Rows) return tile<Rows, Vectors>(row, column);
    if constexpr (Rows > 1) tile_at<Vectors, Rows - 1>(row, column);
  }

  HWY_NOINLINE void tiles() const {
    for (int64_t row = 0; row < shape.m; row += kMostRows) {
      int64_t column = 0;
      for (; column + (kMasksAreFree ? kCount + 1 : 2 * kCount) <= shape.n; column += 2 * kCount)
        tile_at<2>(row, column);
      for (; column < shape.n; column += kCount) tile_at<1>(row, column);
    }
  }

  /// For a B of one column, whose values are consecutive, as are those of A's rows. The lanes run along the depth.
  HWY_NOINLINE void dots() const {
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t row = 0; row < shape.m; row += 4) {
        const int64_t rows = std::min<int64_t>(4, shape.m - row);
        const auto at = [&](int64_t r) {
          return a.values + a.starts[i] + (row + std::min(r, rows - 1)) * a.row_stride;
        };
        T sums[4];
        four_dots({at(0), at(1), at(2), at(3)}, b.values + b.starts[i], shape.k, sums);
        RUSHLIGHT_UNROLL
        for (int r = 0; r < 4; ++r) {
          if (r < rows) c[i * shape.m + row + r] = sums[r];
        }
      }
    }
  }

  /// `C^T = B^T A^T`, whose results lie as those of `C` do if they are vectors.
  SmallProducts transposed() const {
    return {{shape.n, shape.m, shape.k},
            count,
            {b.values, b.starts, b.column_stride, b.row_stride},
            {a.values, a.starts, a.column_stride, a.row_stride},
            c};
  }

  void run() const {
    constexpr int64_t kShortestDot = 8;
    const auto [m, n, k] = shape;
    if (k >= kShortestDot && a.column_stride == 1 && b.row_stride == 1) {
      if (n == 1) return dots();
      if (m == 1) return transposed().dots();
    }
    if (n == 1 && m > 1 && a.row_stride == 1) return transposed().run();

    // A group of products stays in the first-level cache from one tile to the next.
    constexpr int64_t kLargestGroup = 64;
    const int64_t group = std::clamp<int64_t>(kLargestSmallFactor / (m * k + k * n + m * n), 1, kLargestGroup);
    T copies[kLargestSmallFactor];
    int64_t starts[kLargestGroup];
    for (int64_t first = 0; first < count; first += group) {
      SmallProducts part{shape, std::min(group, count - first), a, b, c + first * m * n};
      part.a.starts += first;
      part.b.starts += first;
      if (n > 1 && b.column_stride != 1) {
        for (int64_t i = 0; i < part.count; ++i) {
          starts[i] = i * k * n;
          copy_by_rows(b.values + part.b.starts[i], copies + starts[i]);
        }
        part.b = {copies, starts, n, 1};
      }
      part.tiles();
    }
  }

  HWY_INLINE void copy_by_rows(const T* from, T* to) const {
    for (int64_t p = 0; p < shape.k; ++p) {
#pragma GCC unroll 4
      for (int64_t j = 0; j < shape.n; ++j) to[p * shape.n + j] = from[p * b.row_stride + j * b.column_stride];
    }
  }
};

}  // namespace

void small_products32(const MatmulShape& shape, int64_t count, const Matrices<float>& a, const Matrices<float>& b,
                      float* c) {
  SmallProducts<float>{shape, count, a, b, c}.run();
}

void small_products64(const MatmulShape& shape, int64_t count, const Matrices<double>& a, const Matrices<double>& b,
                      double* c) {
  SmallProducts<double>{shape, count, a, b, c}.run();
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(small_products32);
HWY_EXPORT(small_products64);

void small_products(const MatmulShape& shape, int64_t count, const Matrices<float>& a, const Matrices<float>& b,
                    float* c) {
  HWY_DYNAMIC_DISPATCH(small_products32)(shape, count, a, b, c);
}

void small_products(const MatmulShape& shape, int64_t count, const Matrices<double>& a, const Matrices<double>& b,
                    double* c) {
  HWY_DYNAMIC_DISPATCH(small_products64)(shape, count, a, b, c);
}

}  // namespace rush::kernels
#endif
