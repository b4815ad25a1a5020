// The short-time Fourier transform and its inverse.

#include <algorithm>

#include "base/integers.h"
#include "base/parallel.h"
#include "ops/dispatch/compute.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

using Length = std::optional<int64_t>;
using Flag = std::optional<bool>;

// Where the squares of the windows add up to less, PyTorch holds the signal to be lost.
constexpr double kLeastCoverage = 1e-11;

/// How a signal is cut into frames.
struct Framing {
  Framing(int64_t n_fft, Length hop_length, Length win_length, const Tensor& given, DType dtype)
      : size(n_fft), hop(hop_length.value_or(n_fft / 4)), window_size(win_length.value_or(n_fft)) {
    check(hop > 0 && window_size > 0 && window_size <= size,
          "hop_length {} and win_length {} must be positive, and the latter at most n_fft {}", hop, window_size, size);
    window = given.defined() ? given : ones({window_size}, real_dtype(dtype));
    check(window.sizes() == Dims{window_size}, "the window {} must have {} elements", window.sizes(), window_size);
    if (window_size < size)
      window = call("aten::constant_pad_nd", window, Dims{margin(), size - window_size - margin()});
  }

  int64_t margin() const { return (size - window_size) / 2; }

  int64_t size;
  int64_t hop;
  int64_t window_size;
  Tensor window;  ///< Centred in `size` elements.
};

Value norm_for(bool normalized) { return normalized ? Value("ortho") : Value(); }

Tensor padded(const Tensor& signals, int64_t amount, const std::string& mode) {
  return squeeze(call("aten::pad", unsqueeze(signals, 0), Dims{amount, amount}, mode), 0);
}

Tensor stft(const Tensor& x, int64_t n_fft, Length hop_length, Length win_length, const Tensor& window, bool center,
            const std::string& pad_mode, bool normalized, Flag onesided, Flag return_complex, Flag align_to_window) {
  check((x.dim() == 1 || x.dim() == 2) && inexact(x.dtype()) == x.dtype(),
        "the input must be a floating-point or complex signal or a batch of them, but it is {}", x.type());
  check(!center || !align_to_window, "align_to_window can't be given with center");
  const Framing framing(n_fft, hop_length, win_length, window, x.dtype());
  const int64_t padding = center ? n_fft / 2 : align_to_window.value_or(false) ? framing.margin() : 0;
  const Tensor signals = padding > 0 ? padded(x, padding, pad_mode) : x;
  check(n_fft <= signals.size(-1), "n_fft is {}, but the signal has only {} samples", n_fft, signals.size(-1));

  const Tensor frames = call("aten::unfold", signals, -1, n_fft, framing.hop) * framing.window;
  const bool complex = is_complex(frames.dtype());
  const Tensor spectra =
      call(onesided.value_or(!complex) ? "aten::fft_rfft" : "aten::fft_fft", frames, kw("norm", norm_for(normalized)));
  check(complex || return_complex.has_value(), "a real signal needs return_complex");
  const Tensor result = transpose(spectra, -2, -1);
  return return_complex.value_or(true) ? result : call("aten::view_as_real", result);
}

