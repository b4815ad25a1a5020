// The primitives that treat each quantized byte alike, or each pool of them.

#include "base/parallel.h"
#include "kernels/int8/bytewise.h"
#include "kernels/int8/pooling.h"
#include "ops/aten/nn/pool_axis.h"
#include "ops/aten/tensor/memory_format.h"
#include "ops/dispatch/define.h"
#include "ops/quantized/grids.h"
#include "ops/quantized/weights.h"

namespace rush::ops {
namespace {

using kernels::Grid;

/// Lays operands out as one of them lies, so that the kernel can run over flat arrays.
class FlatOperands {
 public:
  FlatOperands(Step& step, const TensorType& model)
      : step_(step), model_(model), strides_(is_dense(model) ? model.strides : contiguous_strides(model.sizes)) {}

  Operand input(const Tensor& x, DType dtype) const { return step_.input(x, {dtype, model_.sizes, strides_}); }
  Operand output(DType dtype) const {
    return step_.output({dtype, model_.sizes, image_like(model_, model_.sizes).strides},
                        {dtype, model_.sizes, strides_});
  }

  /// `kernel(memory, first, count)` computes a run of the elements.
  void run(const auto& kernel) const {
    step_.run([kernel, count = model_.sizes.product()](const Memory& m) {
      parallel_for(count, 1, [&](int64_t begin, int64_t end) { kernel(m, begin, end - begin); });
    });
  }

 private:
  Step& step_;
  TensorType model_;
  Dims strides_;
};

void prepare_quantize(Step& step, const Tensor& x, Grid grid) {
  const FlatOperands flat(step, x.type());
  const Operand in = flat.input(x, DType::Float32);
  const Operand out = flat.output(DType::UInt8);
  flat.run([=](const Memory& m, int64_t at, int64_t count) {
    kernels::quantize(m.get<float>(in) + at, grid, m.get<uint8_t>(out) + at, count);
  });
}

void prepare_dequantize(Step& step, const Tensor& x, Grid grid) {
  const FlatOperands flat(step, x.type());
  const Operand in = flat.input(x, DType::UInt8);
  const Operand out = flat.output(DType::Float32);
  flat.run([=](const Memory& m, int64_t at, int64_t count) {
    kernels::dequantize(m.get<uint8_t>(in) + at, grid, m.get<float>(out) + at, count);
  });
}

/// Gives the bytes, and a vector of their scale and zero point.
void prepare_quantize_dynamically(Step& step, const Tensor& x, bool reduce_range) {
  const Operand in = step.input(x, DType::Float32);
  const Operand out = step.output(DType::UInt8, x.sizes());
  const Operand chosen = step.output(DType::Float32, {2});
  step.run([=, count = x.numel()](const Memory& m) {
    const Grid grid = kernels::quantize_dynamically(m.get<float>(in), reduce_range, m.get<uint8_t>(out), count);
    m.get<float>(chosen)[0] = grid.scale;
    m.get<float>(chosen)[1] = grid.zero_point;
  });
}

void prepare_look_up(Step& step, const Tensor& x, const Tensor& table) {
  const FlatOperands flat(step, x.type());
  const Operand in = flat.input(x, DType::UInt8);
  const Operand entries = step.input(table, TensorType::contiguous(DType::UInt8, {256}));
  const Operand out = flat.output(DType::UInt8);
  flat.run([=](const Memory& m, int64_t at, int64_t count) {
    kernels::look_up(m.get<uint8_t>(entries), m.get<uint8_t>(in) + at, m.get<uint8_t>(out) + at, count);
  });
}

template <auto Kernel>
void prepare_combination(Step& step, const Tensor& a, Grid a_grid, const Tensor& b, Grid b_grid, Grid grid) {
  const Dims sizes = broadcast_sizes(a.sizes(), b.sizes());
  const FlatOperands flat(step, a.sizes() == sizes   ? a.type()
                                : b.sizes() == sizes ? b.type()
                                                     : TensorType::contiguous(DType::UInt8, sizes));
  const Operand left = flat.input(a, DType::UInt8);
  const Operand right = flat.input(b, DType::UInt8);
  const Operand out = flat.output(DType::UInt8);
  flat.run([=](const Memory& m, int64_t at, int64_t count) {
    Kernel({m.get<uint8_t>(left) + at, a_grid}, {m.get<uint8_t>(right) + at, b_grid}, grid, m.get<uint8_t>(out) + at,
           count);
  });
}

void prepare_byte_pool(Step& step, const Tensor& x, const Dims& flat_rows, const Dims& flat_columns, bool max,
                       Grid grid) {
  check(x.dim() == 4, "the input {} must have 4 dimensions", x.sizes());
  const PoolAxis rows = PoolAxis::unflatten(flat_rows, x.size(2));
  const PoolAxis columns = PoolAxis::unflatten(flat_columns, x.size(3));
  const Dims sizes = x.sizes().with(2, rows.spans.size()).with(3, columns.spans.size());
  const Operand in = channels_last_bytes(step, x);
  const Operand out = step.output(image_like(x.type(), sizes), channels_last(DType::UInt8, sizes));
  step.run([=, n = x.sizes()](const Memory& m) {
    const kernels::PoolShape shape{n[0], n[1], n[2], n[3], rows.spans, columns.spans, rows.dilation, columns.dilation};
    if (max) return kernels::max_pool(shape, m.get<uint8_t>(in), m.get<uint8_t>(out));
    kernels::average_pool(shape, m.get<uint8_t>(in), grid.zero_point, m.get<uint8_t>(out));
  });
}

}  // namespace

void define_byte_primitives(Definitions& ops) {
  ops.primitive(fmt::format("rush::quantize(Tensor self, {} grid) -> Tensor", kGrid), prepare_quantize);
  ops.primitive(fmt::format("rush::dequantize(Tensor self, {} grid) -> Tensor", kGrid), prepare_dequantize);
  ops.primitive("rush::quantize_dynamically(Tensor self, bool reduce_range) -> (Tensor, Tensor)",
                prepare_quantize_dynamically);
  ops.primitive("rush::look_up(Tensor self, Tensor table) -> Tensor", prepare_look_up);
  const std::string pair =
      fmt::format("(Tensor self, {0} self_grid, Tensor other, {0} other_grid, {0} grid) -> Tensor", kGrid);
  ops.primitive("rush::int8_add" + pair, prepare_combination<kernels::add>);
  ops.primitive("rush::int8_mul" + pair, prepare_combination<kernels::multiply>);
  ops.primitive(
      fmt::format("rush::int8_pool(Tensor self, int[] rows, int[] columns, bool max, {} grid) -> Tensor", kGrid),
      prepare_byte_pool);
}

}  // namespace rush::ops
