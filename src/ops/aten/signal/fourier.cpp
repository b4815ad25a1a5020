// torch.fft, as transforms along one dimension after another.

#include <cmath>

#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

using MaybeDims = std::optional<Dims>;
using Norm = std::optional<std::string>;

/// PyTorch's numbers for what a transform of n points is divided by.
enum Normalization : int64_t { kByOne = 0, kByRoot = 1, kByLength = 2 };

/// The dimensions to transform, and the signal's length along each.
struct Axes {
  Dims dims;
  Dims lengths;
};

Axes whole_axes(const Tensor& x, const Dims& dims) {
  Axes axes;
  for (const int64_t dim : dims) {
    check(!axes.dims.contains(wrap_dim(dim, x.dim())), "{} names a dimension twice", dims);
    axes.dims.push_back(wrap_dim(dim, x.dim()));
    axes.lengths.push_back(x.size(dim));
  }
  return axes;
}

/// `x` cut short, or padded with zeros, to `size` elements along `dim`.
Tensor resized(const Tensor& x, int64_t dim, int64_t size) {
  if (size <= x.size(dim)) return narrow(x, dim, 0, size);
  return cat({x, zeros(x.sizes().with(dim, size - x.size(dim)), x.dtype())}, dim);
}

Tensor along(std::string_view primitive, const Tensor& x, const Axes& axes, int64_t axis, int64_t normalization) {
  check(normalization >= kByOne && normalization <= kByLength, "the normalization must be 0, 1 or 2, not {}",
        normalization);
  const int64_t dim = axes.dims[axis];
  const int64_t length = axes.lengths[axis];
  check(length > 0, "a transform needs at least 1 point, but has {} along dimension {}", length, dim);
  const Tensor fitted = resized(x, dim, primitive == "rush::irfft" ? length / 2 + 1 : length);
  return call(primitive, fitted, dim, length, std::pow(length, -0.5 * normalization));
}

/// Complex transforms along the first `count` axes.
Tensor along_first(int64_t count, Tensor x, const Axes& axes, int64_t normalization, bool forward) {
  while (count-- > 0) x = along(forward ? "rush::fft" : "rush::ifft", x, axes, count, normalization);
  return x;
}

Tensor complex_to_complex(const Tensor& x, const Axes& axes, int64_t normalization, bool forward) {
  if (axes.dims.empty()) return call("aten::_to_copy", x, kw("dtype", complex_dtype(inexact(x.dtype()))));
  return along_first(axes.dims.size(), x, axes, normalization, forward);
}

int64_t last_axis(const Axes& axes) {
  check(!axes.dims.empty(), "a real transform needs at least one dimension");
  return axes.dims.size() - 1;
}

Tensor conjugated_if(bool wanted, const Tensor& x) { return wanted ? call("aten::conj_physical", x) : x; }

Tensor real_to_complex(const Tensor& x, const Axes& axes, int64_t normalization, bool forward) {
  const int64_t last = last_axis(axes);
  return conjugated_if(!forward,
                       along_first(last, along("rush::rfft", x, axes, last, normalization), axes, normalization, true));
}

Tensor complex_to_real(const Tensor& x, const Axes& axes, int64_t normalization, bool forward) {
  const int64_t last = last_axis(axes);
  const Tensor spectra = along_first(last, conjugated_if(forward, x), axes, normalization, false);
  return along("rush::irfft", spectra, axes, last, normalization);
}

/// One of the six transforms of torch.fft, each of which has forms for 1, 2 and any number of dimensions.
struct Variant {
  std::string_view name;
  Tensor (*transform)(const Tensor&, const Axes&, int64_t normalization, bool forward);
  bool forward;

  Tensor operator()(const Tensor& x, const MaybeDims& lengths, const MaybeDims& dims, const Norm& norm) const {
    const int64_t count = lengths ? lengths->size() : dims ? dims->size() : x.dim();
    check(dims ? dims->size() == count : count <= x.dim(), "{} lengths don't fit the dimensions to transform", count);
    Axes axes = whole_axes(x, dims ? *dims : Dims::range(x.dim()).slice(x.dim() - count));
    if (transform == complex_to_real) axes.lengths[last_axis(axes)] = checked_mul(2, axes.lengths[last_axis(axes)] - 1);
    for (int64_t i = 0; lengths && i < count; ++i) {
      if ((*lengths)[i] != -1) axes.lengths[i] = (*lengths)[i];
    }
    return transform(x, axes, normalization(norm.value_or("backward")), forward);
  }

