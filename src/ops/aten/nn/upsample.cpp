#include <algorithm>
#include <cmath>

#include "ops/aten/nn/filters.h"
#include "ops/aten/nn/images.h"
#include "ops/aten/nn/windows.h"
#include "ops/aten/tensor/memory_format.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

using Factor = std::optional<double>;
using Factors = std::optional<std::vector<double>>;

struct Method {
  std::string_view name;
  std::string_view mode;  ///< Its name in `interpolate`.
  int64_t rank;
  std::optional<Filter> filter;  ///< None copies the nearest input.
};

constexpr Method kMethods[] = {
    {"upsample_nearest1d", "nearest", 1},
    {"upsample_nearest2d", "nearest", 2},
    {"upsample_nearest3d", "nearest", 3},
    {"_upsample_nearest_exact1d", "nearest-exact", 1},
    {"_upsample_nearest_exact2d", "nearest-exact", 2},
    {"_upsample_nearest_exact3d", "nearest-exact", 3},
    {"upsample_linear1d", "linear", 1, Filter::Linear},
    {"upsample_bilinear2d", "bilinear", 2, Filter::Linear},
    {"upsample_trilinear3d", "trilinear", 3, Filter::Linear},
    {"upsample_bicubic2d", "bicubic", 2, Filter::Cubic},
    {"_upsample_bilinear2d_aa", "bilinear", 2, Filter::AntialiasedLinear},
    {"_upsample_bicubic2d_aa", "bicubic", 2, Filter::AntialiasedCubic},
    {"_upsample_lanczos2d_aa", "lanczos", 2, Filter::Lanczos},
};

/// PyTorch has a second nearest-neighbour kernel for these cases. It works in float32 whatever the dtype, and ignores
/// the factor of an axis that keeps or doubles its size.
bool takes_shortcuts(const Tensor& x, const Dims& sizes) {
  if (sizes.size() == 2 && sizes[0] + sizes[1] <= 128) return true;
  return sizes.size() > 1 && x.size(1) > 3 && lies_as(x.type(), channels_last_strides(x.sizes()));
}

Tensor copy_nearest(const Tensor& x, const Dims& sizes, const std::vector<Factor>& factors, bool centred) {
  const bool shortcuts = takes_shortcuts(x, sizes);
  Tensor y = x;
  for (int64_t d = x.dim() - 1; d >= 2; --d) {
    const int64_t size = sizes[d - 2];
    const bool plain = shortcuts && !centred && (size == x.size(d) || size == 2 * x.size(d));
    const Factor factor = plain ? Factor() : factors[d - 2];
    if (size == x.size(d) && factor.value_or(1) == 1) continue;
    y = call("rush::resample_nearest", y, d, size, factor, centred, !shortcuts && x.dtype() == DType::Float64);
  }
  return y;
}

Tensor apply_filter(const Tensor& x, const Dims& sizes, const std::vector<Factor>& factors, bool align_corners,
                    Filter filter) {
  const bool bytes = x.dtype() == DType::UInt8;
  if (!bytes) require_floating(x, "input");
  // Bytes are rounded after each axis, as in PyTorch, so the order of the axes shows in the result.
  Tensor y = bytes ? x : to(x, compute_dtype(x.dtype()));
  for (int64_t d = x.dim() - 1; d >= 2; --d) {
    const bool heeds_factor = filter == Filter::Cubic && !bytes && factors[d - 2].value_or(1) != 1;
    if (sizes[d - 2] == x.size(d) && !heeds_factor) continue;
    y = call("rush::resample", y, d, sizes[d - 2], factors[d - 2], align_corners, static_cast<int64_t>(filter));
  }
  return to(y, x.dtype());
}

void check_input(const Tensor& x, int64_t rank) {
  check(x.dim() == rank + 2 && !x.sizes().slice(2).contains(0),
        "the input {} must have a batch, channels and {} dimensions of positions", x.sizes(), rank);
}

Tensor upsample(const Method& method, const Tensor& x, const Dims& output_size, const std::vector<Factor>& factors,
                bool align_corners) {
  check_input(x, method.rank);
  const Dims sizes = per_dimension(output_size, method.rank, "output size", 1);
  const Tensor y = method.filter ? apply_filter(x, sizes, factors, align_corners, *method.filter)
                                 : copy_nearest(x, sizes, factors, method.mode == "nearest-exact");
  return y.identity() == x.identity() ? copy_as(x, image_like(x.type(), x.sizes())) : in_layout_of(x, y);
}

