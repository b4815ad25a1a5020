#include <cmath>
#include <numbers>

#include "ops/aten/random/generator.h"
#include "ops/aten/tensor/memory_format.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

using Format = std::optional<int64_t>;
using Sampler = Tensor (*)(const Dims&, DType);

/// The parts of a complex number are drawn separately.
Tensor sample(std::string_view kernel, const Dims& sizes, DType dtype) {
  check(is_floating(dtype) || is_complex(dtype), "the dtype must be floating-point or complex, but is {}", dtype);
  if (is_floating(dtype)) return call(kernel, sizes, dtype);
  return call("aten::view_as_complex", call(kernel, sizes + Dims{2}, real_dtype(dtype)));
}

Tensor rand(const Dims& sizes, DType dtype) { return sample("rush::uniform", sizes, dtype); }

Tensor randn(const Dims& sizes, DType dtype) {
  const Tensor x = sample("rush::normal", sizes, dtype);
  return is_complex(dtype) ? x / std::numbers::sqrt2 : x;
}

/// With no `high`, up to the greatest integer that the dtype holds exactly.
Tensor randint(int64_t low, std::optional<int64_t> high, const Dims& sizes, DType dtype) {
  const int64_t most = (uint64_t{1} << digits_of(real_dtype(dtype))) - (is_floating(dtype) ? 0 : 1);
  const int64_t least = dtype == DType::Bool || dtype == DType::UInt8 ? 0 : -most - 1;
  check(high ? low < *high : low <= most, "there is no integer from {} up to {}", low, high.value_or(most));
  const int64_t greatest = high ? *high - 1 : most;
  check(is_floating(dtype) || (low >= least && greatest <= most), "{} doesn't hold the integers from {} to {}", dtype,
        low, greatest);
  return call("rush::integers", sizes, dtype, low, greatest);
}

Tensor laid_out_like(const Tensor& x, const Tensor& values, Format format = {}) {
  const TensorType type{values.dtype(), x.sizes(), strides_in(format, x.type())};
  return type == values.type() ? values : copy_as(values, type);
}

Tensor uniform(const Tensor& x, double from, double to, DefaultGenerator generator) {
  check(from <= to, "there is no number from {} up to {}", from, to);
  if (is_complex(x.dtype()))
    return call("aten::view_as_complex", uniform(call("aten::view_as_real", x), from, to, generator));
  const Tensor values = rand(x.sizes(), x.dtype()) * (to - from) + from;
  return where(lt(values, to), values, from);  // Rounding may reach the bound that is left out.
}

Tensor normal(const Value& mean, const Value& deviation, const Dims& sizes, DType dtype) {
  if (deviation.is_number())
    check(deviation.to_float() >= 0, "std must not be negative, but is {}", deviation.to_float());
  return to(randn(sizes, dtype) * deviation + mean, dtype);
}

Tensor normal_of_tensors(const Value& mean, const Value& deviation, DefaultGenerator) {
  const DType dtype = (mean.is_tensor() ? mean : deviation).tensor().dtype();
  return normal(mean, deviation, broadcast_sizes(as_tensor(mean, dtype).sizes(), as_tensor(deviation, dtype).sizes()),
                dtype);
}

Tensor bernoulli(const Tensor& x, const Value& p, DefaultGenerator) {
  if (p.is_tensor()) return call("rush::bernoulli", expand(p.tensor(), x.sizes()), x.dtype());
  check(p.to_float() >= 0 && p.to_float() <= 1, "p must be between 0 and 1, but is {}", p.to_float());
  return to(lt(rand(x.sizes(), DType::Float64), p), x.dtype());
}

/// Float64 keeps the tail long, and all but rules out a zero, whose logarithm Gumbel sampling would take.
Tensor exponential(const Dims& sizes, double rate) { return call("aten::log1p", -rand(sizes, DType::Float64)) / -rate; }

void define_factory(Definitions& ops, std::string_view name, Sampler sampler) {
  ops.composite(fmt::format("aten::{}(SymInt[] size, *, Generator? generator=None, TensorOptions) -> Tensor", name),
                [sampler](const Dims& sizes, DefaultGenerator, TensorOptions options) {
                  return sampler(sizes, options.dtype.value_or(default_dtype()));
                });
  ops.composite(fmt::format("aten::{}_like(Tensor self, *, Generator? generator=None, TensorOptions, "
                            "MemoryFormat? memory_format=None) -> Tensor",
                            name),
                [sampler](const Tensor& x, DefaultGenerator, TensorOptions options, Format format) {
                  return laid_out_like(x, sampler(x.sizes(), options.dtype.value_or(x.dtype())), format);
                });
}