  Normalization normalization(const std::string& norm) const {
    if (norm == "ortho") return kByRoot;
    check(norm == "forward" || norm == "backward", "norm must be 'forward', 'backward' or 'ortho', not '{}'", norm);
    return (norm == "forward") == forward ? kByLength : kByOne;
  }
};

constexpr Variant kVariants[] = {{"fft", complex_to_complex, true}, {"ifft", complex_to_complex, false},
                                 {"rfft", real_to_complex, true},   {"irfft", complex_to_real, false},
                                 {"hfft", complex_to_real, true},   {"ihfft", real_to_complex, false}};

void define_variant(Definitions& ops, const Variant& variant) {
  const auto schema = [&](std::string_view suffix, std::string_view parameters) {
    return fmt::format("aten::fft_{}{}(Tensor self, {}, str? norm=None) -> Tensor", variant.name, suffix, parameters);
  };
  ops.composite(schema("", "SymInt? n=None, int dim=-1"),
                [variant](const Tensor& x, std::optional<int64_t> length, int64_t dim, const Norm& norm) {
                  check(length != -1, "a transform needs at least 1 point, but has -1");
                  return variant(x, Dims{length.value_or(-1)}, Dims{dim}, norm);
                });
  ops.composite(schema("2", "SymInt[1]? s=None, int[1] dim=[-2, -1]"), variant);
  ops.composite(schema("n", "SymInt[1]? s=None, int[1]? dim=None"), variant);
}

Tensor shifted(const Tensor& x, const MaybeDims& requested, bool inverse) {
  const Dims dims = requested.value_or(Dims::range(x.dim()));
  Dims shifts;
  for (const int64_t dim : dims) shifts.push_back(inverse ? -(x.size(dim) / 2) : x.size(dim) / 2);
  return dims.empty() ? clone(x) : call("aten::roll", x, shifts, dims);
}

Tensor frequencies(int64_t length, double spacing, TensorOptions options, bool onesided) {
  check(length >= 0, "n must not be negative, but it is {}", length);
  const Tensor cycles = arange(onesided ? length / 2 + 1 : length, DType::Float64);
  const Tensor signed_cycles = onesided ? cycles : where(lt(cycles, length - length / 2), cycles, cycles - length);
  return to(signed_cycles * (1 / (length * spacing)), options.dtype.value_or(default_dtype()));
}

}  // namespace

void define_fourier(Definitions& ops) {
  for (const Variant& variant : kVariants) define_variant(ops, variant);

  ops.composite("aten::_fft_c2c(Tensor self, SymInt[] dim, int normalization, bool forward) -> Tensor",
                [](const Tensor& x, const Dims& dims, int64_t normalization, bool forward) {
                  return complex_to_complex(x, whole_axes(x, dims), normalization, forward);
                });
  ops.composite("aten::_fft_r2c(Tensor self, int[] dim, int normalization, bool onesided) -> Tensor",
                [](const Tensor& x, const Dims& dims, int64_t normalization, bool onesided) {
                  return (onesided ? real_to_complex : complex_to_complex)(x, whole_axes(x, dims), normalization, true);
                });
  ops.composite("aten::_fft_c2r(Tensor self, int[] dim, int normalization, SymInt last_dim_size) -> Tensor",
                [](const Tensor& x, const Dims& dims, int64_t normalization, int64_t length) {
                  Axes axes = whole_axes(x, dims);
                  axes.lengths[last_axis(axes)] = length;
                  return complex_to_real(x, axes, normalization, false);
                });

  ops.composite("aten::fft_fftshift(Tensor self, int[1]? dim=None) -> Tensor",
                [](const Tensor& x, const MaybeDims& dims) { return shifted(x, dims, false); });
  ops.composite("aten::fft_ifftshift(Tensor self, int[1]? dim=None) -> Tensor",
                [](const Tensor& x, const MaybeDims& dims) { return shifted(x, dims, true); });
  ops.composite(
      "aten::fft_fftfreq(int n, float d=1., *, TensorOptions) -> Tensor",
      [](int64_t n, double spacing, TensorOptions options) { return frequencies(n, spacing, options, false); });
  ops.composite(
      "aten::fft_rfftfreq(int n, float d=1., *, TensorOptions) -> Tensor",
      [](int64_t n, double spacing, TensorOptions options) { return frequencies(n, spacing, options, true); });
}

}  // namespace rush::ops