Dims scaled_sizes(const Tensor& x, const std::vector<double>& factors) {
  check(factors.size() == x.dim() - 2, "{} scale factors don't suit the input {}", factors.size(), x.sizes());
  Dims sizes;
  for (const double factor : factors) {
    const double size = factor * x.size(2 + sizes.size());
    check(size >= 1 && size <= INT32_MAX, "the input {} can't be scaled by {}", x.sizes(), factor);
    sizes.push_back(size);
  }
  return sizes;
}

Tensor upsample_by_either(const Method& method, const Tensor& x, const std::optional<Dims>& sizes,
                          const Factors& factors, bool align_corners) {
  check_input(x, method.rank);
  check(sizes.has_value() != factors.has_value(), "either a size or a scale factor must be given, and not both");
  if (sizes) return upsample(method, x, *sizes, std::vector<Factor>(method.rank), align_corners);
  return upsample(method, x, scaled_sizes(x, *factors), {factors->begin(), factors->end()}, align_corners);
}

/// What scripts called before `torch.nn.functional.interpolate` could itself be scripted.
Tensor interpolate(const Tensor& x, const Value& size, const Value& factor, const std::string& mode,
                   std::optional<bool> align_corners, std::optional<bool> recompute_factor, bool antialias) {
  const int64_t rank = x.dim() - 2;
  check(rank >= 1 && rank <= 3, "the input {} must have 3, 4 or 5 dimensions", x.sizes());
  check(size.is_none() != factor.is_none(), "either a size or a scale factor must be given, and not both");
  auto sizes = size.is_int() ? Dims::filled(rank, size.to_int()) : unbox<std::optional<Dims>>(size);
  auto factors = factor.is_number() ? std::vector(rank, factor.to_float()) : unbox<Factors>(factor);
  if (factors && (recompute_factor.value_or(true) || mode == "area")) {
    sizes = scaled_sizes(x, *factors);
    factors.reset();
  }
  if (mode == "area") return call(fmt::format("aten::adaptive_avg_pool{}d", rank), x, *sizes);
  const Method* method = std::ranges::find_if(kMethods, [&](const Method& m) {
    return m.mode == mode && m.rank == rank && (m.filter > Filter::Cubic) == antialias;
  });
  check(method != std::end(kMethods), "the mode '{}' with antialias={} doesn't suit the input {}", mode, antialias,
        x.sizes());
  return upsample_by_either(*method, x, sizes, factors, align_corners.value_or(false));
}

void define_method(Definitions& ops, const Method& method) {
  constexpr std::string_view kFactors[] = {"float? scales=None", "float? scales_h=None, float? scales_w=None",
                                           "float? scales_d=None, float? scales_h=None, float? scales_w=None"};
  const std::string_view alignment = method.filter ? "bool align_corners, " : "";
  ops.untyped(Operator::Kind::Composite,
              fmt::format("aten::{}(Tensor self, SymInt[{}] output_size, {}{}) -> Tensor", method.name, method.rank,
                          alignment, kFactors[method.rank - 1]),
              [method](Args args) {
                std::vector<Factor> factors;
                for (const Value& factor : args.last(method.rank)) factors.push_back(unbox<Factor>(factor));
                return upsample(method, args[0].tensor(), unbox<Dims>(args[1]), factors,
                                method.filter && args[2].to_bool());
              });
  ops.untyped(Operator::Kind::Composite,
              fmt::format("aten::{}.vec(Tensor input, SymInt[]? output_size, {}float[]? scale_factors) -> Tensor",
                          method.name, alignment),
              [method](Args args) {
                return upsample_by_either(method, args[0].tensor(), unbox<std::optional<Dims>>(args[1]),
                                          unbox<Factors>(args.back()), method.filter && args[2].to_bool());
              });
}

}  // namespace

void define_upsample(Definitions& ops) {
  for (const Method& method : kMethods) define_method(ops, method);
  const std::string_view sizing =
      "Tensor input, int|int[]|NoneType size=None, Scalar|float[]|int[]|NoneType scale_factor=None";
  ops.composite(fmt::format("aten::__interpolate({}, str mode=\"nearest\", bool? align_corners=None, "
                            "bool? recompute_scale_factor=None, bool antialias=False) -> Tensor",
                            sizing),
                interpolate);
  ops.alias("aten::__upsample", "aten::__interpolate");
  ops.composite(fmt::format("aten::__upsample_nearest({}) -> Tensor", sizing),
                [](const Tensor& x, const Value& size, const Value& factor) {
                  return interpolate(x, size, factor, "nearest", {}, {}, false);
                });
  ops.composite(fmt::format("aten::__upsample_bilinear({}) -> Tensor", sizing),
                [](const Tensor& x, const Value& size, const Value& factor) {
                  return interpolate(x, size, factor, "bilinear", true, {}, false);
                });
}

}  // namespace rush::ops
