// An epilogue in two halves: what is done in registers before a sum is stored, and a pass over the stored values.
#if defined(RUSHLIGHT_KERNELS_EPILOGUE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RUSHLIGHT_KERNELS_EPILOGUE_INL_H
#undef RUSHLIGHT_KERNELS_EPILOGUE_INL_H
#else
#define RUSHLIGHT_KERNELS_EPILOGUE_INL_H
#endif

#include <cmath>
#include <utility>

#include "kernels/epilogue.h"
#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {

/// Where a tile of sums goes.
struct Destination {
  int64_t offset;  ///< Of the first sum, in the output and in the residual.
  int64_t stride;
  int64_t column;
  int64_t rows;  ///< Any further rows of the tile are dropped.
};

/// An epilogue and its output, with the decisions that are the same for every tile already made.
class Finisher {
 public:
  Finisher(const Epilogue& epilogue, float* output) : epilogue_(epilogue), output_(output) {
    // Only a clamp is done in registers. The others need more of them than a tile leaves free.
    Activation& activation = epilogue_.activation;
    if (activation.function != Unary::Clamp || std::isunordered(activation.alpha, activation.beta)) return;
    clamps_ = true;
    activation.function = Unary::Identity;
  }

  /// Has `start` begin the sums with the bias, if no scale comes before it. Long sums would round worse for it.
  void start_with_bias() {
    if (epilogue_.scale == nullptr) start_ = std::exchange(epilogue_.bias, nullptr);
  }

  // In these two, `lanes` is for the last vector of each row. The others are whole.

  /// Gives a tile's sums their first values.
  template <int Rows, int Vectors, typename Lanes>
  HWY_INLINE void start(Vector (&sums)[Rows][Vectors], int64_t column, Lanes lanes) const {
    RUSHLIGHT_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const Vector first = start_ != nullptr ? load_at<Vectors>(lanes, start_ + column, v) : zeros();
      RUSHLIGHT_UNROLL
      for (int row = 0; row < Rows; ++row) sums[row][v] = first;
    }
  }

  /// Applies the first half to `sums` and stores them. `resume` first adds the partial sums that the output holds.
  template <int Rows, int Vectors, typename Lanes>
  HWY_INLINE HWY_FLATTEN void store(Vector (&sums)[Rows][Vectors], const Destination to, Lanes lanes,
                                    bool resume = false) const {
    const auto each = [&](const auto& action) {
      RUSHLIGHT_UNROLL
      for (int row = 0; row < Rows; ++row) {
        RUSHLIGHT_UNROLL
        for (int v = 0; v < Vectors; ++v) action(sums[row][v], v);
      }
    };
    // For an array laid out like the output.
    const auto each_in = [&](auto* values, const auto& action) {
      values += to.offset;
      RUSHLIGHT_UNROLL
      for (int row = 0; row < Rows; ++row) {
        if (row > 0 && row >= to.rows) break;
        if (row > 0) values += to.stride;
        asm volatile("" : "+r"(values));  // Or GCC works out all the addresses ahead, and spills them.
        RUSHLIGHT_UNROLL
        for (int v = 0; v < Vectors; ++v) action(sums[row][v], values, v);
      }
    };
    const auto add = [&](Vector& sum, const float* terms, int v) { sum = sum + load_at<Vectors>(lanes, terms, v); };
    const auto put = [&](Vector sum, float* row, int v) {
      v + 1 < Vectors ? Whole().store(sum, row + v * kLanes) : lanes.store(sum, row + v * kLanes);
    };
    const auto& [scale, bias, residual, activation] = epilogue_;
    if (resume) each_in(output_, add);
    if (scale != nullptr)
      each([&, from = scale + to.column](Vector& sum, int v) { sum = sum * load_at<Vectors>(lanes, from, v); });
    if (bias != nullptr) each([&, from = bias + to.column](Vector& sum, int v) { add(sum, from, v); });
    if (residual != nullptr) each_in(residual, add);
    if (!clamps_) return each_in(output_, put);
    // Each is stored as soon as it is clamped. In two rounds, that holds up the next tile for 20 cycles on Zen 3.
    each_in(output_, [&, low = splat(activation.alpha), high = splat(activation.beta)](Vector sum, float* row, int v) {
      put(clamp(sum, low, high), row, v);
    });
  }

  /// Whether `store` must not be repeated, because it overwrites the residual that it reads.
  bool in_place() const { return epilogue_.residual == output_; }

  /// The second half, for rows that were stored a short while ago and are still in a cache.
  HWY_INLINE void activate(int64_t offset, int64_t rows, int64_t columns, int64_t stride) const {
    const Activation& activation = epilogue_.activation;
    if (activation.function == Unary::Identity) return;
    float* values = output_ + offset;
    if (columns == stride) return kernels::unary(activation, values, values, rows * columns);
    for (int64_t row = 0; row < rows; ++row, values += stride) kernels::unary(activation, values, values, columns);
  }

  /// Asks for the cache lines that a later `store` at `offset` will touch.
  template <int Rows, int Vectors>
  HWY_INLINE HWY_FLATTEN void prefetch_tile(int64_t offset, int64_t stride) const {
    const auto fetch = [&](const float* values) {
      RUSHLIGHT_UNROLL
      for (int row = 0; row < Rows; ++row) prefetch_span<Vectors * kLanes>(values, offset + row * stride);
    };
    fetch(output_);
    if (epilogue_.residual != nullptr) fetch(epilogue_.residual);
  }

 private:
  template <int Vectors, typename Lanes>
  static HWY_INLINE Vector load_at(Lanes lanes, const float* row, int v) {
    return v + 1 < Vectors ? load(row + v * kLanes) : lanes.load(row + v * kLanes);
  }

  Epilogue epilogue_;
  float* output_;
  const float* start_ = nullptr;
  bool clamps_ = false;
};

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
