#include <algorithm>
#include <array>

#include "base/parallel.h"
#include "base/watchdog.h"
#include "kernels/product.h"
#include "kernels/recurrent.h"
#include "ops/aten/math/packing.h"
#include "ops/dispatch/define.h"

// One direction of one recurrent layer, in float32. The input comes already projected onto the gates, for all time
// steps at once, so only the product with the hidden state is left inside the loop.

namespace rush::ops {
namespace {

// The work for one value of the state, in values touched.
constexpr int64_t kCellCost = 32;

/// One time step's arrays, each with a row for every sample.
struct Moment {
  const float* input_gates;
  const float* previous;
  float* hidden;
  bool is_odd;
  int64_t row;  ///< That of its first sample, among those of all steps.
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
      advance(Moment{m.get<float>(gates_) + row * shape_.n, previous, hidden, i % 2 == 1, row});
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

/// What a step of training leaves for the backward pass: the hidden state that it began with, and four vectors.
struct Trail {
  Trail(Step& step, const Tensor& gates, const Tensor& hidden)
      : count(hidden.numel()),
        size(hidden.size(1)),
        previous(step.output(DType::Float32, Dims{gates.size(0)} + hidden.sizes())),
        saved(step.output(DType::Float32, {gates.size(0), hidden.size(0), 4 * size})) {}

  /// Returns where the step's vectors go.
  float* extend(const Memory& m, const Moment& now) const {
    std::copy_n(now.previous, count, m.get<float>(previous) + now.row * size);
    return m.get<float>(saved) + 4 * now.row * size;
  }

  int64_t count;
  int64_t size;
  Operand previous;
  Operand saved;
};

void prepare_saving_lstm(Step& step, const Tensor& gates, const Tensor& hidden, const Tensor& cell,
                         const Tensor& weight, const Tensor& bias, bool reverse) {
  check(cell.sizes() == hidden.sizes(), "the states {} and {} differ in shape", hidden.sizes(), cell.sizes());
  const TimeLoop loop(step, gates, hidden, weight, bias, reverse, 4);
  const Operand first_cell = step.input(cell, DType::Float32);
  const Operand last_cell = step.output(gates.dtype(), cell.sizes(), DType::Float32);
  const Trail trail(step, gates, hidden);
  const Operand cells = step.output(DType::Float32, Dims{gates.size(0)} + cell.sizes());
  step.run([=, size = trail.size](const Memory& m) {
    const float* previous = m.get<float>(first_cell);
    loop.run(m, [&](const Moment& now) {
      const float* sums = loop.project(m, now, now.input_gates);
      float* const saved = trail.extend(m, now);
      float* const c = m.get<float>(cells) + now.row * size;
      parallel_each(trail.count / size, kCellCost * size, [&](int64_t sample) {
        const int64_t at = sample * size;
        kernels::lstm_cell_saving(sums + 4 * at, previous + at, c + at, now.hidden + at, saved + 4 * at, size);
      });
      previous = c;
    });
    std::copy_n(previous, trail.count, m.get<float>(last_cell));
  });
}

void prepare_saving_gru(Step& step, const Tensor& gates, const Tensor& hidden, const Tensor& weight, const Tensor& bias,
                        bool reverse) {
  const TimeLoop loop(step, gates, hidden, weight, bias, reverse, 3);
  const Trail trail(step, gates, hidden);
  step.run([=, size = trail.size](const Memory& m) {
    loop.run(m, [&](const Moment& now) {
      const float* sums = loop.project(m, now, nullptr);
      float* const saved = trail.extend(m, now);
      parallel_each(trail.count / size, kCellCost * size, [&](int64_t sample) {
        const int64_t at = sample * size;
        kernels::gru_cell_saving(now.input_gates + 3 * at, sums + 3 * at, now.previous + at, now.hidden + at,
                                 saved + 4 * at, size);
      });
    });
  });
}

/// The loop of a backward pass. Its results are the gradients of the hidden state's share of the gates, and of the
/// first hidden state.
class ReverseLoop {
 public:
  ReverseLoop(Step& step, const Tensor& of_all, const Tensor& of_last, const Tensor& weight, bool reverse)
      : steps_(of_all.size(0)), shape_{of_all.size(1), weight.size(1), weight.size(0)}, reverse_(reverse) {
    of_all_ = step.input(of_all, DType::Float32);
    of_last_ = step.input(of_last, DType::Float32);
    weight_ = packed_weight(
        step, weight.view_at({shape_.n, shape_.k}, {weight.stride(1), weight.stride(0)}, weight.offset()));
    of_gates_ = step.output(DType::Float32, {steps_, shape_.m, shape_.k});
    of_hidden_ = step.output(DType::Float32, {shape_.m, shape_.n});
    step.flops = 2.0 * steps_ * shape_.m * shape_.n * shape_.k;
  }

