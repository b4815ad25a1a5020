// The matrix products of models from PT2E and torchao.

#include <cmath>
#include <cstdlib>

#include "ops/aten/math/fusion.h"
#include "ops/dispatch/define.h"
#include "ops/quantized/affine.h"
#include "ops/quantized/grids.h"
#include "ops/quantized/weights.h"

namespace rush::ops {
namespace {

void prepare_integer_sums(Step& step, const Tensor& x, int64_t zero_point, const Tensor& weight) {
  const kernels::IntegerShape shape{x.size(0), x.size(1), weight.size(0)};
  const Operand y = step.output(DType::Int32, {shape.batch, shape.out_channels});
  if (!step.needs_kernel()) return;
  const Operand bytes = step.input(x, DType::UInt8);
  const IntegerProduct product(step, shape, weight);
  step.run([=, width = shape.out_channels](const Memory& m) {
    product.run(m, m.get<uint8_t>(bytes), zero_point, [&](const kernels::Sums& sums) {
      const uint32_t zero = sums.zero_point;  // Unsigned, since a sum that overflows wraps around.
      const int32_t* weight_sums = sums.weight_sums;
      for (int64_t r = 0, columns = sums.columns; r < sums.rows; ++r) {
        const int32_t* from = sums.values + r * sums.stride;
        int32_t* row = m.get<int32_t>(y) + (sums.first_row + r) * width + sums.first_column;
        for (int64_t c = 0; c < columns; ++c) row[c] = from[c] - zero * weight_sums[c];
      }
    });
  });
}

/// Applies the epilogue to one row of sums. A zero point that is no byte is taken off here, in floating point.
void finish_row(kernels::Sums row, float scale, double zero_point, const kernels::Epilogue& epilogue, float* y,
                int64_t width) {
  std::vector<int32_t> centred;
  if (zero_point >= 0 && zero_point <= UINT8_MAX && zero_point == std::floor(zero_point)) {
    row.zero_point = zero_point;
  } else {
    const double unit = std::ceil((std::abs(zero_point) + UINT8_MAX) / UINT8_MAX);  // Keeps them within 32 bits.
    centred.resize(row.columns + 16);
    for (int64_t c = 0; c < row.columns; ++c)
      centred[c] = std::lrint((row.values[c] - zero_point * row.weight_sums[c]) / unit);
    row.values = centred.data();
    row.zero_point = 0;
    scale *= unit;
  }
  kernels::dequantize(row, {scale, epilogue, {y}, width});
}

/// The bytes stand for `(x - offset - zero_point) * scale`. The scale and the zero point have a number for each
/// row. The epilogue's scale starts as the weight's.
void prepare_scaled_linear(Step& step, const Tensor& x, int64_t largest_input, const Tensor& scale,
                           const Tensor& zero_point, int64_t offset, const Tensor& weight, const Epilogue& epilogue) {
  const Dims rows = x.sizes().slice(0, x.dim() - 1);
  const kernels::IntegerShape shape{rows.product(), weight.size(1), weight.size(0)};
  const auto layout = TensorType::contiguous(DType::Float32, rows + Dims{shape.out_channels});
  const Operand y = step.output(layout, layout);
  if (!step.needs_kernel()) return;
  const Operand bytes = step.input(x, DType::UInt8);
  const Operand scales = step.input(scale, TensorType::contiguous(DType::Float32, rows));
  const Operand zero_points = step.input(zero_point, TensorType::contiguous(DType::Float32, rows));
  const IntegerProduct product(step, shape, weight, largest_input);
  const EpilogueOperands operands(step, epilogue, layout, shape.out_channels);
  step.run([=, width = shape.out_channels](const Memory& m) {
    const kernels::Epilogue tail = operands(m);
    const float* zeros = m.get<float>(zero_points);
    product.run(m, m.get<uint8_t>(bytes), 0, [&](const kernels::Sums& sums) {
      kernels::Sums row = sums;
      for (row.rows = 1; row.first_row < sums.first_row + sums.rows; ++row.first_row, row.values += sums.stride) {
        const double zero = zeros != nullptr ? zeros[row.first_row] : 0;
        finish_row(row, m.get<float>(scales)[row.first_row], zero + offset, tail, m.get<float>(y), width);
      }
    });
  });
}

/// Pairs up integers from -8 to 7, as `CompressedWeight` takes them.
void prepare_nibble_packing(Step& step, const Tensor& x) {
  const Operand out = step.output(DType::UInt8, {x.size(0), x.size(1) / 2});
  const Operand in = step.input(x);
  step.run([=, count = x.numel() / 2](const Memory& m) {
    const int8_t* from = m.get<int8_t>(in);
    uint8_t* to = m.get<uint8_t>(out);
    for (int64_t i = 0; i < count; ++i) to[i] = (from[2 * i] + 8) | (from[2 * i + 1] + 8) << 4;
  });
}

Tensor multiply_bytes(const Tensor& a, const Tensor& b) {
  check(a.dim() == 2 && b.dim() == 2 && a.size(1) == b.size(0), "the shapes {} and {} can't be multiplied", a.sizes(),
        b.sizes());
  check((a.dtype() == DType::Int8 || a.dtype() == DType::UInt8) && b.dtype() == DType::Int8,
        "it multiplies int8 or uint8 by int8, but is given {} and {}", a.type(), b.type());
  if (a.size(1) == 0) return zeros({a.size(0), b.size(1)}, DType::Int32);
  const bool is_signed = a.dtype() == DType::Int8;
  return call("rush::integer_sums", is_signed ? flip_sign_bit(a, DType::UInt8) : a, is_signed ? 128 : 0,
              transpose(b, 0, 1));
}

Tensor multiply_by_int8(const Tensor& x, const Tensor& weight, const Tensor& scales) {
  require_floating(x, "input");
  check(x.dim() == 2 && weight.dim() == 2 && weight.dtype() == DType::Int8 && scales.sizes() == Dims{weight.size(0)},
        "the input {}, the int8 weight {} and the scales {} don't fit", x.type(), weight.type(), scales.type());
  const Tensor reals = dequantize_blocks(weight, weight.sizes(), unsqueeze(scales, 1), {}, DType::Float32);
  return to(linear(to(x, DType::Float32), reals), x.dtype());
}

/// PyTorch packs 4-bit weights in blocks of rows, a column after another, in a way that suits the kernel which it
/// chooses for the processor. Nothing in the tensor tells which that was, so like PyTorch we assume this processor.
/// In a whole block of this many rows, a byte holds rows that are half a block apart. Elsewhere it holds neighbours.
struct NibbleBlocks {
  static NibbleBlocks of_this_processor() {
    const char* setting = std::getenv("ATEN_CPU_CAPABILITY");
    std::string_view capability = setting != nullptr ? setting : "";
#ifdef __x86_64__
    if (capability != "default" && capability != "avx2" && capability != "avx512") {
      const bool has_avx512 = __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
                              __builtin_cpu_supports("avx512dq");
      capability = has_avx512 ? "avx512" : __builtin_cpu_supports("avx2") ? "avx2" : "default";
    }
#endif
    return {capability == "avx512" ? 64 : 32, capability.starts_with("avx")};
  }

