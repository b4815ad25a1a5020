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

// Both take the function's result.
HWY_INLINE Vector slope_of_sigmoid(Vector y) { return hn::NegMulAdd(y, y, y); }
HWY_INLINE Vector slope_of_tanh(Vector y) { return hn::NegMulAdd(y, y, splat(1.0f)); }

void lstm_cell_saving(const float* gates, const float* previous_c, float* c, float* h, float* saved, int64_t size) {
  for_each_vector(2 * size, [&](int64_t i, auto lanes) { lanes.store(sigmoid(lanes.load(gates + i)), saved + i); });
  for_each_vector(size, [&](int64_t i, auto lanes) {
    const Vector candidate = tanh(lanes.load(gates + 2 * size + i));
    lanes.store(candidate, saved + 2 * size + i);
    lanes.store(sigmoid(lanes.load(gates + 3 * size + i)), saved + 3 * size + i);
    lanes.store(hn::MulAdd(lanes.load(saved + size + i), lanes.load(previous_c + i), lanes.load(saved + i) * candidate),
                c + i);
  });
  for_each_vector(size, [&](int64_t i, auto lanes) {
    lanes.store(lanes.load(saved + 3 * size + i) * tanh(lanes.load(c + i)), h + i);
  });
}

void lstm_cell_gradient(const float* saved, const float* previous_c, const float* c, const float* of_h, float* of_c,
                        float* of_gates, int64_t size) {
  for_each_vector(size, [&](int64_t i, auto lanes) {
    const Vector input = lanes.load(saved + i);
    const Vector forget = lanes.load(saved + size + i);
    const Vector candidate = lanes.load(saved + 2 * size + i);
    const Vector output = lanes.load(saved + 3 * size + i);
    const Vector squashed = tanh(lanes.load(c + i));
    const Vector g = lanes.load(of_h + i);
    const Vector of_cell = hn::MulAdd(g * output, slope_of_tanh(squashed), lanes.load(of_c + i));
    lanes.store(of_cell * candidate * slope_of_sigmoid(input), of_gates + i);
    lanes.store(of_cell * lanes.load(previous_c + i) * slope_of_sigmoid(forget), of_gates + size + i);
    lanes.store(of_cell * input * slope_of_tanh(candidate), of_gates + 2 * size + i);
    lanes.store(g * squashed * slope_of_sigmoid(output), of_gates + 3 * size + i);
    lanes.store(of_cell * forget, of_c + i);
  });
}

void gru_cell_saving(const float* input_gates, const float* hidden_gates, const float* previous, float* h, float* saved,
                     int64_t size) {
  for_each_vector(2 * size, [&](int64_t i, auto lanes) {
    lanes.store(sigmoid(lanes.load(input_gates + i) + lanes.load(hidden_gates + i)), saved + i);
  });
  for_each_vector(size, [&](int64_t i, auto lanes) {
    const Vector share = lanes.load(hidden_gates + 2 * size + i);
    const Vector candidate = tanh(hn::MulAdd(lanes.load(saved + i), share, lanes.load(input_gates + 2 * size + i)));
    lanes.store(candidate, saved + 2 * size + i);
    lanes.store(share, saved + 3 * size + i);
    lanes.store(hn::MulAdd(lanes.load(saved + size + i), lanes.load(previous + i) - candidate, candidate), h + i);
  });
}

void gru_cell_gradient(const float* saved, const float* previous, float* of_h, float* of_input_gates,
                       float* of_hidden_gates, int64_t size) {
  for_each_vector(size, [&](int64_t i, auto lanes) {
    const Vector reset = lanes.load(saved + i);
    const Vector update = lanes.load(saved + size + i);
    const Vector candidate = lanes.load(saved + 2 * size + i);
    const Vector g = lanes.load(of_h + i);
    const Vector of_new = hn::NegMulAdd(g, update, g) * slope_of_tanh(candidate);
    const Vector of_reset = of_new * lanes.load(saved + 3 * size + i) * slope_of_sigmoid(reset);
    const Vector of_update = g * (lanes.load(previous + i) - candidate) * slope_of_sigmoid(update);
    for (float* gates : {of_input_gates, of_hidden_gates}) {
      lanes.store(of_reset, gates + i);
      lanes.store(of_update, gates + size + i);
    }
    lanes.store(of_new, of_input_gates + 2 * size + i);
    lanes.store(of_new * reset, of_hidden_gates + 2 * size + i);
    lanes.store(g * update, of_h + i);
  });
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(lstm_cell);
HWY_EXPORT(gru_cell);
HWY_EXPORT(lstm_cell_saving);
HWY_EXPORT(lstm_cell_gradient);
HWY_EXPORT(gru_cell_saving);
HWY_EXPORT(gru_cell_gradient);

void lstm_cell(const float* gates, float* c, float* h, int64_t size) {
  HWY_DYNAMIC_DISPATCH(lstm_cell)(gates, c, h, size);
}

void gru_cell(const float* input_gates, const float* hidden_gates, const float* previous, float* h, int64_t size) {
  HWY_DYNAMIC_DISPATCH(gru_cell)(input_gates, hidden_gates, previous, h, size);
}

void lstm_cell_saving(const float* gates, const float* previous_c, float* c, float* h, float* saved, int64_t size) {
  HWY_DYNAMIC_DISPATCH(lstm_cell_saving)(gates, previous_c, c, h, saved, size);
}

void lstm_cell_gradient(const float* saved, const float* previous_c, const float* c, const float* of_h, float* of_c,
                        float* of_gates, int64_t size) {
  HWY_DYNAMIC_DISPATCH(lstm_cell_gradient)(saved, previous_c, c, of_h, of_c, of_gates, size);
}

void gru_cell_saving(const float* input_gates, const float* hidden_gates, const float* previous, float* h, float* saved,
                     int64_t size) {
  HWY_DYNAMIC_DISPATCH(gru_cell_saving)(input_gates, hidden_gates, previous, h, saved, size);
}

void gru_cell_gradient(const float* saved, const float* previous, float* of_h, float* of_input_gates,
                       float* of_hidden_gates, int64_t size) {
  HWY_DYNAMIC_DISPATCH(gru_cell_gradient)(saved, previous, of_h, of_input_gates, of_hidden_gates, size);
}

}  // namespace rush::kernels
#endif
