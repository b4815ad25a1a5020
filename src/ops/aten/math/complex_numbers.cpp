#include <numbers>

#include "core/view.h"
#include "ops/aten/tensor/memory_format.h"
#include "ops/dispatch/define.h"
#include "ops/dispatch/elementwise.h"

namespace rush::ops {
namespace {

Tensor view_as_real(const Tensor& z) {
  check(is_complex(z.dtype()), "the input must be complex, but is {}", z.type());
  Dims strides = z.strides();
  for (int64_t& stride : strides) stride = checked_mul(stride, 2);
  return view_of(z, {real_dtype(z.dtype()), z.sizes() + Dims{2}, strides + Dims{1}}, checked_mul(z.offset(), 2));
}

Tensor view_as_complex(const Tensor& x) {
  check<UnsupportedError>(!is_half(x.dtype()), "complex numbers of {} are unsupported", x.dtype());
  require_floating(x, "input");
  check(x.dim() > 0 && x.size(-1) == 2 && x.stride(-1) == 1,
        "the last dimension must have size 2 and stride 1, but the sizes are {} and the strides {}", x.sizes(),
        x.strides());
  check(x.offset() % 2 == 0, "the storage offset must be even, but is {}", x.offset());
  TensorType type{complex_dtype(x.dtype()), x.sizes().slice(0, x.dim() - 1), x.strides().slice(0, x.dim() - 1)};
  for (int64_t d = 0; d < type.sizes.size(); ++d) {
    check(type.sizes[d] <= 1 || type.strides[d] % 2 == 0, "all strides but the last must be even, but they are {}",
          x.strides());
    type.strides[d] /= 2;
  }
  return view_of(x, std::move(type), x.offset() / 2);
}

Tensor from_parts(const Tensor& real, const Tensor& imag) {
  require_same_dtype(real, imag, "second part");
  const Dims sizes = broadcast_sizes(real.sizes(), imag.sizes());
  const Tensor pairs = stack({expand(real, sizes), expand(imag, sizes)}, -1);
  // An empty tensor counts as contiguous whatever its strides are.
  return view_as_complex(pairs.numel() > 0 ? contiguous(pairs)
                                           : copy_as(pairs, TensorType::contiguous(pairs.dtype(), pairs.sizes())));
}

template <typename T>
void angles_of(const Lane* lanes, void* out, int64_t count) {
  constexpr int64_t kTile = 256;
  T parts[2][kTile];
  for (int64_t done = 0; done < count; done += kTile) {
    const int64_t length = std::min(kTile, count - done);
    for (int64_t i = 0; i < length; ++i) {
      const auto z = lanes[0].at<std::complex<T>>(done + i);
      parts[0][i] = z.real();
      parts[1][i] = z.imag();
    }
    kernels::angles(parts[1], parts[0], static_cast<T*>(out) + done, length);
  }
}

void prepare_angle(Step& step, const Tensor& x) {
  if (is_complex(x.dtype())) {
    const Value operands[] = {x};
    const auto apply = x.dtype() == DType::Complex64 ? angles_of<float> : angles_of<double>;
    return map_rows(step, x.dtype(), operands, {real_dtype(x.dtype()), 8, apply, x.dtype()});
  }
  const auto angle = []<typename T>(T a) { return std::isnan(a) ? a : a < 0 ? std::numbers::pi_v<T> : 0; };
  elementwise<Floats>(step, inexact(x.dtype()), angle, x);
}

Tensor conjugate(const Tensor& x) { return is_complex(x.dtype()) ? call("rush::conjugate", x) : x; }

}  // namespace

void define_complex_numbers(Definitions& ops) {
  ops.composite("aten::view_as_real(Tensor(a) self) -> Tensor(a)", view_as_real);
  ops.composite("aten::view_as_complex(Tensor(a) self) -> Tensor(a)", view_as_complex);
  ops.composite("aten::real(Tensor(a) self) -> Tensor(a)",
                [](const Tensor& x) { return is_complex(x.dtype()) ? select(view_as_real(x), -1, 0) : x; });
  ops.composite("aten::imag(Tensor(a) self) -> Tensor(a)",
                [](const Tensor& z) { return select(view_as_real(z), -1, 1); });
  ops.composite("aten::complex(Tensor real, Tensor imag) -> Tensor", from_parts);
  ops.composite("aten::polar(Tensor abs, Tensor angle) -> Tensor", [](const Tensor& radius, const Tensor& angle) {
    return from_parts(radius * call("aten::cos", angle), radius * call("aten::sin", angle));
  });
  ops.primitive("aten::angle(Tensor self) -> Tensor", prepare_angle);

  // PyTorch's conjugate is a view with a flag. Here it is a copy, so there is never anything to resolve.
  ops.primitive("rush::conjugate(Tensor self) -> Tensor", [](Step& step, const Tensor& z) {
    elementwise<Types<Complex>>(step, z.dtype(), [](Complex a) { return std::conj(a); }, z);
  });
  for (const std::string_view name : {"conj", "_conj", "conj_physical", "_conj_physical"}) {
    ops.composite(fmt::format("aten::{}(Tensor self) -> Tensor", name), conjugate);
  }
  for (const auto& [name, transposition] :
       {std::pair("mH", "aten::mT"), {"adjoint", "aten::mT"}, {"matrix_H", "aten::t"}}) {
    ops.composite(fmt::format("aten::{}(Tensor self) -> Tensor", name),
                  [transposition = transposition](const Tensor& x) { return conjugate(call(transposition, x)); });
  }
  ops.composite("aten::isreal(Tensor self) -> Tensor", [](const Tensor& x) {
    return is_complex(x.dtype()) ? eq(call("aten::imag", x), 0) : ones(x.sizes(), DType::Bool);
  });
}

}  // namespace rush::ops