/// `length` samples, from `start` on, of the signals that best explain the windowed `frames`.
void prepare_overlap_add(Step& step, const Tensor& frames, const Tensor& window, int64_t hop, int64_t start,
                         int64_t length) {
  check(frames.dim() >= 2 && frames.numel() > 0 && window.sizes() == Dims{frames.size(-1)} && hop > 0 && start >= 0 &&
            length >= 0,
        "the frames {}, the window {} and the hop {} don't give {} samples from {} on", frames.sizes(), window.sizes(),
        hop, length, start);
  const int64_t count = frames.size(-2);
  const int64_t size = frames.size(-1);
  const int64_t span = checked_add(checked_mul(count - 1, hop), size);
  const int64_t covered = std::min(checked_add(start, length), span) - start;
  const Dims sizes = frames.sizes().slice(0, frames.dim() - 2) + Dims{length};
  Inexact::visit(frames.dtype(), [&]<typename T>() {
    const Operand in = step.input(frames, dtype_of<T>());
    const Operand weights = step.input(window, dtype_of<T>());
    const Operand out = step.output(frames.dtype(), sizes, dtype_of<T>());
    const auto sample = [=](const T* signal, const T* weight, int64_t time) {
      T total{};
      T coverage{};
      int64_t frame = std::min(time / hop, count - 1);
      for (int64_t i = time - frame * hop; frame >= 0 && i < size; --frame, i += hop) {
        total += signal[frame * size + i] * weight[i];
        coverage += weight[i] * weight[i];
      }
      check(!(std::abs(coverage) < kLeastCoverage), "the windows leave sample {} uncovered", time - start);
      return total / coverage;
    };
    step.run([=, total = sizes.product()](const Memory& m) {
      parallel_for(total, 4 * ceil_div(size, hop), [&](int64_t begin, int64_t end) {
        for (int64_t i = begin, signal = begin / length, time = begin % length; i < end; ++i) {
          m.get<T>(out)[i] =
              time < covered ? sample(m.get<T>(in) + signal * count * size, m.get<T>(weights), start + time) : T();
          if (++time == length) time = 0, ++signal;
        }
      });
    });
  });
}

Tensor istft(const Tensor& x, int64_t n_fft, Length hop_length, Length win_length, const Tensor& window, bool center,
             bool normalized, Flag onesided, Length length, bool return_complex) {
  check((x.dim() == 2 || x.dim() == 3) && x.numel() > 0 && is_complex(x.dtype()),
        "the input must be a complex spectrogram or a batch of them, but it is {}", x.type());
  const Framing framing(n_fft, hop_length, win_length, window, x.dtype());
  const bool half = onesided.value_or(x.size(-2) != n_fft);
  const int64_t bins = half ? n_fft / 2 + 1 : n_fft;
  check(x.size(-2) == bins, "the input {} must have {} frequencies for n_fft {}", x.sizes(), bins, n_fft);
  check(return_complex ? !half : !is_complex(framing.window.dtype()),
        "a complex result needs a two-sided input, and a complex window needs return_complex");

  const Tensor frames = call(return_complex ? "aten::fft_ifft" : "aten::fft_irfft", transpose(x, -2, -1), n_fft, -1,
                             norm_for(normalized));
  const int64_t start = center ? n_fft / 2 : 0;
  const int64_t span = checked_add(checked_mul(x.size(-1) - 1, framing.hop), n_fft);
  return call("rush::overlap_add", to(frames, promote(frames.dtype(), framing.window.dtype())), framing.window,
              framing.hop, start, length.value_or(span - 2 * start));
}

}  // namespace

void define_short_time(Definitions& ops) {
  ops.composite(
      "aten::stft(Tensor self, int n_fft, int? hop_length=None, int? win_length=None, Tensor? window=None, bool "
      "normalized=False, bool? onesided=None, bool? return_complex=None, bool? align_to_window=None) -> Tensor",
      [](const Tensor& x, int64_t n_fft, Length hop_length, Length win_length, const Tensor& window, bool normalized,
         Flag onesided, Flag return_complex, Flag align_to_window) {
        return stft(x, n_fft, hop_length, win_length, window, false, "constant", normalized, onesided, return_complex,
                    align_to_window);
      });
  ops.composite(
      "aten::stft.center(Tensor self, int n_fft, int? hop_length=None, int? win_length=None, Tensor? window=None, bool "
      "center=True, str pad_mode='reflect', bool normalized=False, bool? onesided=None, bool? return_complex=None, "
      "bool? align_to_window=None) -> Tensor",
      stft);
  ops.primitive("rush::overlap_add(Tensor frames, Tensor window, int hop, int start, int length) -> Tensor",
                prepare_overlap_add);
  ops.composite(
      "aten::istft(Tensor self, int n_fft, int? hop_length=None, int? win_length=None, Tensor? window=None, bool "
      "center=True, bool normalized=False, bool? onesided=None, int? length=None, bool return_complex=False) -> Tensor",
      istft);
}

}  // namespace rush::ops