  /// Calls `retreat(row, earlier_row, of_h, of_gates)` for each sample of each step. `earlier_row` is that of the step
  /// before, or negative. With `keeps_hidden`, what it leaves in `of_h` passes on to that step.
  template <typename Retreat>
  void run(const Memory& m, bool keeps_hidden, const Retreat& retreat) const {
    float* const of_h = m.get<float>(of_hidden_);
    std::copy_n(m.get<float>(of_last_), shape_.m * shape_.n, of_h);
    for (int64_t i = steps_ - 1; i >= 0; --i) {
      const int64_t first = (reverse_ ? steps_ - 1 - i : i) * shape_.m;
      float* const of_gates = m.get<float>(of_gates_) + first * shape_.k;
      parallel_each(shape_.m, kCellCost * shape_.n, [&](int64_t sample) {
        const int64_t row = first + sample;
        float* const own = of_h + sample * shape_.n;
        kernels::binary(kernels::Binary::Add, {own}, {m.get<float>(of_all_) + row * shape_.n}, own, shape_.n);
        retreat(row, i == 0 ? -1 : reverse_ ? row + shape_.m : row - shape_.m, own, of_gates + sample * shape_.k);
      });
      kernels::multiply_in_parallel({.shape = shape_,
                                     .a = {of_gates, shape_.k},
                                     .packed_b = m.get<float>(weight_),
                                     .c = of_h,
                                     .c_stride = shape_.n,
                                     .epilogue = {.residual = keeps_hidden ? of_h : nullptr},
                                     .backwards = i % 2 == 1});
      if (i % 64 == 63) checkpoint();
    }
  }

 private:
  int64_t steps_;
  kernels::MatmulShape shape_;
  bool reverse_;
  Operand of_all_;
  Operand of_last_;
  Operand weight_;
  Operand of_gates_;
  Operand of_hidden_;
};

void prepare_lstm_gradient(Step& step, const Tensor& of_all, const Tensor& of_last, const Tensor& of_last_cell,
                           const Tensor& saved, const Tensor& cells, const Tensor& first_cell, const Tensor& weight,
                           bool reverse) {
  const ReverseLoop loop(step, of_all, of_last, weight, reverse);
  const Operand of_cell = step.output(DType::Float32, first_cell.sizes());
  const std::array in{step.input(of_last_cell, DType::Float32), step.input(saved), step.input(cells),
                      step.input(first_cell, DType::Float32)};
  step.run([=, batch = first_cell.size(0), size = first_cell.size(1)](const Memory& m) {
    std::copy_n(m.get<float>(in[0]), batch * size, m.get<float>(of_cell));
    const float* const c = m.get<float>(in[2]);
    loop.run(m, /*keeps_hidden=*/false, [&](int64_t row, int64_t earlier, const float* of_h, float* of_gates) {
      const int64_t at = row % batch * size;
      kernels::lstm_cell_gradient(m.get<float>(in[1]) + 4 * row * size,
                                  earlier < 0 ? m.get<float>(in[3]) + at : c + earlier * size, c + row * size, of_h,
                                  m.get<float>(of_cell) + at, of_gates, size);
    });
  });
}

void prepare_gru_gradient(Step& step, const Tensor& of_all, const Tensor& of_last, const Tensor& saved,
                          const Tensor& previous, const Tensor& weight, bool reverse) {
  const ReverseLoop loop(step, of_all, of_last, weight, reverse);
  const Operand of_inputs = step.output(DType::Float32, of_all.sizes().with(2, weight.size(0)));
  step.run([=, in = std::array{step.input(saved), step.input(previous)}, size = of_all.size(2)](const Memory& m) {
    loop.run(m, /*keeps_hidden=*/true, [&](int64_t row, int64_t /*earlier*/, float* of_h, float* of_gates) {
      kernels::gru_cell_gradient(m.get<float>(in[0]) + 4 * row * size, m.get<float>(in[1]) + row * size, of_h,
                                 m.get<float>(of_inputs) + 3 * row * size, of_gates, size);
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
  ops.primitive(
      "rush::saving_lstm(Tensor gates, Tensor hidden, Tensor cell, Tensor weight, Tensor? bias, bool reverse) "
      "-> (Tensor, Tensor, Tensor, Tensor, Tensor, Tensor)",
      prepare_saving_lstm);
  ops.primitive(
      "rush::saving_gru(Tensor gates, Tensor hidden, Tensor weight, Tensor? bias, bool reverse) "
      "-> (Tensor, Tensor, Tensor, Tensor)",
      prepare_saving_gru);
  ops.primitive(
      "rush::lstm_gradient(Tensor of_all, Tensor of_last, Tensor of_last_cell, Tensor saved, Tensor cells, Tensor "
      "cell, "
      "Tensor weight, bool reverse) -> (Tensor, Tensor, Tensor)",
      prepare_lstm_gradient);
  ops.primitive(
      "rush::gru_gradient(Tensor of_all, Tensor of_last, Tensor saved, Tensor previous, Tensor weight, bool reverse) "
      "-> (Tensor, Tensor, Tensor)",
      prepare_gru_gradient);
}

}  // namespace rush::ops