void define_integers(Definitions& ops) {
  ops.composite("aten::randint(SymInt high, SymInt[] size, *, Generator? generator=None, TensorOptions) -> Tensor",
                [](int64_t high, const Dims& sizes, DefaultGenerator, TensorOptions options) {
                  return randint(0, high, sizes, options.dtype.value_or(DType::Int64));
                });
  ops.composite(
      "aten::randint(SymInt low, SymInt high, SymInt[] size, *, Generator? generator=None, TensorOptions) -> Tensor",
      [](int64_t low, int64_t high, const Dims& sizes, DefaultGenerator, TensorOptions options) {
        return randint(low, high, sizes, options.dtype.value_or(DType::Int64));
      });
  ops.composite(
      "aten::randint_like(Tensor self, Tensor|SymInt high, *, Generator? generator=None, TensorOptions, "
      "MemoryFormat? memory_format=None) -> Tensor",
      [](const Tensor& x, const Value& high, DefaultGenerator, TensorOptions options, Format format) {
        return call("aten::randint_like", x, 0, call<Value>("aten::Int", high), kw("dtype", options.dtype),
                    kw("memory_format", format));
      });
  ops.composite(
      "aten::randint_like(Tensor self, SymInt low, SymInt high, *, Generator? generator=None, TensorOptions, "
      "MemoryFormat? memory_format=None) -> Tensor",
      [](const Tensor& x, int64_t low, int64_t high, DefaultGenerator, TensorOptions options, Format format) {
        return laid_out_like(x, randint(low, high, x.sizes(), options.dtype.value_or(x.dtype())), format);
      });
  ops.composite("aten::random(Tensor self, int? to=None, *, Generator? generator=None) -> Tensor",
                [](const Tensor& x, std::optional<int64_t> high, DefaultGenerator) {
                  return randint(0, high, x.sizes(), x.dtype());
                });
  ops.composite("aten::random(Tensor self, int from, int? to, *, Generator? generator=None) -> Tensor",
                [](const Tensor& x, int64_t low, std::optional<int64_t> high, DefaultGenerator) {
                  return randint(low, high, x.sizes(), x.dtype());
                });
}

void define_normals(Definitions& ops) {
  const auto normal_like = [](const Tensor& x, double mean, double deviation, DefaultGenerator) {
    return normal(mean, deviation, x.sizes(), x.dtype());
  };
  ops.composite("aten::normal(Tensor mean, Tensor|Scalar std=1, *, Generator? generator=None) -> Tensor",
                normal_of_tensors);
  ops.composite("aten::normal(Scalar mean, Tensor std, *, Generator? generator=None) -> Tensor", normal_of_tensors);
  ops.composite(
      "aten::normal(float mean, float std, SymInt[] size, *, Generator? generator=None, TensorOptions) -> Tensor",
      [](const Value& mean, const Value& deviation, const Dims& sizes, DefaultGenerator, TensorOptions options) {
        return normal(mean, deviation, sizes, options.dtype.value_or(default_dtype()));
      });
  ops.composite(
      "aten::normal_functional(Tensor self, float mean=0, float std=1, *, Generator? generator=None) -> Tensor",
      normal_like);
  // Unlike in `normal`, the first argument isn't the mean.
  ops.composite("aten::normal_(Tensor(a!) self, float mean=0, float std=1, *, Generator? generator=None) -> Tensor(a!)",
                [](const Tensor& x, double mean, double deviation, DefaultGenerator) {
                  return call("aten::copy_", x, normal(mean, deviation, x.sizes(), x.dtype()));
                });
  ops.composite("aten::log_normal(Tensor self, float mean=1, float std=2, *, Generator? generator=None) -> Tensor",
                [](const Tensor& x, double mean, double deviation, DefaultGenerator) {
                  return exp(normal(mean, deviation, x.sizes(), x.dtype()));
                });
}

}  // namespace

void define_distributions(Definitions& ops) {
  define_factory(ops, "rand", rand);
  define_factory(ops, "randn", randn);
  define_integers(ops);
  define_normals(ops);
  ops.composite("aten::uniform(Tensor self, float from=0, float to=1, *, Generator? generator=None) -> Tensor",
                uniform);

  ops.composite("aten::bernoulli(Tensor self, *, Generator? generator=None) -> Tensor",
                [](const Tensor& p, DefaultGenerator generator) { return bernoulli(p, p, generator); });
  ops.composite("aten::bernoulli(Tensor self, Tensor|Scalar p, *, Generator? generator=None) -> Tensor", bernoulli);
  ops.composite("aten::bernoulli_(Tensor(a!) self, Tensor|Scalar p=0.5, *, Generator? generator=None) -> Tensor(a!)",
                [](const Tensor& x, const Value& p, DefaultGenerator generator) {
                  return call("aten::copy_", x, bernoulli(x, p, generator));
                });

  ops.composite("aten::exponential(Tensor self, float lambd=1, *, Generator? generator=None) -> Tensor",
                [](const Tensor& x, double rate, DefaultGenerator) {
                  require_floating(x, "input");
                  check(rate > 0, "lambd must be positive, but is {}", rate);
                  return to(exponential(x.sizes(), rate), x.dtype());
                });
  ops.composite("aten::geometric(Tensor self, float p, *, Generator? generator=None) -> Tensor",
                [](const Tensor& x, double p, DefaultGenerator) {
                  check(p > 0 && p < 1, "p must be strictly between 0 and 1, but is {}", p);
                  return to(call("aten::floor", exponential(x.sizes(), -std::log1p(-p))) + 1, x.dtype());
                });
  ops.composite(
      "aten::_sample_dirichlet(Tensor self, Generator? generator=None) -> Tensor",
      [](const Tensor& concentrations, DefaultGenerator) {
        require_floating(concentrations, "input");
        const Tensor parts = call("aten::_standard_gamma", to(concentrations, DType::Float64));
        const DType dtype = concentrations.dtype();
        // Their logarithms, and those of their complements, must stay finite.
        return to(clamp(parts / sum(parts, {-1}, true), least_normal(dtype), 1 - std::ldexp(1.0, -digits_of(dtype))),
                  dtype);
      });
  ops.composite("aten::cauchy(Tensor self, float median=0, float sigma=1, *, Generator? generator=None) -> Tensor",
                [](const Tensor& x, double median, double scale, DefaultGenerator) {
                  require_floating(x, "input");
                  check(scale > 0, "sigma must be positive, but is {}", scale);
                  const Tensor angle = (rand(x.sizes(), DType::Float64) - 0.5) * std::numbers::pi;
                  return to(call("aten::tan", angle) * scale + median, x.dtype());
                });
}

}  // namespace rush::ops
