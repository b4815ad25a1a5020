// These keep to the arithmetic in ops/quantized/affine.cpp, so that a saved model compiles as the original did.
// Dtypes are numbers: 0 is uint8, 1 int8, 2 int16, 3 int32, 4 int64, 5 float16, 6 float32 and 7 float64.

#include "program/source/plain_forms.h"

#include <utility>

namespace rush::scripting {
namespace {

constexpr std::pair<std::string_view, std::string_view> kPlainForms[] = {
    {"plain::one_number", R"((value: Union[Tensor, int]) -> Tensor:
  if isinstance(value, Tensor):
    number = torch.reshape(value, annotate(List[int], []))
  else:
    number = torch.scalar_tensor(value, dtype=6)
  return torch.to(number, 6)
)"},
    {"plain::dequantize", R"((x: Tensor, scale: Tensor, zero_point: Optional[Tensor], dtype: Optional[int]) -> Tensor:
  if torch.__is__(dtype, None):
    wanted = 6
  else:
    wanted = unchecked_cast(int, dtype)
  if torch.eq(wanted, 7):
    computed = 7
  else:
    computed = 6
  if torch.__is__(zero_point, None):
    steps = torch.to(x, computed)
  else:
    steps = torch.sub(x, torch.to(unchecked_cast(Tensor, zero_point), computed))
  return torch.to(torch.mul(steps, torch.to(scale, computed)), wanted)
)"},
    {"plain::reshaped", R"((x: Optional[Tensor], sizes: List[int]) -> Optional[Tensor]:
  result : Optional[Tensor] = None
  if torch.__isnot__(x, None):
    result = torch.reshape(unchecked_cast(Tensor, x), sizes)
  return result
)"},
    {"plain::extremes", R"((x: Tensor, dims: List[int], keepdim: bool) -> Tuple[Tensor, Tensor]:
  return (torch.clamp_max(torch.amin(x, dims, keepdim), 0), torch.clamp_min(torch.amax(x, dims, keepdim), 0))
)"},
    {"plain::channel_sizes", R"((x: Tensor, axis: int) -> List[int]:
  sizes = torch.mul([1], torch.dim(x))
  _0 = torch._set_item(sizes, axis, -1)
  return sizes
)"},
    {"plain::block_sizes", R"((x: Tensor, block_size: List[int]) -> Tuple[List[int], List[int], List[int], List[int]]:
  counts = annotate(List[int], [])
  sizes = annotate(List[int], [])
  scale_sizes = annotate(List[int], [])
  within = annotate(List[int], [])
  for d in range(torch.dim(x)):
    block = block_size[d]
    is_whole = torch.eq(block, torch.size(x, d))
    if is_whole:
      count = 1
    else:
      count = torch.floordiv(torch.size(x, d), block)
    counts = torch.add(counts, [count])
    if torch.__or__(torch.eq(block, 1), torch.__not__(is_whole)):
      sizes = torch.add(sizes, [count])
      scale_sizes = torch.add(scale_sizes, [count])
    if torch.ne(block, 1):
      within = torch.add(within, [torch.len(sizes)])
      sizes = torch.add(sizes, [block])
      scale_sizes = torch.add(scale_sizes, [1])
  return (counts, sizes, scale_sizes, within)
)"},
    {"plain::range", R"((dtype: int, quant_min: Optional[number], quant_max: Optional[number]) -> Tuple[int, int]:
  low = [0, -128, -32768, -2147483648][dtype]
  high = [255, 127, 32767, 2147483647][dtype]
  if torch.__isnot__(quant_min, None):
    low = int(unchecked_cast(number, quant_min))
  if torch.__isnot__(quant_max, None):
    high = int(unchecked_cast(number, quant_max))
  return (low, high)
)"},
    {"quantized_decomposed::quantize_per_tensor",
     R"((input: Tensor, scale: Union[Tensor, float], zero_point: Union[Tensor, int], quant_min: Union[Tensor, int],
    quant_max: Union[Tensor, int], dtype: int) -> Tensor:
  x = torch.to(input, 6)
  if isinstance(scale, Tensor):
    steps = torch.mul(x, $one_number(torch.reciprocal(scale)))
  else:
    steps = torch.mul(x, torch.div(1., scale))
  levels = torch.add(torch.round(steps), $one_number(zero_point))
  return torch.to(torch.clamp(levels, $one_number(quant_min), $one_number(quant_max)), dtype)
)"},
    {"quantized_decomposed::dequantize_per_tensor",
     R"((input: Tensor, scale: Union[Tensor, float], zero_point: Union[Tensor, int], quant_min: Union[Tensor, int],
    quant_max: Union[Tensor, int], dtype: int, out_dtype: Optional[int]=None) -> Tensor:
  if isinstance(scale, Tensor):
    unit = torch.reshape(scale, annotate(List[int], []))
  else:
    unit = torch.scalar_tensor(scale, dtype=7)
  return $dequantize(input, unit, $one_number(zero_point), out_dtype)
)"},
    {"quantized_decomposed::choose_qparams",
     R"((input: Tensor, quant_min: int, quant_max: int, eps: float, dtype: int) -> Tuple[Tensor, Tensor]:
  least, most, = $extremes(torch.flatten(input), [0], True)
  scale = torch.clamp_min(torch.div(torch.sub(most, least), torch.sub(quant_max, quant_min)), eps)
  zero = torch.clamp(torch.rsub(torch.round(torch.div(least, scale)), quant_min), quant_min, quant_max)
  return (torch.to(scale, 7), torch.to(zero, 4))
)"},
    {"quantized_decomposed::choose_qparams_symmetric",
     R"((input: Tensor, quant_min: int, quant_max: int, eps: float, dtype: int) -> Tuple[Tensor, Tensor]:
  largest = torch.amax(torch.abs(torch.flatten(input)), [0], True)
  scale = torch.clamp_min(torch.div(largest, torch.mul(torch.sub(quant_max, quant_min), 0.5)), eps)
  if torch.eq(dtype, 0):
    zero = 128
  else:
    zero = 0
  return (torch.to(scale, 7), torch.full([1], zero, dtype=4))
)"},
    {"quantized_decomposed::quantize_per_channel",
     R"((input: Tensor, scales: Tensor, zero_points: Tensor, axis: int, quant_min: int, quant_max: int,
    dtype: int) -> Tensor:
  sizes = $channel_sizes(input, axis)
  steps = torch.mul(torch.to(input, 6), torch.reciprocal(torch.reshape(scales, sizes)))
  return torch.to(torch.clamp(torch.add(torch.round(steps), torch.reshape(zero_points, sizes)), quant_min, quant_max),
    dtype)
)"},
    {"quantized_decomposed::dequantize_per_channel",
     R"((input: Tensor, scales: Tensor, zero_points: Optional[Tensor], axis: int, quant_min: int, quant_max: int,
    dtype: int, out_dtype: Optional[int]=None) -> Tensor:
  sizes = $channel_sizes(input, axis)
  return $dequantize(input, torch.reshape(scales, sizes), $reshaped(zero_points, sizes), out_dtype)
)"},
    {"quantized_decomposed::fake_quant_per_channel",
     R"((input: Tensor, scales: Tensor, zero_points: Tensor, axis: int, quant_min: int, quant_max: int) -> Tensor:
  return torch.fake_quantize_per_channel_affine(input, torch.to(scales, 6), torch.to(zero_points, 3), axis, quant_min,
    quant_max)
)"},
    {"plain::shift_and_round",
     R"((input: Tensor, scales: Tensor, zero_points: Tensor, quant_min: int, quant_max: int, dtype: int) -> Tensor:
  levels = torch.round(torch.add(torch.mul(input, torch.reciprocal(scales)), zero_points))
  return torch.to(torch.clamp(levels, quant_min, quant_max), dtype)
)"},
    {"quantized_decomposed::dequantize_per_token",
     R"((input: Tensor, scales: Tensor, zero_points: Tensor, quant_min: int, quant_max: int, dtype: int,
    output_dtype: int=6) -> Tensor:
  return $dequantize(input, scales, zero_points, output_dtype)
)"},
    {"quantized_decomposed::choose_qparams_per_token", R"((input: Tensor, dtype: int) -> Tuple[Tensor, Tensor]:
  largest = torch.amax(torch.abs(input), [-1], True)
  if torch.eq(ops.prim.dtype(largest), 5):
    largest = torch.to(largest, 6)
  scales = torch.div(torch.clamp_min(largest, 1e-05), 127)
  return (scales, torch.zeros_like(scales))
)"},
    {"quantized_decomposed::choose_qparams_per_token_asymmetric",
     R"((input: Tensor, dtype: int) -> Tuple[Tensor, Tensor]:
  least, most, = $extremes(input, [-1], True)
  scale = torch.clamp_min(torch.div(torch.sub(most, least), 255), 1.1920928955078125e-07)
  below = torch.div(least, scale)
  above = torch.div(most, scale)
  from_below = torch.gt(torch.add(torch.add(below, -128), torch.add(above, 127)), 0)
  zero = torch.where(from_below, torch.rsub(below, -128), torch.rsub(above, 127))
  return (torch.to(scale, 7), torch.to(torch.round(torch.clamp(zero, -128, 127)), 4))
)"},
    {"quantized_decomposed::quantize_per_channel_group",
     R"((input: Tensor, scales: Tensor, zero_points: Tensor, quant_min: int, quant_max: int, dtype: int,
    group_size: int) -> Tensor:
  groups = torch.reshape(input, [-1, ops.prim.min(group_size, torch.size(input, 1))])
  return torch.reshape_as($shift_and_round(groups, torch.reshape(scales, [-1, 1]), torch.reshape(zero_points, [-1, 1]),
    quant_min, quant_max, dtype), input)
)"},
    {"quantized_decomposed::dequantize_per_channel_group",
     R"((input: Tensor, scales: Tensor, zero_points: Optional[Tensor], quant_min: int, quant_max: int, dtype: int,
    group_size: int, output_dtype: int) -> Tensor:
  groups = torch.reshape(input, [-1, ops.prim.min(group_size, torch.size(input, 1))])
  return torch.reshape_as($dequantize(groups, torch.reshape(scales, [-1, 1]), $reshaped(zero_points, [-1, 1]),
    output_dtype), input)
)"},
    {"quantized_decomposed::convert_element_type", R"((input: Tensor, dtype: int) -> Tensor:
  return torch.to(input, dtype, False, True)
)"},
    {"torchao::quantize_affine",
     R"((input: Tensor, block_size: List[int], scale: Tensor, zero_point: Optional[Tensor], output_dtype: int,
    quant_min: Optional[number]=None, quant_max: Optional[number]=None) -> Tensor:
  counts, sizes, scale_sizes, within, = $block_sizes(input, block_size)
  low, high, = $range(output_dtype, quant_min, quant_max)
  levels = torch.round(torch.mul(torch.reshape(input, sizes), torch.reciprocal(torch.reshape(scale, scale_sizes))))
  if torch.__isnot__(zero_point, None):
    levels = torch.add(levels, torch.reshape(unchecked_cast(Tensor, zero_point), scale_sizes))
  return torch.reshape_as(torch.to(torch.clamp(levels, low, high), output_dtype), input)
)"},
    {"torchao::dequantize_affine",
     R"((input: Tensor, block_size: List[int], scale: Tensor, zero_point: Optional[Tensor], input_dtype: int,
    quant_min: Optional[number]=None, quant_max: Optional[number]=None, output_dtype: int=6) -> Tensor:
  counts, sizes, scale_sizes, within, = $block_sizes(input, block_size)
  return torch.reshape_as($dequantize(torch.reshape(input, sizes), torch.reshape(scale, scale_sizes),
    $reshaped(zero_point, scale_sizes), output_dtype), input)
)"},
    {"torchao::choose_qparams_affine",
     R"((input: Tensor, mapping_type: str, block_size: List[int], target_dtype: int, quant_min: Optional[number]=None,
    quant_max: Optional[number]=None, eps: Optional[float]=None, scale_dtype: Optional[int]=None,
    zero_point_dtype: Optional[int]=None, keepdim: bool=False) -> Tuple[Tensor, Tensor]:
  counts, sizes, scale_sizes, within, = $block_sizes(input, block_size)
  low, high, = $range(target_dtype, quant_min, quant_max)
  least, most, = $extremes(torch.reshape(input, sizes), within, keepdim)
  if torch.eq(ops.prim.dtype(input), 5):
    least_scale = 6.103515625e-05
  else:
    least_scale = 1.1754943508222875e-38
  if torch.__isnot__(eps, None):
    least_scale = unchecked_cast(float, eps)
  if torch.eq(mapping_type, "ASYMMETRIC"):
    scale = torch.clamp_min(torch.div(torch.sub(most, least), torch.sub(high, low)), least_scale)
    zero = torch.to(torch.clamp(torch.rsub(torch.round(torch.div(least, scale)), low), low, high), 3)
  else:
    if torch.eq(mapping_type, "SYMMETRIC"):
      scale = torch.div(torch.maximum(torch.neg(least), most), torch.mul(torch.sub(high, low), 0.5))
    else:
      below = torch.div(least, low)
      above = torch.div(most, high)
      scale = torch.where(torch.gt(below, above), below, above)
    scale = torch.clamp_min(scale, least_scale)
    zero = torch.full_like(scale, int(torch.mul(torch.add(torch.add(high, low), 1), 0.5)))
  if torch.__isnot__(scale_dtype, None):
    scale = torch.to(scale, unchecked_cast(int, scale_dtype))
  if torch.__isnot__(zero_point_dtype, None):
    zero = torch.to(zero, unchecked_cast(int, zero_point_dtype))
  if keepdim:
    scale = torch.reshape(scale, counts)
    zero = torch.reshape(zero, counts)
  return (scale, zero)
)"},
};

constexpr std::pair<std::string_view, std::string_view> kSynonyms[] = {
    {"quantized_decomposed::quantize_per_token", "plain::shift_and_round"},
    {"quantized_decomposed::_choose_qparams_per_token_asymmetric_impl",
     "quantized_decomposed::choose_qparams_per_token_asymmetric"},
};

}  // namespace

std::optional<std::string_view> plain_form(std::string_view operator_name) {
  for (const auto& [name, meant] : kSynonyms) {
    if (name == operator_name) operator_name = meant;
  }
  for (const auto& [name, source] : kPlainForms) {
    if (name == operator_name) return source;
  }
  return std::nullopt;
}

}  // namespace rush::scripting