  int64_t rows;
  bool pairs_halves;
};

/// The 4-bit integers of a packed matrix, each in a byte.
Tensor unpack_nibbles(const Tensor& packed) {
  const NibbleBlocks layout = NibbleBlocks::of_this_processor();
  const int64_t columns = 2 * packed.size(1);
  const auto unpack = [&](int64_t first, int64_t blocks, int64_t rows, bool pairs_halves) {
    const Tensor bytes = reshape(narrow(packed, 0, first, blocks * rows), {blocks, columns, rows / 2});
    const Tensor both = stack({bytes & 15, call("aten::bitwise_right_shift", bytes, 4)}, pairs_halves ? 2 : 3);
    return reshape(transpose(flatten(both, 2), 1, 2), {blocks * rows, columns});
  };
  const int64_t rest = packed.size(0) % layout.rows;
  return cat({unpack(0, packed.size(0) / layout.rows, layout.rows, layout.pairs_halves),
              unpack(packed.size(0) - rest, 1, rest, false)});
}

/// A weight is `(integer - 8) * scale + offset`. The offsets multiply the sums of the input's groups.
Tensor multiply_by_int4(const Tensor& x, const Tensor& packed, int64_t group, const Tensor& scales_and_offsets) {
  require_floating(x, "input");
  check(x.dim() == 2 && packed.dim() == 2 && packed.dtype() == DType::UInt8 && packed.size(0) % 2 == 0 &&
            x.size(1) == 2 * packed.size(1) && group > 0 && x.size(1) % group == 0 &&
            scales_and_offsets.sizes() == Dims{x.size(1) / group, packed.size(0), 2},
        "the input {}, the packed weight {} and the scales {} don't fit groups of {}", x.type(), packed.type(),
        scales_and_offsets.type(), group);
  const int64_t groups = x.size(1) / group;
  const Tensor numbers = permute(to(scales_and_offsets, DType::Float32), {1, 0, 2});
  const Tensor weight = dequantize_blocks(to(unpack_nibbles(packed), DType::Int8) - 8, {packed.size(0), groups, group},
                                          narrow(numbers, 2, 0, 1), {}, DType::Float32);
  const Tensor reals = to(x, DType::Float32);
  const Tensor offsets = linear(sum(reshape(reals, {x.size(0), groups, group}), {2}), select(numbers, 2, 1));
  return to(linear(reals, weight) + offsets, x.dtype());
}

}  // namespace

void define_integer_matmuls(Definitions& ops) {
  ops.primitive("rush::integer_sums(Tensor input, int zero_point, Tensor weight) -> Tensor", prepare_integer_sums);
  ops.primitive(
      "rush::integer_linear(Tensor input, int largest_input, Tensor input_scale, Tensor? zero_point, int offset, "
      "Tensor weight, Epilogue) -> Tensor",
      prepare_scaled_linear);
  ops.primitive("rush::pack_nibbles(Tensor self) -> Tensor", prepare_nibble_packing);
  ops.composite("aten::_int_mm(Tensor self, Tensor mat2) -> Tensor", multiply_bytes);
  ops.composite("aten::_weight_int8pack_mm(Tensor self, Tensor mat2, Tensor scales) -> Tensor", multiply_by_int8);
  ops.composite(
      "aten::_weight_int4pack_mm_for_cpu(Tensor self, Tensor mat2, int qGroupSize, Tensor qScaleAndZeros) -> Tensor",
      multiply_by_int4);
}

}  // namespace rush::ops
