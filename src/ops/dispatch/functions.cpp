#include "rushlight/ops/functions.h"

#include "ops/dispatch/dispatch.h"

namespace rush {

using ops::call;

Tensor full(const Dims& sizes, const Value& number, DType dtype) { return call("rush::full", sizes, number, dtype); }
Tensor zeros(const Dims& sizes, DType dtype) { return full(sizes, 0, dtype); }
Tensor ones(const Dims& sizes, DType dtype) { return full(sizes, 1, dtype); }
Tensor arange(int64_t end, DType dtype) { return call("aten::arange", end, kw("dtype", dtype)); }

Tensor view(const Tensor& x, const Dims& sizes) { return call("aten::view", x, sizes); }
Tensor expand(const Tensor& x, const Dims& sizes) { return call("aten::expand", x, sizes); }
Tensor permute(const Tensor& x, const Dims& dims) { return call("aten::permute", x, dims); }
Tensor transpose(const Tensor& x, int64_t dim0, int64_t dim1) { return call("aten::transpose", x, dim0, dim1); }
Tensor squeeze(const Tensor& x, int64_t dim) { return call("aten::squeeze", x, dim); }
Tensor unsqueeze(const Tensor& x, int64_t dim) { return call("aten::unsqueeze", x, dim); }
Tensor select(const Tensor& x, int64_t dim, int64_t index) { return call("aten::select", x, dim, index); }

Tensor movedim(const Tensor& x, int64_t source, int64_t destination) {
  return call("aten::movedim", x, source, destination);
}

Tensor narrow(const Tensor& x, int64_t dim, int64_t start, int64_t length) {
  return call("aten::narrow", x, dim, start, length);
}

Tensor slice(const Tensor& x, int64_t dim, std::optional<int64_t> start, std::optional<int64_t> end, int64_t step) {
  return call("aten::slice", x, dim, start, end, step);
}

Tensor reshape(const Tensor& x, const Dims& sizes) { return call("aten::reshape", x, sizes); }
Tensor flatten(const Tensor& x, int64_t start_dim, int64_t end_dim) {
  return call("aten::flatten", x, start_dim, end_dim);
}
Tensor contiguous(const Tensor& x) { return call("aten::contiguous", x); }
Tensor to(const Tensor& x, DType dtype) { return x.dtype() == dtype ? x : call("aten::to", x, dtype); }

Tensor clone(const Tensor& x) { return call("aten::clone", x); }
Tensor cat(const std::vector<Tensor>& tensors, int64_t dim) { return call("aten::cat", tensors, dim); }
Tensor stack(const std::vector<Tensor>& tensors, int64_t dim) { return call("aten::stack", tensors, dim); }
Tensor index_select(const Tensor& x, int64_t dim, const Tensor& index) {
  return call("aten::index_select", x, dim, index);
}
Tensor gather(const Tensor& x, int64_t dim, const Tensor& index) { return call("aten::gather", x, dim, index); }
void copy_(const Tensor& target, const Value& source) { call("aten::copy_", target, source); }

Tensor operator+(const Tensor& a, const Value& b) { return call("aten::add", a, b); }
Tensor operator-(const Tensor& a, const Value& b) { return call("aten::sub", a, b); }
Tensor operator*(const Tensor& a, const Value& b) { return call("aten::mul", a, b); }
Tensor operator/(const Tensor& a, const Value& b) { return call("aten::true_divide", a, b); }
Tensor operator-(const Tensor& x) { return call("aten::neg", x); }
Tensor rsub(const Tensor& a, const Value& b) { return call("aten::rsub", a, b); }
Tensor reciprocal(const Tensor& x) { return call("aten::reciprocal", x); }
Tensor pow(const Tensor& x, const Value& exponent) { return call("aten::pow", x, exponent); }
Tensor maximum(const Tensor& a, const Value& b) { return call("aten::maximum", a, b); }
Tensor minimum(const Tensor& a, const Value& b) { return call("aten::minimum", a, b); }
Tensor clamp(const Tensor& x, const Value& min, const Value& max) { return call("aten::clamp", x, min, max); }

Tensor eq(const Tensor& a, const Value& b) { return call("aten::eq", a, b); }
Tensor ne(const Tensor& a, const Value& b) { return call("aten::ne", a, b); }
Tensor lt(const Tensor& a, const Value& b) { return call("aten::lt", a, b); }
Tensor le(const Tensor& a, const Value& b) { return call("aten::le", a, b); }
Tensor gt(const Tensor& a, const Value& b) { return call("aten::gt", a, b); }
Tensor ge(const Tensor& a, const Value& b) { return call("aten::ge", a, b); }
Tensor operator&(const Tensor& a, const Value& b) { return call("aten::bitwise_and", a, b); }
Tensor operator|(const Tensor& a, const Value& b) { return call("aten::bitwise_or", a, b); }
Tensor operator~(const Tensor& x) { return call("aten::bitwise_not", x); }
Tensor where(const Tensor& condition, const Value& a, const Value& b) { return call("aten::where", condition, a, b); }

Tensor abs(const Tensor& x) { return call("aten::abs", x); }
Tensor exp(const Tensor& x) { return call("aten::exp", x); }
Tensor log(const Tensor& x) { return call("aten::log", x); }
Tensor sqrt(const Tensor& x) { return call("aten::sqrt", x); }
Tensor rsqrt(const Tensor& x) { return call("aten::rsqrt", x); }
Tensor tanh(const Tensor& x) { return call("aten::tanh", x); }
Tensor sigmoid(const Tensor& x) { return call("aten::sigmoid", x); }
Tensor relu(const Tensor& x) { return call("aten::relu", x); }

Tensor sum(const Tensor& x, const Dims& dims, bool keepdim) { return call("aten::sum", x, dims, keepdim); }
Tensor mean(const Tensor& x, const Dims& dims, bool keepdim) { return call("aten::mean", x, dims, keepdim); }
Tensor softmax(const Tensor& x, int64_t dim) { return call("aten::softmax", x, dim); }

Tensor matmul(const Tensor& a, const Tensor& b) { return call("aten::matmul", a, b); }
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  return call("aten::linear", x, weight, bias);
}

}  // namespace rush
