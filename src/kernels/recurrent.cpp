#include "kernels/recurrent.h"

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/recurrent.cpp"
#include <hwy/foreach_target.h>

#include "kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {

void lstm_cell(const float* gates, float* c, float* h, int64_t size) {
  // Two passes, because one would be a chain of dependent instructions too long for the processor to overlap.
  for_each_vector(size, [&](int64_t i, auto lanes) {
    const Vector input = sigmoid(lanes.load(gates + i));
    const Vector forget = sigmoid(lanes.load(gates + size + i));
    const Vector candidate = tanh(lanes.load(gates + 2 * size + i));
    lanes.store(hn::MulAdd(forget, lanes.load(c + i), input * candidate), c + i);
  });
  for_each_vector(size, [&](int64_t i, auto lanes) {
    lanes.store(sigmoid(lanes.load(gates + 3 * size + i)) * tanh(lanes.load(c + i)), h + i);
  });
}

void gru_cell(const float* input_gates, const float* hidden_gates, const float* previous, float* h, int64_t size) {
  for_each_vector(size, [&](int64_t i, auto lanes) {
    const Vector reset = sigmoid(lanes.load(input_gates + i) + lanes.load(hidden_gates + i));
    const Vector update = sigmoid(lanes.load(input_gates + size + i) + lanes.load(hidden_gates + size + i));
    const Vector candidate =
        tanh(hn::MulAdd(reset, lanes.load(hidden_gates + 2 * size + i), lanes.load(input_gates + 2 * size + i)));
    lanes.store(hn::MulAdd(update, lanes.load(previous + i) - candidate, candidate), h + i);
  });
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(lstm_cell);
HWY_EXPORT(gru_cell);

void lstm_cell(const float* gates, float* c, float* h, int64_t size) {
  HWY_DYNAMIC_DISPATCH(lstm_cell)(gates, c, h, size);
}

void gru_cell(const float* input_gates, const float* hidden_gates, const float* previous, float* h, int64_t size) {
  HWY_DYNAMIC_DISPATCH(gru_cell)(input_gates, hidden_gates, previous, h, size);
}

}  // namespace rush::kernels
#endif
