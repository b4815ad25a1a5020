#include "ops/dispatch/define.h"

// What operators meant in older archives. `script/operator_names.cpp` says which versions call these.

namespace rush::ops {
namespace {

bool is_integral(const Value& operand) {
  if (!operand.is_tensor()) return operand.is_int() || operand.is_bool();
  return is_integer(operand.tensor().dtype()) || operand.tensor().dtype() == DType::Bool;
}

/// Until PyTorch 1.6, integer tensors divided as in C. Plain numbers always divided as in Python.
Value truncating_div(const Value& a, const Value& b) {
  if (a.is_tensor() && is_integral(a) && is_integral(b)) return call("aten::div", a, b, kw("rounding_mode", "trunc"));
  return call<Value>("aten::div", a, b);
}

/// Until PyTorch 1.7, the result had the default dtype whatever the number was.
Tensor floating_full(const Dims& sizes, const Value& number, TensorOptions options) {
  const bool converts = !options.dtype && !number.is_complex();
  return call("aten::full", sizes, converts ? Value(number.to_float()) : number, kw("dtype", options.dtype));
}

constexpr int64_t kDefaultSteps = 100;

/// Until PyTorch 2.0, a real signal gave pairs of reals unless a complex result was asked for.
bool returns_complex(std::optional<bool> asked, const Tensor& signal, const Tensor& window) {
  return asked.value_or(is_complex(signal.dtype()) || (window.defined() && is_complex(window.dtype())));
}

Tensor paired_stft(const Tensor& signal, const Value& n_fft, const Value& hop_length, const Value& win_length,
                   const Tensor& window, const Value& normalized, const Value& onesided, std::optional<bool> complex,
                   const Value& align_to_window) {
  return call("aten::stft", signal, n_fft, hop_length, win_length, window, normalized, onesided,
              returns_complex(complex, signal, window), align_to_window);
}

Tensor paired_centered_stft(const Tensor& signal, const Value& n_fft, const Value& hop_length, const Value& win_length,
                            const Tensor& window, const Value& center, const Value& pad_mode, const Value& normalized,
                            const Value& onesided, std::optional<bool> complex, const Value& align_to_window) {
  return call("aten::stft", signal, n_fft, hop_length, win_length, window, center, pad_mode, normalized, onesided,
              returns_complex(complex, signal, window), align_to_window);
}

Tensor paired_istft(const Tensor& spectrum, const Value& n_fft, const Value& hop_length, const Value& win_length,
                    const Value& window, const Value& center, const Value& normalized, const Value& onesided,
                    const Value& length, const Value& complex) {
  return call("aten::istft",
              is_complex(spectrum.dtype()) ? spectrum : call("aten::view_as_complex", contiguous(spectrum)), n_fft,
              hop_length, win_length, window, center, normalized, onesided, length, complex);
}

}  // namespace

void define_old_meanings(Definitions& ops) {
  ops.composite("legacy::div(Tensor|Scalar self, Tensor|Scalar other) -> Tensor|Scalar", truncating_div);
  ops.composite("legacy::div(Tensor self, Tensor|Scalar other, *, str? rounding_mode) -> Tensor",
                [](const Tensor& a, const Value& b, const Value& mode) {
                  return call("aten::div", a, b, kw("rounding_mode", mode));
                });
  ops.composite("legacy::full(SymInt[] size, Scalar fill_value, *, TensorOptions) -> Tensor", floating_full);
  ops.composite("legacy::linspace(Tensor|Scalar start, Tensor|Scalar end, int? steps=None, *, TensorOptions) -> Tensor",
                [](const Value& start, const Value& end, std::optional<int64_t> steps, TensorOptions options) {
                  return call("aten::linspace", start, end, steps.value_or(kDefaultSteps), kw("dtype", options.dtype));
                });
  ops.composite(
      "legacy::logspace(Tensor|Scalar start, Tensor|Scalar end, int? steps=None, float base=10.0, *, TensorOptions) "
      "-> Tensor",
      [](const Value& start, const Value& end, std::optional<int64_t> steps, double base, TensorOptions options) {
        return call("aten::logspace", start, end, steps.value_or(kDefaultSteps), base, kw("dtype", options.dtype));
      });
  ops.composite(
      "legacy::stft(Tensor self, int n_fft, int? hop_length=None, int? win_length=None, Tensor? window=None, "
      "bool normalized=False, bool? onesided=None, bool? return_complex=None, bool? align_to_window=None) -> Tensor",
      paired_stft);
  ops.composite(
      "legacy::stft(Tensor self, int n_fft, int? hop_length=None, int? win_length=None, Tensor? window=None, "
      "bool center=True, str pad_mode=\"reflect\", bool normalized=False, bool? onesided=None, "
      "bool? return_complex=None, bool? align_to_window=None) -> Tensor",
      paired_centered_stft);
  ops.composite(
      "legacy::istft(Tensor self, int n_fft, int? hop_length=None, int? win_length=None, Tensor? window=None, "
      "bool center=True, bool normalized=False, bool? onesided=None, int? length=None, bool return_complex=False) "
      "-> Tensor",
      paired_istft);
  // Older scripts of adaptive pools call this, where later ones inline it.
  ops.composite("aten::list_with_default(int[] list, int[] defaults) -> int[]",
                [](const Dims& sizes, Unused) { return sizes; });
}

}  // namespace rush::ops
