#include "ops/autograd/formulas/common.h"

namespace rush::autograd {
namespace {

/// The adjoint of an unscaled transform is the unscaled one in the other direction.
void define_transform(Rules& rules, std::string_view name, const char* opposite) {
  rules.primitive(
      name, {{"self: grad dim length scale", [opposite](const Tensor& g, int64_t dim, int64_t length, double scale) {
                return call(opposite, g, dim, length, scale);
              }}});
}

Tensor of_half_spectrum(const Tensor& g, int64_t dim, int64_t length, double scale) {
  const Tensor rest = zeros(g.sizes().with(wrap_dim(dim, g.dim()), length - g.size(dim)), g.dtype());
  return call("rush::ifft", cat({g, rest}, dim), dim, length, scale);
}

/// All frequencies but those at the ends stand for their mirror images too.
Tensor of_real_signal(const Tensor& g, int64_t dim, int64_t length, double scale) {
  const Tensor frequencies = arange(length / 2 + 1);
  const Tensor counts = where(eq(frequencies, 0) | eq(frequencies * 2, length), 1, 2);
  return call("rush::rfft", g, dim, length, scale) *
         view(counts, Dims::filled(g.dim(), 1).with(wrap_dim(dim, g.dim()), -1));
}

Tensor overlap_by_scattering(const Tensor& frames, const Tensor& window, int64_t hop, int64_t start, int64_t length) {
  const int64_t count = frames.size(-2);
  const int64_t span = (count - 1) * hop + frames.size(-1);
  const Tensor times = flatten(unsqueeze(arange(count) * hop, 1) + arange(frames.size(-1)));
  const auto overlap = [&](const Tensor& parts) {
    const Tensor blank = zeros(parts.sizes().slice(0, parts.dim() - 2) + Dims{span}, parts.dtype());
    return slice(call("aten::index_add", blank, -1, times, flatten(parts, -2)), -1, start, start + length);
  };
  const Tensor coverage = overlap(expand(window * window, {count, -1}));
  check(!call<bool>("aten::is_nonzero", call("aten::any", lt(abs(coverage), 1e-11))),
        "the windows leave a sample uncovered");
  return call("aten::constant_pad_nd", overlap(frames * window) / coverage, Dims{0, length - coverage.numel()});
}

}  // namespace

void define_signal_formulas(Rules& rules) {
  define_transform(rules, "rush::fft", "rush::ifft");
  define_transform(rules, "rush::ifft", "rush::fft");
  rules.primitive("rush::rfft", {{"self: grad dim length scale", of_half_spectrum}});
  rules.primitive("rush::irfft", {{"self: grad dim length scale", of_real_signal}});
  rules.stand_in("rush::overlap_add", overlap_by_scattering);
}

}  // namespace rush::autograd
