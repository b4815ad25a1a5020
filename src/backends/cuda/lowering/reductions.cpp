// Reductions, scans, and the operators that normalise rows.
#include <cmath>

#include "backends/cuda/lowering/folds.h"
#include "core/format.h"
#include "core/layout.h"
#include "ops/aten/math/reduction.h"
#include "ops/dispatch/arguments.h"
#include "ops/dispatch/promotion.h"

namespace rush::cuda {
namespace {

using ops::compute_dtype;

Dims reduced_dims(const Tensor& x, const Dims& requested) { return ops::Reduction(x, requested, true).dims; }

Dims reduced_dims(const Instruction& call) {
  return reduced_dims(call["self"].tensor(), ops::unbox<Dims>(call["dims"]));
}

/// A reduction's result with a dimension of 1 for each that was reduced.
Tensor with_kept_dims(const Tensor& y, const Tensor& x, const Dims& dims) {
  if (y.dim() == x.dim()) return y;
  Dims sizes = y.sizes();
  Dims strides = y.strides();
  for (const int64_t d : dims) {
    sizes.insert(d, 1);
    strides.insert(d, 0);
  }
  return viewed(y, sizes, strides);
}

void fold_self(Program& program, const Instruction& call, Fold fold) {
  const Tensor& x = call["self"].tensor();
  fold.sizes = x.sizes();
  fold.dims = reduced_dims(call);
  fold.arrays = {{"x", x}};
  fold.computed = compute_dtype(call.results[0].dtype());
  lower_fold(program, fold, with_kept_dims(call.results[0], x, fold.dims));
}

void lower_sum(Program& program, const Instruction& call) {
  const int64_t divisor = call["average"].to_bool() ? call["self"].tensor().numel() / call.results[0].numel() : 1;
  const auto divide = [&](Kernel& kernel) { kernel.integer("terms", divisor).code("  value /= terms;"); };
  fold_self(program, call, {.term = "convert<T>(x[at])", .finish = divide});
}

void lower_product_of_elements(Program& program, const Instruction& call) {
  fold_self(program, call, {.term = "convert<T>(x[at])", .combine = "a * b", .neutral = "1"});
}

void lower_count(Program& program, const Instruction& call) {
  fold_self(program, call, {.term = "convert<bool>(x[at])"});
}

void lower_norm(Program& program, const Instruction& call) {
  const double p = call["p"].to_float();
  const auto declare = [&](Kernel& kernel) { kernel.number("p", p, compute_dtype(call.results[0].dtype())); };
  Fold fold{.term = "fabs(T(x[at]))"};
  if (p == 0) {
    fold.term = "T(x[at]) != 0";
  } else if (p == 2) {
    fold.term = "T(x[at]) * T(x[at])";
    fold.finish = [](Kernel& kernel) { kernel.code("  value = sqrt(value);"); };
  } else if (std::isinf(p)) {
    fold.combine = p > 0 ? "larger(a, b)" : "smaller(a, b)";
    fold.neutral = p > 0 ? "0" : "infinity()";
  } else if (p != 1) {
    fold.term = "pow(fabs(T(x[at])), p)";
    fold.declare = declare;
    fold.finish = [&](Kernel& kernel) {
      kernel.number("root", 1 / p, compute_dtype(call.results[0].dtype())).code("  value = pow(value, root);");
    };
  }
  fold_self(program, call, fold);
}

void lower_channel_sums(Program& program, const Instruction& call) {
  const Tensor& a = call["a"].tensor();
  const auto per_channel = [&](const Tensor& x) { return along(x, 1, a.dim()); };
  Fold fold{.sizes = a.sizes(),
            .dims = Dims{0} + Dims::range(a.dim()).slice(2),
            .arrays = {{"a", a}, {"a_centre", per_channel(tensor_in(call["a_centre"]))}},
            .computed = DType::Float32,
            .term = "T(a[at]) - (has_a_centre ? T(*a_centre) : 0)"};
  lower_fold(program, fold, per_channel(call.results[0]));
  fold.arrays.insert(fold.arrays.end(),
                     {{"b", call["b"].tensor()}, {"b_centre", per_channel(tensor_in(call["b_centre"]))}});
  fold.term = "(T(a[at]) - (has_a_centre ? T(*a_centre) : 0)) * (T(b[at]) - (has_b_centre ? T(*b_centre) : 0))";
  lower_fold(program, fold, per_channel(call.results[1]));
}

void lower_batch_norm_gradient(Program& program, const Instruction& call) {
  const Tensor& y = call.results[0];
  Kernel kernel("batch_norm_gradient", y.sizes());
  kernel.array("y", y).array("x", call["input"].tensor()).array("g", call["output"].tensor());
  for (const char* name : {"mean", "slope", "offset", "scale"})
    kernel.array(name, along(call[name].tensor(), 1, y.dim()));
  program.launch(kernel.code("  *y = (float(*g) - *offset - (float(*x) - *mean) * *slope) * *scale;"));
}

/// A team for each row of `x` along `dims`.
Kernel over_rows(std::string_view name, const Tensor& x, const Dims& dims) {
  Kernel kernel(name, x.sizes());
  kernel.reducing(dims).array("x", x).type("T", compute_dtype(x.dtype()));
  return kernel;
}

constexpr std::string_view kMoments = R"(
  T mean = 0, squares = 0;
  each([&](auto at) { mean += T(x[at]); });
  mean = team.sum(mean) / length;
  each([&](auto at) { squares += (T(x[at]) - mean) * (T(x[at]) - mean); });
  squares = team.sum(squares);)";

void lower_moments(Program& program, const Instruction& call) {
  const Tensor& x = call["self"].tensor();
  const Dims dims = reduced_dims(call);
  const int64_t length = x.numel() / call.results[0].numel();
  const double freedom = std::max(length - call["correction"].to_float(), 0.0);
  Kernel kernel = over_rows("moments", x, dims);
  kernel.array("spreads", with_kept_dims(call.results[0], x, dims))
      .array("means", with_kept_dims(call.results[1], x, dims))
      .number("freedom", freedom, compute_dtype(x.dtype()))
      .integer("takes_root", call["root"].to_bool() ? 1 : 0);
  program.launch(kernel.code(kMoments).code(R"(
  if (!is_live || team.member != 0) return;
  *spreads = takes_root ? sqrt(squares / freedom) : squares / freedom;
  *means = mean;)"));
}

void lower_layer_norm(Program& program, const Instruction& call) {
  const Tensor& x = call["input"].tensor();
  Kernel kernel =
      over_rows("layer_norm", x, Dims::range(x.dim()).slice(x.dim() - call["normalized_shape"].items().size()));
  kernel.array("y", call.results[0])
      .array("weight", tensor_in(call["weight"]))
      .array("bias", tensor_in(call["bias"]))
      .number("epsilon", call["eps"], compute_dtype(x.dtype()));
  program.launch(kernel.code(kMoments).code(fmt::format(R"(
  const T scale = 1 / sqrt(squares / length + epsilon);
  if (is_live) each([&](auto at) {{ y[at] = (T(x[at]) - mean) * scale{}{}; }});)",
                                                        call["weight"].is_none() ? "" : " * T(weight[at])",
                                                        call["bias"].is_none() ? "" : " + T(bias[at])")));
}

constexpr std::string_view kPeak = R"(
  T peak = lowest<T>(), total = 0;
  each([&](auto at) { peak = larger(peak, T(x[at])); });
  peak = team.maximum(peak);)";
