#include "kernels/arithmetic_complex64.h"

#include <algorithm>

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/arithmetic_complex64.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {

/// The four products are rounded before they are added, so that a number times its conjugate is exactly real.
void multiply_complex(const float* a, const float* b, float* y, int64_t floats) {
#if HWY_TARGET == HWY_SCALAR
  for (int64_t i = 0; i < floats; i += 2) {
    const float real = a[i] * b[i] - a[i + 1] * b[i + 1];
    y[i + 1] = a[i] * b[i + 1] + a[i + 1] * b[i];
    y[i] = real;
  }
#else
  for_each_vector(floats, [&](int64_t i, auto lanes) {
    const Vector u = lanes.load(a + i);
    const Vector v = lanes.load(b + i);
    const Vector straight = u * v;
    const Vector crossed = u * hn::Reverse2(Floats(), v);
    lanes.store(hn::OddEven(crossed, straight) + hn::Reverse2(Floats(), hn::OddEven(hn::Neg(straight), crossed)),
                y + i);
  });
#endif
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(multiply_complex);

void complex64::binary(Binary function, Row a, Row b, float* y, int64_t count) {
  constexpr int64_t kChunk = 128;  // Floats, which is how many copies of a repeated number's parts are made.
  const int64_t floats = 2 * count;
  float copies[2][kChunk];
  for (int64_t i = 0; i < std::min(floats, kChunk); ++i) {
    if (a.repeated) copies[0][i] = a.values[i % 2];
    if (b.repeated) copies[1][i] = b.values[i % 2];
  }
  for (int64_t done = 0, length = 0; done < floats; done += length) {
    length = a.repeated || b.repeated ? std::min(kChunk, floats - done) : floats;
    const float* first = a.repeated ? copies[0] : a.values + done;
    const float* second = b.repeated ? copies[1] : b.values + done;
    function == Binary::Multiply ? HWY_DYNAMIC_DISPATCH(multiply_complex)(first, second, y + done, length)
                                 : kernels::binary(function, {first}, {second}, y + done, length);
  }
}

}  // namespace rush::kernels
#endif
