// Also defines torchao's operators, which have a scale for each block of a tensor.

#include "ops/quantized/affine.h"

#include <limits>

#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

/// A tensor's sizes with each dimension cut into blocks, and those of its scales.
struct Blocking {
  Blocking(const Tensor& x, const Dims& block_size) {
    check(block_size.size() == x.dim(), "the block size {} doesn't suit the input {}", block_size, x.sizes());
    for (int64_t d = 0; d < x.dim(); ++d) {
      const int64_t block = block_size[d];
      check(block == x.size(d) || (block > 0 && x.size(d) % block == 0),
            "the block size {} doesn't divide the input {}", block_size, x.sizes());
      counts.push_back(block == x.size(d) ? 1 : x.size(d) / block);
      if (block == 1 || block != x.size(d)) {
        sizes.push_back(counts.back());
        scale_sizes.push_back(counts.back());
      }
      if (block == 1) continue;
      within.push_back(sizes.size());
      sizes.push_back(block);
      scale_sizes.push_back(1);
    }
  }

  Value spread(const Tensor& numbers) const {
    if (!numbers.defined()) return {};
    check(numbers.numel() == counts.product(), "{} has no number for each of the blocks {}", numbers.sizes(), counts);
    return reshape(numbers, scale_sizes);
  }

  Dims counts;  // Of the blocks along each of the tensor's dimensions.
  Dims sizes;
  Dims scale_sizes;
  Dims within;  // The dimensions of `sizes` that run through one block.
};

Tensor quantize_affine(const Tensor& x, const Dims& block_size, const Tensor& scale, const Tensor& zero_point,
                       DType dtype, const Value& quant_min, const Value& quant_max) {
  require_floating(x, "input");
  const auto [low, high] = checked_range(dtype, quant_min, quant_max);
  const Blocking blocks(x, block_size);
  const Tensor steps = reshape(x, blocks.sizes) * reciprocal(blocks.spread(scale).tensor());
  const Value zero = zero_point.defined() && zero_point.numel() > 0 ? blocks.spread(zero_point) : 0;
  return reshape(round_to_range(steps, zero, low, high, dtype), x.sizes());
}

Tensor dequantize_affine(const Tensor& x, const Dims& block_size, const Tensor& scale, const Tensor& zero_point,
                         DType stored, const Value& quant_min, const Value& quant_max, DType dtype) {
  check(x.dtype() == stored, "the input is {}, but input_dtype is {}", x.type(), stored);
  checked_range(stored, quant_min, quant_max);
  const Blocking blocks(x, block_size);
  return dequantize_blocks(x, blocks.sizes, blocks.spread(scale), blocks.spread(zero_point), dtype);
}

Tuple choose_affine(const Tensor& x, const std::string& mapping, const Dims& block_size, DType dtype,
                    const Value& quant_min, const Value& quant_max, std::optional<double> eps,
                    std::optional<DType> scale_dtype, std::optional<DType> zero_point_dtype, bool keepdim) {
  require_floating(x, "input");
  const IntegerRange range = checked_range(dtype, quant_min, quant_max);
  const double least_scale = eps.value_or(x.dtype() == DType::Float16 ? 0x1p-14 : std::numeric_limits<float>::min());
  const Blocking blocks(x, block_size);
  const Spread spread(reshape(x, blocks.sizes), blocks.within, keepdim);
  Tensor scale;
  Tensor zero;
  if (mapping == "ASYMMETRIC") {
    scale = spread.asymmetric_scale(range, least_scale);
    zero = to(spread.zero_point(scale, range), zero_point_dtype.value_or(DType::Int32));
  } else {
    check(mapping == "SYMMETRIC" || mapping == "SYMMETRIC_NO_CLIPPING_ERR",
          "the mapping type must be SYMMETRIC, SYMMETRIC_NO_CLIPPING_ERR or ASYMMETRIC, but it is {}", mapping);
    if (mapping == "SYMMETRIC") {
      scale = spread.symmetric_scale(range, least_scale);
    } else {
      const Tensor below = spread.least / range.least;
      const Tensor above = spread.most / range.most;
      scale = maximum(where(gt(below, above), below, above), least_scale);
    }
    zero = full(scale.sizes(), (range.most + range.least + 1) / 2, zero_point_dtype.value_or(x.dtype()));
  }
  const Dims& sizes = keepdim ? blocks.counts : scale.sizes();
  return {reshape(to(scale, scale_dtype.value_or(x.dtype())), sizes), reshape(zero, sizes)};
}

}  // namespace

