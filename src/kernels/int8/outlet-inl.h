// What the two kernels that dequantize sums share: one takes them from memory, and the other from registers.
#if defined(RUSHLIGHT_KERNELS_OUTLET_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RUSHLIGHT_KERNELS_OUTLET_INL_H
#undef RUSHLIGHT_KERNELS_OUTLET_INL_H
#else
#define RUSHLIGHT_KERNELS_OUTLET_INL_H
#endif

#include "kernels/int8/bytes-inl.h"
#include "kernels/int8/sums.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {

HWY_INLINE Words excess_of(const Sums& sums, int64_t column) {
  return load_words(sums.weight_sums + column) * splat_word(sums.zero_point);
}

/// How far on in the output the part is that will probably follow this one.
HWY_INLINE int64_t distance_to_next(const Sums& sums, int64_t width) {
  return sums.first_column + sums.columns < width ? sums.columns : sums.rows * width - sums.first_column;
}

HWY_INLINE bool is_clamp(const Activation& activation) {
  return activation.function == Unary::Clamp && activation.alpha <= activation.beta;
}

/// Whether an outlet's bounds are all that the activation takes.
HWY_INLINE bool only_clamps(const Activation& activation) {
  return is_clamp(activation) || activation.function == Unary::Identity;
}

/// Where the real numbers go, and what they go through on the way.
struct Outlet {
  HWY_INLINE explicit Outlet(const Dequantization& how)
      : floats(how.results.floats),
        bytes(how.results.bytes),
        grid(how.results.grid),
        low(splat(is_clamp(how.epilogue.activation) ? how.epilogue.activation.alpha : -kInfinity)),
        high(splat(is_clamp(how.epilogue.activation) ? how.epilogue.activation.beta : kInfinity)) {}

  float* floats;
  uint8_t* bytes;
  GridLanes grid;
  Vector low;
  Vector high;
};

/// What one vector of columns keeps in registers.
struct Columns {
  HWY_INLINE Columns() = default;  // On Arm, an implicit one would be compiled for another instruction set.

  /// Takes those from the part's column `first` on.
  template <typename Lanes>
  HWY_INLINE void load(const Sums& sums, const Dequantization& how, const Outlet& outlet, int64_t first, Lanes lanes) {
    const int64_t column = sums.first_column + first;
    excess = excess_of(sums, first);
    scale = lanes.load(how.epilogue.scale + column) * splat(how.input_scale);
    bias = how.epilogue.bias != nullptr ? lanes.load(how.epilogue.bias + column) : zeros();
    steps = how.results.steps != nullptr ? lanes.load(how.results.steps + column) : zeros();
    least = outlet.grid.bound(outlet.low * steps);
    most = outlet.grid.bound(outlet.high * steps);
  }

  Words excess;
  Vector scale;
  Vector bias;
  Vector steps;
  Vector least;  ///< The steps are positive, so the clamp and the grid's bounds can be one.
  Vector most;
};

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
