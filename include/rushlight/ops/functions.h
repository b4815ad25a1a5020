#pragma once

#include <optional>
#include <type_traits>
#include <vector>

#include "rushlight/core/value.h"

// The commonest operators as C++ functions, with PyTorch's names and behaviour. operators.h has the rest.
// A parameter of type Value takes a tensor or a number.

namespace rush {

/// New tensors.
Tensor full(const Dims& sizes, const Value& number, DType dtype);
Tensor zeros(const Dims& sizes, DType dtype = DType::Float32);
Tensor ones(const Dims& sizes, DType dtype = DType::Float32);
Tensor arange(int64_t end, DType dtype = DType::Int64);

/// Views, which share their argument's memory.
Tensor view(const Tensor& x, const Dims& sizes);
Tensor expand(const Tensor& x, const Dims& sizes);
Tensor permute(const Tensor& x, const Dims& dims);
Tensor transpose(const Tensor& x, int64_t dim0, int64_t dim1);
Tensor movedim(const Tensor& x, int64_t source, int64_t destination);
Tensor squeeze(const Tensor& x, int64_t dim);
Tensor unsqueeze(const Tensor& x, int64_t dim);
Tensor select(const Tensor& x, int64_t dim, int64_t index);
Tensor narrow(const Tensor& x, int64_t dim, int64_t start, int64_t length);
Tensor slice(const Tensor& x, int64_t dim, std::optional<int64_t> start, std::optional<int64_t> end, int64_t step = 1);

/// These give a view, or the argument itself, where they can, and else a copy.
Tensor reshape(const Tensor& x, const Dims& sizes);
Tensor flatten(const Tensor& x, int64_t start_dim = 0, int64_t end_dim = -1);
Tensor contiguous(const Tensor& x);
Tensor to(const Tensor& x, DType dtype);

/// Copies.
Tensor clone(const Tensor& x);
Tensor cat(const std::vector<Tensor>& tensors, int64_t dim = 0);
Tensor stack(const std::vector<Tensor>& tensors, int64_t dim = 0);
Tensor index_select(const Tensor& x, int64_t dim, const Tensor& index);
Tensor gather(const Tensor& x, int64_t dim, const Tensor& index);

/// Writes `source` over `target`, broadcasting and converting it.
void copy_(const Tensor& target, const Value& source);

/// Arithmetic, with broadcasting and type promotion. Division is true division.
Tensor operator+(const Tensor& a, const Value& b);
Tensor operator-(const Tensor& a, const Value& b);
Tensor operator*(const Tensor& a, const Value& b);
Tensor operator/(const Tensor& a, const Value& b);
Tensor operator-(const Tensor& x);
Tensor rsub(const Tensor& a, const Value& b);
Tensor reciprocal(const Tensor& x);
Tensor pow(const Tensor& x, const Value& exponent);
Tensor maximum(const Tensor& a, const Value& b);
Tensor minimum(const Tensor& a, const Value& b);
Tensor clamp(const Tensor& x, const Value& min, const Value& max);

/// The same with a number on the left.
template <typename T>
concept Arithmetic = std::is_arithmetic_v<T>;
Tensor operator+(Arithmetic auto a, const Tensor& b) { return b + a; }
Tensor operator-(Arithmetic auto a, const Tensor& b) { return rsub(b, a); }
Tensor operator*(Arithmetic auto a, const Tensor& b) { return b * a; }
Tensor operator/(Arithmetic auto a, const Tensor& b) { return reciprocal(b) * a; }

/// Comparisons, which give bool tensors, and what combines them.
Tensor eq(const Tensor& a, const Value& b);
Tensor ne(const Tensor& a, const Value& b);
Tensor lt(const Tensor& a, const Value& b);
Tensor le(const Tensor& a, const Value& b);
Tensor gt(const Tensor& a, const Value& b);
Tensor ge(const Tensor& a, const Value& b);
Tensor operator&(const Tensor& a, const Value& b);
Tensor operator|(const Tensor& a, const Value& b);
Tensor operator~(const Tensor& x);
Tensor where(const Tensor& condition, const Value& a, const Value& b);

/// Functions of each element.
Tensor abs(const Tensor& x);
Tensor exp(const Tensor& x);
Tensor log(const Tensor& x);
Tensor sqrt(const Tensor& x);
Tensor rsqrt(const Tensor& x);
Tensor tanh(const Tensor& x);
Tensor sigmoid(const Tensor& x);
Tensor relu(const Tensor& x);

/// Reductions over `dims`, or over all dimensions if it is empty.
Tensor sum(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
Tensor mean(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
Tensor softmax(const Tensor& x, int64_t dim);

/// Products.
Tensor matmul(const Tensor& a, const Tensor& b);
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

}  // namespace rush
