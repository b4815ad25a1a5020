#include "kernels/optimizers.h"

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/optimizers.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {
namespace {

/// Calls `body(d, index)` for whole vectors and then for single lanes, which round alike.
template <typename T, typename Body>
HWY_INLINE HWY_FLATTEN void for_each_element(int64_t begin, int64_t end, const Body& body) {
  constexpr hn::ScalableTag<T> kWhole;
  constexpr int64_t kCount = hn::MaxLanes(kWhole);
  for (; begin + kCount <= end; begin += kCount) body(kWhole, begin);
  for (; begin < end; ++begin) body(hn::CappedTag<T, 1>(), begin);
}

// The steps come by value, or each store might change their factors, which would then be loaded again.

template <typename T>
void sgd(const SgdStep<T> s, int64_t begin, int64_t end) {
  for_each_element<T>(begin, end, [&](auto d, int64_t i) HWY_ATTR {
    const auto x = hn::LoadU(d, s.parameter + i);
    auto slope = hn::LoadU(d, s.gradient + i);
    if (s.weight_decay != 0) slope = hn::MulAdd(hn::Set(d, s.weight_decay), x, slope);
    if (s.velocity != nullptr) {
      const auto momentum = hn::Set(d, s.momentum);
      const auto velocity = hn::MulAdd(hn::Set(d, s.share), slope, momentum * hn::LoadU(d, s.velocity + i));
      hn::StoreU(velocity, d, s.velocity + i);
      slope = s.nesterov ? hn::MulAdd(momentum, velocity, slope) : velocity;
    }
    hn::StoreU(hn::NegMulAdd(hn::Set(d, s.rate), slope, x), d, s.parameter + i);
  });
}

template <typename T>
void adam(const AdamStep<T> s, int64_t begin, int64_t end) {
  for_each_element<T>(begin, end, [&](auto d, int64_t i) HWY_ATTR {
    const auto x = hn::LoadU(d, s.parameter + i);
    auto slope = hn::LoadU(d, s.gradient + i);
    if (s.weight_decay != 0) slope = hn::MulAdd(hn::Set(d, s.weight_decay), x, slope);
    auto mean = hn::LoadU(d, s.mean + i);
    mean = hn::MulAdd(hn::Set(d, s.mean_share), slope - mean, mean);
    auto square =
        hn::MulAdd(hn::Set(d, s.square_share) * slope, slope, hn::Set(d, s.square_kept) * hn::LoadU(d, s.square + i));
    hn::StoreU(mean, d, s.mean + i);
    hn::StoreU(square, d, s.square + i);
    if (s.largest_square != nullptr) {
      const auto largest = hn::LoadU(d, s.largest_square + i);
      square = hn::IfThenElse(square < largest, largest, square);  // A NaN stays.
      hn::StoreU(square, d, s.largest_square + i);
    }
    const auto divisor = hn::MulAdd(hn::Sqrt(square), hn::Set(d, s.unbias), hn::Set(d, s.epsilon));
    hn::StoreU(hn::NegMulAdd(hn::Set(d, s.rate), mean / divisor, x * hn::Set(d, s.kept)), d, s.parameter + i);
  });
}

template <typename T>
void rms(const RmsStep<T> s, int64_t begin, int64_t end) {
  for_each_element<T>(begin, end, [&](auto d, int64_t i) HWY_ATTR {
    const auto x = hn::LoadU(d, s.parameter + i), share = hn::Set(d, s.share);
    auto slope = hn::LoadU(d, s.gradient + i);
    if (s.weight_decay != 0) slope = hn::MulAdd(hn::Set(d, s.weight_decay), x, slope);
    auto variance = hn::MulAdd(share * slope, slope, hn::Set(d, s.square_kept) * hn::LoadU(d, s.square + i));
    hn::StoreU(variance, d, s.square + i);
    if (s.mean != nullptr) {
      auto mean = hn::LoadU(d, s.mean + i);
      mean = hn::MulAdd(share, slope - mean, mean);
      hn::StoreU(mean, d, s.mean + i);
      variance = hn::NegMulAdd(mean, mean, variance);
    }
    auto step = slope / (hn::Sqrt(variance) + hn::Set(d, s.epsilon));
    if (s.velocity != nullptr) {
      step = hn::MulAdd(hn::Set(d, s.momentum), hn::LoadU(d, s.velocity + i), step);
      hn::StoreU(step, d, s.velocity + i);
    }
    hn::StoreU(hn::NegMulAdd(hn::Set(d, s.rate), step, x), d, s.parameter + i);
  });
}

template <typename T>
T squares(const T* x, int64_t count) {
  constexpr hn::ScalableTag<T> kWhole;
  constexpr int64_t kCount = hn::MaxLanes(kWhole);
  constexpr int kSums = 4;  // They hide the latency of a multiply-add.
  hn::Vec<decltype(kWhole)> sums[kSums];
  RUSHLIGHT_UNROLL
  for (auto& sum : sums) sum = hn::Zero(kWhole);
  int64_t i = 0;
  for (; i + kSums * kCount <= count; i += kSums * kCount) {
    RUSHLIGHT_UNROLL
    for (int v = 0; v < kSums; ++v) {
      const auto values = hn::LoadU(kWhole, x + i + v * kCount);
      sums[v] = hn::MulAdd(values, values, sums[v]);
    }
  }
  T total = hn::GetLane(hn::SumOfLanes(kWhole, (sums[0] + sums[1]) + (sums[2] + sums[3])));
  for (; i < count; ++i) total += x[i] * x[i];
  return total;
}

template <typename T>
void scale(T* x, int64_t count, T factor) {
  for_each_element<T>(
      0, count, [=](auto d, int64_t i) HWY_ATTR { hn::StoreU(hn::LoadU(d, x + i) * hn::Set(d, factor), d, x + i); });
}

template <typename T>
void clip(T* x, int64_t count, T bound) {
  for_each_element<T>(0, count, [=](auto d, int64_t i) HWY_ATTR {
    const auto low = hn::Set(d, -bound), high = hn::Set(d, bound), given = hn::LoadU(d, x + i);
    const auto raised = hn::IfThenElse(given < low, low, given);
    hn::StoreU(hn::IfThenElse(raised > high, high, raised), d, x + i);
  });
}

}  // namespace

// Highway can't dispatch to a template.
void sgd_float32(const SgdStep<float>& step, int64_t begin, int64_t end) { sgd(step, begin, end); }
void sgd_float64(const SgdStep<double>& step, int64_t begin, int64_t end) { sgd(step, begin, end); }
void adam_float32(const AdamStep<float>& step, int64_t begin, int64_t end) { adam(step, begin, end); }
void adam_float64(const AdamStep<double>& step, int64_t begin, int64_t end) { adam(step, begin, end); }
void rms_float32(const RmsStep<float>& step, int64_t begin, int64_t end) { rms(step, begin, end); }
void rms_float64(const RmsStep<double>& step, int64_t begin, int64_t end) { rms(step, begin, end); }
float squares_float32(const float* x, int64_t count) { return squares(x, count); }
double squares_float64(const double* x, int64_t count) { return squares(x, count); }
void scale_float32(float* x, int64_t count, float factor) { scale(x, count, factor); }
void scale_float64(double* x, int64_t count, double factor) { scale(x, count, factor); }
void clip_float32(float* x, int64_t count, float bound) { clip(x, count, bound); }
void clip_float64(double* x, int64_t count, double bound) { clip(x, count, bound); }

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(sgd_float32);
HWY_EXPORT(sgd_float64);
HWY_EXPORT(adam_float32);
HWY_EXPORT(adam_float64);
HWY_EXPORT(rms_float32);
HWY_EXPORT(rms_float64);
HWY_EXPORT(squares_float32);
HWY_EXPORT(squares_float64);
HWY_EXPORT(scale_float32);
HWY_EXPORT(scale_float64);
HWY_EXPORT(clip_float32);
HWY_EXPORT(clip_float64);

void take_step(const SgdStep<float>& step, int64_t begin, int64_t end) {
  HWY_DYNAMIC_DISPATCH(sgd_float32)(step, begin, end);
}
void take_step(const SgdStep<double>& step, int64_t begin, int64_t end) {
  HWY_DYNAMIC_DISPATCH(sgd_float64)(step, begin, end);
}
void take_step(const AdamStep<float>& step, int64_t begin, int64_t end) {
  HWY_DYNAMIC_DISPATCH(adam_float32)(step, begin, end);
}
void take_step(const AdamStep<double>& step, int64_t begin, int64_t end) {
  HWY_DYNAMIC_DISPATCH(adam_float64)(step, begin, end);
}
void take_step(const RmsStep<float>& step, int64_t begin, int64_t end) {
  HWY_DYNAMIC_DISPATCH(rms_float32)(step, begin, end);
}
void take_step(const RmsStep<double>& step, int64_t begin, int64_t end) {
  HWY_DYNAMIC_DISPATCH(rms_float64)(step, begin, end);
}

float sum_of_squares(const float* x, int64_t count) { return HWY_DYNAMIC_DISPATCH(squares_float32)(x, count); }
double sum_of_squares(const double* x, int64_t count) { return HWY_DYNAMIC_DISPATCH(squares_float64)(x, count); }
void scale_in_place(float* x, int64_t count, float factor) { HWY_DYNAMIC_DISPATCH(scale_float32)(x, count, factor); }
void scale_in_place(double* x, int64_t count, double factor) { HWY_DYNAMIC_DISPATCH(scale_float64)(x, count, factor); }
void clip_in_place(float* x, int64_t count, float bound) { HWY_DYNAMIC_DISPATCH(clip_float32)(x, count, bound); }
void clip_in_place(double* x, int64_t count, double bound) { HWY_DYNAMIC_DISPATCH(clip_float64)(x, count, bound); }

}  // namespace rush::kernels
#endif