constexpr std::string_view kTotal = R"(
  each([&](auto at) { total += exp(T(x[at]) - peak); });
  total = team.sum(total);
  if (!is_live) return;)";

void lower_softmax(Program& program, const Instruction& call) {
  const Tensor& x = call["self"].tensor();
  Kernel kernel = over_rows("softmax", x, reduced_dims(x, {call["dim"].to_int()}));
  kernel.array("y", call.results[0]).code(kPeak).code(kTotal);
  program.launch(kernel.code(call.is("aten::_softmax")
                                 ? "  each([&](auto at) { y[at] = exp(T(x[at]) - peak) / total; });"
                                 : "  each([&](auto at) { y[at] = T(x[at]) - peak - log(total); });"));
}

void lower_logsumexp(Program& program, const Instruction& call) {
  const Tensor& x = call["self"].tensor();
  const Dims dims = reduced_dims(call);
  Kernel kernel = over_rows("logsumexp", x, dims);
  kernel.array("y", with_kept_dims(call.results[0], x, dims));
  kernel.code(kPeak).code("  if (fabs(peak) == infinity()) peak = 0;").code(kTotal);
  program.launch(kernel.code("  if (team.member == 0) *y = peak + log(total);"));
}

void lower_extremes(Program& program, const Instruction& call) {
  const Tensor& x = call["self"].tensor();
  const Dims dims = reduced_dims(call);
  Dims row_major = Dims::filled(x.dim(), 0);
  for (int64_t i = dims.size() - 1, stride = 1; i >= 0; stride *= x.size(dims[i--])) row_major[dims[i]] = stride;
  Kernel kernel = over_rows("extremes", x, dims);
  kernel.array("values", with_kept_dims(call.results[0], x, dims))
      .array("positions", call.results.size() > 1 ? with_kept_dims(call.results[1], x, dims) : Tensor())
      .offset("position", row_major)
      .type("X", x.dtype())
      .integer("largest", call["largest"].to_bool() ? 1 : 0);
  program.launch(kernel.code(R"(
  struct Found { T value; int position; };
  // A NaN beats any number, and of equals the first wins.
  const auto better = [&](Found a, Found b) {
    const bool a_is_nan = a.value != a.value, b_is_nan = b.value != b.value;
    if (a.value == b.value || (a_is_nan && b_is_nan)) return a.position < b.position ? a : b;
    return a_is_nan || (largest ? a.value > b.value : a.value < b.value) ? a : b;
  };
  Found best = {largest ? lowest<T>() : highest<T>(), length};
  each([&](auto at) { best = better(best, {T(x[at]), at.of[position]}); });
  best = team.reduce(best, better);
  if (!is_live || team.member != 0) return;
  *values = convert<X>(best.value);
  if (has_positions) *positions = best.position;)"));
}

/// Each member totals a stretch of the row, learns the total of the stretches before its own, and goes over it again.
void lower_scan(Program& program, const Instruction& call) {
  const Tensor& x = call["self"].tensor();
  const Tensor& y = call.results[0];
  const int64_t dim = wrap_dim(call["dim"].to_int(), x.dim());
  const bool is_sum = call.is("rush::cumsum");
  const auto first = [&](const Tensor& t) { return x.dim() == 0 ? t : viewed(t, t.sizes().with(dim, 1), t.strides()); };
  const auto step = [&](const Tensor& t) { return x.dim() == 0 ? 0 : t.stride(dim); };
  const int64_t length = x.numel() / first(x).numel();
  Kernel kernel("scan", first(x).sizes());
  kernel.in_teams(static_cast<int64_t>(std::sqrt(length)), /*are_adjacent=*/false)
      .array("x", first(x))
      .array("y", first(y))
      .integer("length", length)
      .integer("x_step", step(x))
      .integer("y_step", step(y))
      .type("T", is_floating(y.dtype()) ? DType::Float64 : DType::Int64)
      .type("Y", y.dtype())
      .constant("kIsSum", is_sum ? 1 : 0);
  program.launch(kernel.code(R"(
  __shared__ T totals[256];
  const auto combine = [](T a, T b) { return kIsSum ? a + b : a * b; };
  const int64 share = (length - 1) / team.size + 1;
  const int64 begin = share * team.member, end = smaller<int64>(begin + share, length);
  T total = !kIsSum;
  for (int64 i = begin; i < end; ++i) total = combine(total, convert<T>(x[i * x_step]));
  totals[threadIdx.x] = total;
  __syncthreads();
  total = !kIsSum;
  for (int other = 0; other < team.member; ++other) total = combine(total, totals[threadIdx.x + (other - team.member) * team.step]);
  for (int64 i = begin; i < end && is_live; ++i) y[i * y_step] = convert<Y>(total = combine(total, convert<T>(x[i * x_step])));)"));
}

constexpr Lowering kReductions[] = {
    {"sum", lower_sum},
    {"prod", lower_product_of_elements},
    {"count", lower_count},
    {"norm", lower_norm},
    {"channel_sums", lower_channel_sums},
    {"batch_norm_gradient", lower_batch_norm_gradient},
    {"moments", lower_moments},
    {"layer_norm", lower_layer_norm},
    {"_softmax _log_softmax", lower_softmax},
    {"logsumexp", lower_logsumexp},
    {"extremes extreme_values", lower_extremes},
    {"cumsum cumprod", lower_scan},
};

}  // namespace

std::span<const Lowering> reduction_lowerings() { return kReductions; }

}  // namespace rush::cuda
