// An epilogue in two halves: what is done in registers before a sum is stored, and a pass over the stored values.
#if defined(RUSHLIGHT_KERNELS_EPILOGUE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RUSHLIGHT_KERNELS_EPILOGUE_INL_H
#undef RUSHLIGHT_KERNELS_EPILOGUE_INL_H
#else
#define RUSHLIGHT_KERNELS_EPILOGUE_INL_H
#endif

#include <cmath>

#include "kernels/epilogue.h"
#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {

/// Whether `finish` applies the activation. The others need more registers than a tile of sums leaves free.
HWY_INLINE bool clamps_in_registers(const Activation& activation) {
  return activation.function == Unary::Clamp && !std::isunordered(activation.alpha, activation.beta);
}

/// Where a vector's worth of columns goes, for several consecutive rows of an output.
struct Destination {
  float* output;
  int64_t offset;  ///< Of the first vector, in the output and in the residual.
  int64_t stride;
  int64_t column;
  int64_t rows;
};

/// Applies the first half to `sums` and stores them. Those beyond `to.rows` are dropped.
template <int Rows, typename Lanes>
HWY_INLINE void finish(const Epilogue& epilogue, Vector (&sums)[Rows], const Destination& to, Lanes lanes) {
  if (epilogue.scale != nullptr) {
    const Vector scale = lanes.load(epilogue.scale + to.column);
    RUSHLIGHT_UNROLL
    for (Vector& sum : sums) sum = sum * scale;
  }
  if (epilogue.bias != nullptr) {
    const Vector bias = lanes.load(epilogue.bias + to.column);
    RUSHLIGHT_UNROLL
    for (Vector& sum : sums) sum = sum + bias;
  }
  if (epilogue.residual != nullptr) {
    RUSHLIGHT_UNROLL
    for (int row = 0; row < Rows; ++row) {
      if (row < to.rows) sums[row] = sums[row] + lanes.load(epilogue.residual + to.offset + row * to.stride);
    }
  }
  if (clamps_in_registers(epilogue.activation)) {
    const Vector low = splat(epilogue.activation.alpha);
    const Vector high = splat(epilogue.activation.beta);
    RUSHLIGHT_UNROLL
    for (Vector& sum : sums) sum = clamp(sum, low, high);
  }
  RUSHLIGHT_UNROLL
  for (int row = 0; row < Rows; ++row) {
    if (row < to.rows) lanes.store(sums[row], to.output + to.offset + row * to.stride);
  }
}

/// The second half, for rows that were just stored and are still in the first-level cache.
HWY_INLINE void activate(const Activation& activation, float* values, int64_t rows, int64_t columns, int64_t stride) {
  if (activation.function == Unary::Identity || clamps_in_registers(activation)) return;
  if (columns == stride) return kernels::unary(activation, values, values, rows * columns);
  for (int64_t row = 0; row < rows; ++row, values += stride) kernels::unary(activation, values, values, columns);
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