IntegerRange checked_range(DType dtype, const Value& quant_min, const Value& quant_max) {
  check<UnsupportedError>(
      dtype == DType::UInt8 || dtype == DType::Int8 || dtype == DType::Int16 || dtype == DType::Int32,
      "quantizing to {} is unsupported. Use uint8, int8, int16 or int32", dtype);
  const int64_t count = int64_t{1} << 8 * size_of(dtype);
  const int64_t least = dtype == DType::UInt8 ? 0 : -count / 2;
  const double low = quant_min.is_none() ? least : quant_min.to_float();
  const double high = quant_max.is_none() ? least + count - 1 : quant_max.to_float();
  check(least <= low && low <= high && high < least + count, "{} doesn't hold the range from {} to {}", dtype, low,
        high);
  return {static_cast<int64_t>(low), static_cast<int64_t>(high)};
}

Tensor round_to_range(const Tensor& steps, const Value& zero_point, const Value& low, const Value& high, DType dtype) {
  return to(clamp(call("aten::round", steps) + zero_point, low, high), dtype);
}

Tensor dequantize_blocks(const Tensor& integers, const Dims& blocks, const Value& scale, const Value& zero_point,
                         DType dtype) {
  check(is_floating(dtype), "the result must be floating-point, but it is asked for as {}", dtype);
  const DType computed = compute_dtype(dtype);
  const auto as_real = [&](const Value& v) { return v.is_tensor() ? Value(to(v.tensor(), computed)) : v; };
  const Tensor x = reshape(integers, blocks);
  // Beside a tensor of floats, the integers are converted on the way into the loop.
  const Tensor steps = zero_point.is_tensor() ? x - as_real(zero_point)
                       : zero_point.is_none() ? to(x, computed)
                                              : to(x, computed) - zero_point;
  return to(reshape(steps * as_real(scale), integers.sizes()), dtype);
}

Spread::Spread(const Tensor& x, const Dims& dims, bool keepdim)
    : least(minimum(call("aten::amin", x, dims, keepdim), 0)), most(maximum(call("aten::amax", x, dims, keepdim), 0)) {}

Tensor Spread::symmetric_scale(IntegerRange range, double least_scale) const {
  return maximum(maximum(-least, most) / ((range.most - range.least) / 2.0), least_scale);
}

Tensor Spread::asymmetric_scale(IntegerRange range, double least_scale) const {
  return maximum((most - least) / (range.most - range.least), least_scale);
}

Tensor Spread::zero_point(const Tensor& scale, IntegerRange range) const {
  return clamp(range.least - call("aten::round", least / scale), range.least, range.most);
}

void define_affine(Definitions& ops) {
  ops.composite(
      "torchao::quantize_affine(Tensor input, SymInt[] block_size, Tensor scale, Tensor? zero_point, "
      "ScalarType output_dtype, Scalar? quant_min=None, Scalar? quant_max=None) -> Tensor",
      quantize_affine);
  ops.composite(
      "torchao::dequantize_affine(Tensor input, SymInt[] block_size, Tensor scale, Tensor? zero_point, "
      "ScalarType input_dtype, Scalar? quant_min=None, Scalar? quant_max=None, ScalarType output_dtype=6) -> Tensor",
      dequantize_affine);
  ops.composite(
      "torchao::choose_qparams_affine(Tensor input, str mapping_type, SymInt[] block_size, ScalarType target_dtype, "
      "Scalar? quant_min=None, Scalar? quant_max=None, float? eps=None, ScalarType? scale_dtype=None, "
      "ScalarType? zero_point_dtype=None, bool keepdim=False) -> (Tensor, Tensor)",
      choose_affine);
}

}  // namespace rush::ops
