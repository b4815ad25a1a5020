#include <algorithm>

#include "base/watchdog.h"
#include "kernels/product.h"
#include "kernels/recurrent.h"
#include "ops/aten/math/packing.h"
#include "ops/dispatch/define.h"

// One direction of one recurrent layer, in float32. The input comes already projected onto the gates, for all time
// steps at once, so only the product with the hidden state is left inside the loop.

namespace rush::ops {
namespace {

/// One time step's arrays, each with a row for every sample.
struct Moment {
  const float* input_gates;
  const float* previous;
  float* hidden;
  bool is_odd;
};

/// What the two kinds of layer share. Its results are the hidden states of all steps, and then that of the last.
class TimeLoop {
 public:
  TimeLoop(Step& step, const Tensor& gates, const Tensor& hidden, const Tensor& weight, const Tensor& bias,
           bool reverse, int64_t gate_count)
      : steps_(gates.size(0)),
        shape_{hidden.size(0), checked_mul(gate_count, hidden.size(1)), hidden.size(1)},
        reverse_(reverse) {
    check(hidden.dim() == 2 && gates.sizes() == Dims{steps_, shape_.m, shape_.n} &&
              weight.sizes() == Dims{shape_.n, shape_.k},
          "the gates {}, the state {} and the weight {} don't fit each other", gates.sizes(), hidden.sizes(),
          weight.sizes());
    gates_ = step.input(gates, DType::Float32);
    first_ = step.input(hidden, DType::Float32);
    weight_ = packed_weight(step, weight);
    bias_ = step.input(bias, TensorType::contiguous(DType::Float32, {shape_.n}));
    all_ = step.output(gates.dtype(), Dims{steps_} + hidden.sizes(), DType::Float32);
    last_ = step.output(gates.dtype(), hidden.sizes(), DType::Float32);
    sums_ = step.scratch(Dims{shape_.m, shape_.n, sizeof(float)}.product());
    step.flops = 2.0 * steps_ * shape_.m * shape_.n * shape_.k;
  }

  template <typename Advance>
  void run(const Memory& m, const Advance& advance) const {
    const float* previous = m.get<float>(first_);
    for (int64_t i = 0; i < steps_; ++i) {
      const int64_t row = (reverse_ ? steps_ - 1 - i : i) * shape_.m;
      float* hidden = m.get<float>(all_) + row * shape_.k;
      advance(Moment{m.get<float>(gates_) + row * shape_.n, previous, hidden, i % 2 == 1});
      previous = hidden;
      if (i % 64 == 63) checkpoint();
    }
    std::copy_n(previous, shape_.m * shape_.k, m.get<float>(last_));
  }

  /// The hidden state's share of the gates, plus `addend` if that isn't null.
  const float* project(const Memory& m, const Moment& now, const float* addend) const {
    kernels::multiply_in_parallel({.shape = shape_,
                                   .a = {now.previous, shape_.k},
                                   .packed_b = m.get<float>(weight_),
                                   .c = m.get<float>(sums_),
                                   .c_stride = shape_.n,
                                   .epilogue = {.bias = m.get<float>(bias_), .residual = addend},
                                   .backwards = now.is_odd});
    return m.get<float>(sums_);
  }

 private:
  int64_t steps_;
  kernels::MatmulShape shape_;
  bool reverse_;
  Operand gates_;
  Operand first_;
  Operand weight_;
  Operand bias_;
  Operand all_;
  Operand last_;
  Operand sums_;
};

void prepare_lstm(Step& step, const Tensor& gates, const Tensor& hidden, const Tensor& cell, const Tensor& weight,
                  const Tensor& bias, bool reverse) {
  check(cell.sizes() == hidden.sizes(), "the states {} and {} differ in shape", hidden.sizes(), cell.sizes());
  const TimeLoop loop(step, gates, hidden, weight, bias, reverse, 4);
  const Operand first_cell = step.input(cell, DType::Float32);
  const Operand last_cell = step.output(gates.dtype(), cell.sizes(), DType::Float32);
  step.run([=, count = cell.numel(), size = cell.size(1)](const Memory& m) {
    float* c = m.get<float>(last_cell);
    std::copy_n(m.get<float>(first_cell), count, c);
    loop.run(m, [&](const Moment& now) {
      const float* sums = loop.project(m, now, now.input_gates);
      for (int64_t at = 0; at < count; at += size) kernels::lstm_cell(sums + 4 * at, c + at, now.hidden + at, size);
    });
  });
}

void prepare_gru(Step& step, const Tensor& gates, const Tensor& hidden, const Tensor& weight, const Tensor& bias,
                 bool reverse) {
  const TimeLoop loop(step, gates, hidden, weight, bias, reverse, 3);
  step.run([=, count = hidden.numel(), size = hidden.size(1)](const Memory& m) {
    loop.run(m, [&](const Moment& now) {
      const float* sums = loop.project(m, now, nullptr);
      for (int64_t at = 0; at < count; at += size) {
        kernels::gru_cell(now.input_gates + 3 * at, sums + 3 * at, now.previous + at, now.hidden + at, size);
      }
    });
  });
}

}  // namespace

void define_time_loops(Definitions& ops) {
  ops.primitive(
      "rush::lstm(Tensor gates, Tensor hidden, Tensor cell, Tensor weight, Tensor? bias, bool reverse) "
      "-> (Tensor, Tensor, Tensor)",
      prepare_lstm);
  ops.primitive("rush::gru(Tensor gates, Tensor hidden, Tensor weight, Tensor? bias, bool reverse) -> (Tensor, Tensor)",
                prepare_gru);
}

}  // namespace rush::ops
