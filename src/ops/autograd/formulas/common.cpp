#include "ops/autograd/formulas/common.h"

namespace rush::autograd {

Tensor flat(const Tensor& g) { return zeros({}, g.dtype()); }

Tensor conjugate(const Tensor& x) { return is_complex(x.dtype()) ? call("aten::conj", x) : x; }

Tensor adjoint(const Tensor& x) { return conjugate(transpose(x, -2, -1)); }

Tensor operand_like(const Value& operand, const Tensor& g) { return to(ops::as_tensor(operand, g.dtype()), g.dtype()); }

Tensor quotient_or_zero(const Tensor& a, const Tensor& b) {
  const Tensor is_zero = eq(b, 0);
  return where(is_zero, 0, a / where(is_zero, 1, b));
}

Tensor gate(const Tensor& g, const Tensor& x, std::optional<double> low, std::optional<double> high) {
  return call("rush::gate", x, g, low, high);
}

Tensor unreduced(const Tensor& x, const Dims& sizes, const Dims& dims) {
  if (dims.empty() || sizes.empty()) return reshape(x, Dims::filled(sizes.size(), 1));
  Dims kept = sizes;
  for (const int64_t dim : dims) kept[wrap_dim(dim, sizes.size())] = 1;
  return reshape(x, kept);
}

}  // namespace rush::autograd
