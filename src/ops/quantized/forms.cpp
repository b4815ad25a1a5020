#include "ops/quantized/forms.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "base/fork.h"
#include "core/storage.h"
#include "ops/aten/nn/pool_axis.h"
#include "ops/dispatch/define.h"
#include "ops/quantized/grids.h"

namespace rush::ops {
namespace {

bool is_quantized_tensor(const Value& value) { return value.is_tensor() && is_quantized(value.tensor().dtype()); }

/// A list is judged by its first item.
bool holds_quantized(const Value& value) {
  return is_quantized_tensor(value.is_list() && !value.items().empty() ? value.items()[0] : value);
}

Value dispatch_on(const Operator& op, Args args, const Tensor& self) {
  std::vector<Value> changed(args.begin(), args.end());
  changed[0] = self;
  return dispatch(op, changed);
}

/// For an operator that only moves or compares elements. Of several results, the first holds the elements.
Value on_integers(const Operator& op, Args args) {
  const Tensor& x = args[0].tensor();
  Encoding::of(x);
  const Value result = dispatch_on(op, args, integers_of(x));
  if (result.is_tensor()) return quantized_view(result.tensor(), x.type().quantization);
  return Tuple({quantized_view(result[0].tensor(), x.type().quantization), result[1]}, result.tuple().names());
}

/// The same, for one whose last argument is a number to fill in.
Value on_integers_with_value(const Operator& op, Args args) {
  std::vector<Value> changed(args.begin(), args.end());
  const Tensor value = Encoding::of(args[0].tensor()).quantize(dequantize(as_tensor(args.back(), DType::Float32)));
  changed.back() = call<Value>("aten::item", integers_of(value));
  return on_integers(op, changed);
}

/// For one whose result isn't quantized.
Value on_reals(const Operator& op, Args args) {
  std::vector<Value> changed(args.begin(), args.end());
  for (Value& arg : changed) {
    if (is_quantized_tensor(arg)) arg = dequantize(arg.tensor());
  }
  return dispatch(op, changed);
}

Value on_reals_and_back(const Operator& op, Args args) {
  return Encoding::of(args[0].tensor()).quantize(on_reals(op, args).tensor());
}

Value by_table_into(const Encoding& result, const Operator& op, Args args) {
  check<UnsupportedError>(std::ranges::none_of(args.subspan(1), &Value::is_tensor),
                          "beside a quantized tensor, it takes only numbers");
  return map_values(args[0].tensor(), result,
                    [&](const Tensor& reals) { return dispatch_on(op, args, reals).tensor(); });
}

Value by_table(const Operator& op, Args args) { return by_table_into(Encoding::of(args[0].tensor()), op, args); }

/// For a function whose values lie between `Least` and 1. The result's integers cover just that.
template <int Least>
Value by_table_of_bounded(const Operator& op, Args args) {
  const DType dtype = args[0].tensor().dtype();
  const auto [least, most] = range_of(dtype);
  const double scale = (1.0 - Least) / (most - least + 1);
  return by_table_into({dtype, scale, dtype == DType::QInt32 ? 0 : least - std::llround(Least / scale)}, op, args);
}

Tensor pool_quantized(const Tensor& x, const Value& rows, const Value& columns, bool max) {
  const Encoding encoding = Encoding::of(x);
  if (x.dtype() == DType::QInt32) return encoding.quantize(call("rush::pool", dequantize(x), rows, columns, max));
  return encoding.from_unsigned_bytes(
      call("rush::int8_pool", unsigned_bytes(x), rows, columns, max, box(encoding.grid())));
}

Value pool_form(const Operator&, Args args) {
  return pool_quantized(args[0].tensor(), args[1], args[2], args[3].to_bool());
}

Value adaptive_pool_form(const Operator&, Args args) {
  const Tensor& x = args[0].tensor();
  const std::vector<PoolAxis> axes = adaptive_axes(x, 2, unbox<Dims>(args[1]));
  const Tensor y = pool_quantized(x.dim() == 3 ? unsqueeze(x, 0) : x, axes[0].flatten(), axes[1].flatten(), false);
  return x.dim() == 3 ? contiguous(squeeze(y, 0)) : y;
}

Value cat_form(const Operator&, Args args) { return call("quantized::cat", args[0], args[1], Value(), Value()); }

/// What `clone`, `contiguous` and `to` end in.
Value copy_form(const Operator& op, Args args) {
  const Tensor& x = args[0].tensor();
  const auto dtype = unbox<DType>(args[1]);
  check<UnsupportedError>(dtype == x.dtype(), "a {} tensor can't be cast to {}. Use dequantize or int_repr", x.dtype(),
                          dtype);
  std::vector<Value> changed(args.begin(), args.end());
  changed[1] = stored_dtype(dtype);
  return quantized_view(dispatch_on(op, changed, integers_of(x)).tensor(), x.type().quantization);
}

/// As in PyTorch, a float source is quantized, and a quantized one brings its scale and zero point along.
Value assignment_form(const Operator&, Args args) {
  const Tensor& target = args[0].tensor();
  Tensor source = as_tensor(args[1], DType::Float32);
  if (!is_quantized(source.dtype()))
    source = quantize(expand(source, target.sizes()), target.dtype(), target.type().quantization);
  check(source.dtype() == target.dtype(), "a {} tensor can't be copied into a {} one", source.dtype(), target.dtype());
  copy_(integers_of(target), integers_of(source));
  if (quantization_of(source) != quantization_of(target)) {
    call("rush::rebind", target, quantized_view(integers_of(target), source.type().quantization));
  }
  return target;
}

/// A view of a tensor with a scale for each channel. The same view of the channels' numbers shows where they went.
Value view_form(const Operator& op, Args args) {
  const Tensor& x = args[0].tensor();
  const Quantization& all = quantization_of(x);
  if (!all.axis) return on_integers(op, args);
  const Tensor numbers(Storage::symbolic(x.size(*all.axis)),
                       {DType::UInt8, x.sizes(), Dims::filled(x.dim(), 0).with(*all.axis, 1)});
  const Tensor seen = dispatch_on(op, args, numbers).tensor();
  const Tensor integers = dispatch_on(op, args, integers_of(x)).tensor();
  int64_t axis = -1;
  for (int64_t d = 0; d < seen.dim(); ++d) {
    if (seen.stride(d) != 0 && (axis < 0 || seen.size(d) != 1)) axis = d;
  }
  const bool kept = axis >= 0 && (seen.size(axis) != 1 || seen.dim() >= x.dim());
  const auto chosen = [&](const Tensor& values) {
    return values.view_at({kept ? seen.size(axis) : 1}, {kept ? seen.stride(axis) : 1}, seen.offset());
  };
  const Tensor scales = chosen(scales_of(all));
  const Tensor zero_points = chosen(zero_points_of(all));
  if (kept) return quantized_view(integers, per_channel(scales, zero_points, axis));
  check<UnsupportedError>(scheme_of(all) == QScheme::PerChannel,
                          "one channel with a float zero point can't stand alone");
  return quantized_view(integers, per_tensor(scales.item<double>(), zero_points.item<int64_t>()));
}

std::unordered_map<std::string_view, QuantizedForm> list_forms() {
  std::unordered_map<std::string_view, QuantizedForm> forms;
  const auto add = [&](QuantizedForm form, std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) forms.emplace(name, form);
  };
  add(on_integers, {"aten::max_pool3d",
                    "rush::resample_nearest",
                    "aten::flip",
                    "rush::roll",
                    "aten::repeat",
                    "aten::index",
                    "aten::index_select",
                    "aten::gather",
                    "aten::channel_shuffle",
                    "aten::pixel_shuffle",
                    "aten::pixel_unshuffle",
                    "aten::reflection_pad1d",
                    "aten::reflection_pad2d",
                    "aten::reflection_pad3d",
                    "aten::replication_pad1d",
                    "aten::replication_pad2d",
                    "aten::replication_pad3d",
                    "aten::_pad_circular",
                    "aten::max",
                    "aten::min",
                    "aten::sort",
                    "aten::topk"});
  add(on_integers_with_value, {"aten::constant_pad_nd", "aten::masked_fill"});
  add(on_reals, {"aten::eq", "aten::ne", "aten::lt", "aten::le", "aten::gt", "aten::ge", "aten::item", "aten::argmax",
                 "aten::argmin"});
  add(on_reals_and_back, {"aten::mean", "aten::std", "aten::avg_pool3d", "aten::adaptive_avg_pool1d",
                          "aten::adaptive_avg_pool3d", "aten::_adaptive_avg_pool3d", "aten::upsample_bilinear2d",
                          "aten::__interpolate", "aten::__upsample", "aten::__upsample_bilinear"});
  add(by_table, {"aten::relu", "aten::relu6", "aten::hardtanh", "aten::clamp", "aten::clip", "aten::clamp_min",
                 "aten::clamp_max", "aten::leaky_relu", "aten::threshold", "aten::gelu"});
  add(by_table_of_bounded<0>, {"aten::sigmoid", "aten::hardsigmoid"});
  add(by_table_of_bounded<-1>, {"aten::tanh"});
  add(pool_form, {"rush::pool"});
  add(adaptive_pool_form, {"aten::adaptive_avg_pool2d", "aten::_adaptive_avg_pool2d"});
  add(cat_form, {"aten::cat", "aten::concat", "aten::concatenate"});
  add(copy_form, {"rush::copy"});
  add(assignment_form, {"aten::copy_", "aten::fill_"});
  add(view_form, {"aten::select", "aten::slice", "aten::narrow", "aten::squeeze", "aten::unsqueeze", "aten::transpose",
                  "aten::t", "aten::permute"});
  return forms;
}

}  // namespace

QuantizedForm quantized_form(const Operator& op, Args args) {
  const auto quantized = std::ranges::find_if(args, holds_quantized);
  if (quantized == args.end()) return nullptr;
  const auto& forms = made_once([] { return list_forms(); });
  const auto found = forms.find(op.name());
  // Lists have operators of the same names as tensors, such as `eq` and `slice`.
  const bool leads =
      found != forms.end() && quantized == args.begin() && args[0].is_list() == (found->second == cat_form);
  if (leads) return found->second;
  check<UnsupportedError>(!op.is_primitive(), "it doesn't take {}. Dequantize that first",
                          describe(quantized->is_list() ? quantized->items()[0] : *quantized));
  return nullptr;
}

}  // namespace rush::ops
