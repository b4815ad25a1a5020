// Sums of products over any dimensions, lowered to matrix products.

#include <algorithm>

#include "ops/aten/math/equation.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

Dims sizes_at(const Tensor& x, const Dims& dims) {
  Dims sizes;
  for (const int64_t dim : dims) sizes.push_back(x.size(dim));
  return sizes;
}

/// The dimensions of `x` other than `dims`.
Dims other_dims(const Tensor& x, const Dims& dims) {
  Dims others = Dims::range(x.dim());
  for (const int64_t dim : dims) {
    const int64_t* found = std::find(others.begin(), others.end(), wrap_dim(dim, x.dim()));
    check(found != others.end(), "{} are not distinct dimensions of {}", dims, x.sizes());
    others.erase(found - others.begin());
  }
  return others;
}

/// `x` as a batch of matrices. The dimensions that aren't listed have size 1.
Tensor as_matrices(const Tensor& x, const Dims& batch, const Dims& rows, const Dims& columns) {
  const Dims listed = batch + rows + columns;
  return reshape(permute(x, listed + other_dims(x, listed)),
                 sizes_at(x, batch) + Dims{sizes_at(x, rows).product(), sizes_at(x, columns).product()});
}

/// `sum(a * b, summed, keepdim=True)` for tensors of one rank, without forming `a * b`.
Tensor contract(Tensor a, Tensor b, const Dims& summed) {
  Dims batch;
  Dims rows;
  Dims inner;
  Dims columns;
  for (int64_t d = 0; d < a.dim(); ++d) {
    const bool in_a = a.size(d) != 1;
    const bool in_b = b.size(d) != 1;
    if (in_a && in_b) {
      check(a.size(d) == b.size(d), "a subscript stands for the sizes {} and {}", a.size(d), b.size(d));
      (summed.contains(d) ? inner : batch).push_back(d);
    } else if ((in_a || in_b) && summed.contains(d)) {
      Tensor& owner = in_a ? a : b;
      owner = sum(owner, {d}, true);
    } else if (in_a || in_b) {
      (in_a ? rows : columns).push_back(d);
    }
  }
  if (inner.empty()) return a * b;
  // This way round, the product is already laid out in the order of the dimensions.
  if (!rows.empty() && !columns.empty() && columns.back() < rows[0]) {
    std::swap(a, b);
    rows.swap(columns);
  }
  const Tensor product = matmul(as_matrices(a, batch, rows, inner), as_matrices(b, batch, inner, columns));
  const Dims listed = batch + rows + columns;
  const Dims sizes = sizes_at(a, batch + rows) + sizes_at(b, columns) + Dims::filled(a.dim() - listed.size(), 1);
  return call("aten::movedim", view(product, sizes), Dims::range(listed.size()), listed);
}

/// A view of `x` with one dimension for each of `count` subscripts. One that `x` repeats takes a diagonal, and one
/// that it lacks has size 1.
Tensor align(const Tensor& x, const Dims& subscripts, int64_t count) {
  for (int64_t d = 0; d < x.dim(); ++d) {
    const int64_t first = std::ranges::find(subscripts, subscripts[d]) - subscripts.begin();
    if (first == d) continue;
    check(x.size(first) == x.size(d), "a subscript stands for the sizes {} and {} in the operand {}", x.size(first),
          x.size(d), x.sizes());
    Dims rest = subscripts;
    rest.erase(d);
    return align(movedim(call("aten::diagonal", x, 0, first, d), -1, first), rest, count);
  }
  const Tensor widened = view(x, x.sizes() + Dims::filled(count - x.dim(), 1));
  return call("aten::movedim", widened, Dims::range(x.dim()), subscripts);
}

Tensor take_out(std::vector<Tensor>& operands, int64_t position) {
  check(position >= 0 && position < operands.size(), "the path names operand {} of {}", position, operands.size());
  Tensor operand = operands[position];
  operands.erase(operands.begin() + position);
  return operand;
}

/// `path` lists the pairs to contract, each of whose results joins the end. Without it, they go from left to right.
Tensor einsum(const std::string& text, std::vector<Tensor> operands, const std::optional<Dims>& path) {
  const Equation equation(text, operands);
  const int64_t count = operands.size();
  check(!path || count == 1 || path->size() == 2 * (count - 1), "the path must have a pair for each of {} products",
        count - 1);
  for (int64_t i = 0; i < count; ++i) operands[i] = align(operands[i], equation.subscripts[i], equation.count);

  const Dims summed = Dims::range(equation.count).slice(equation.kept);
  if (count == 1) return summed.empty() ? operands[0] : sum(operands[0], summed);
  for (int64_t next = 0; operands.size() > 1; next += 2) {
    const auto [first, second] = path ? std::pair((*path)[next], (*path)[next + 1]) : std::pair<int64_t, int64_t>(0, 1);
    const Tensor b = take_out(operands, std::max(first, second));
    const Tensor a = take_out(operands, std::min(first, second));
    Dims finished;
    for (const int64_t d : summed) {
      if (std::all_of(operands.begin(), operands.end(), [d](const Tensor& x) { return x.size(d) == 1; }))
        finished.push_back(d);
    }
    operands.insert(path ? operands.end() : operands.begin(), contract(a, b, finished));
  }
  return view(operands[0], operands[0].sizes().slice(0, equation.kept));
}

/// The form in which each operand is followed by a list of numbers, and a last list may give the result's.
Value einsum_of_lists(Args args) {
  constexpr int64_t kLetters = 26;
  std::string text;
  std::vector<Tensor> operands;
  for (size_t i = 0; i < args.size(); i += 2) {
    const bool is_result = i + 1 == args.size();
    if (!is_result) operands.push_back(args[i].tensor());
    text += is_result ? "->" : i > 0 ? "," : "";
    for (const int64_t number : unbox<Dims>(args[is_result ? i : i + 1])) {
      check(number >= 0 && number < 2 * kLetters, "subscripts go from 0 to 51, but one is {}", number);
      text += static_cast<char>(number < kLetters ? 'A' + number : 'a' + number - kLetters);
    }
  }
  return einsum(text, operands, {});
}

Tensor tensordot(Tensor a, Tensor b, const Dims& a_dims, const Dims& b_dims) {
  const Dims rows = other_dims(a, a_dims);
  const Dims columns = other_dims(b, b_dims);
  check(a_dims.size() == b_dims.size(), "the dimensions {} and {} differ in number", a_dims, b_dims);
  for (int64_t i = 0; i < a_dims.size(); ++i) {
    const int64_t a_size = a.size(a_dims[i]);
    const int64_t b_size = b.size(b_dims[i]);
    check(a_size == b_size || a_size == 1 || b_size == 1, "dimension {} of {} doesn't match dimension {} of {}",
          a_dims[i], a.sizes(), b_dims[i], b.sizes());
    if (b_size == 1 && a_size != 1) a = call("aten::sum", a, a_dims[i], true, kw("dtype", a.dtype()));
    if (a_size == 1 && b_size != 1) b = call("aten::sum", b, b_dims[i], true, kw("dtype", b.dtype()));
  }
  return view(matmul(as_matrices(a, {}, rows, a_dims), as_matrices(b, {}, b_dims, columns)),
              sizes_at(a, rows) + sizes_at(b, columns));
}

Tensor bilinear(const Tensor& a, const Tensor& b, const Tensor& weight, const Tensor& bias) {
  check(a.dim() > 0 && weight.dim() == 3 && a.size(-1) == weight.size(1) &&
            b.sizes() == a.sizes().with(a.dim() - 1, weight.size(2)),
        "the inputs {} and {} don't fit the weight {}", a.sizes(), b.sizes(), weight.sizes());
  require_same_dtype(a, bias, "bias");
  const Tensor product = contiguous(einsum("...j,oij,...i->...o", {b, weight, a}, {}));
  return bias.defined() ? product + bias : product;
}

/// What `bilinear` decomposes to: each operand gains the dimensions listed for it, and their product is summed.
Tensor trilinear(const Tensor& a, const Tensor& b, const Tensor& c, const Dims& a_new, const Dims& b_new,
                 const Dims& c_new, const Dims& summed, Unused) {
  const auto widen = [](Tensor x, const Dims& added) {
    for (const int64_t dim : added) x = unsqueeze(x, dim);
    return x;
  };
  const Tensor last = widen(c, c_new);
  Dims early;
  for (const int64_t dim : summed) {
    if (last.size(dim) == 1) early.push_back(dim);
  }
  check(a.dim() + a_new.size() == last.dim() && b.dim() + b_new.size() == last.dim(),
        "the operands {}, {} and {} aren't widened to one rank", a.sizes(), b.sizes(), c.sizes());
  return call("aten::squeeze", contract(contract(widen(a, a_new), widen(b, b_new), early), last, summed), summed);
}

}  // namespace

void define_contractions(Definitions& ops) {
  ops.composite("aten::einsum(str equation, Tensor[] tensors, *, int[]? path=None) -> Tensor", einsum);
  ops.untyped(Operator::Kind::Composite, "aten::einsum.sublist(Tensor a, ...) -> Tensor", einsum_of_lists);
  ops.composite("aten::tensordot(Tensor self, Tensor other, int[] dims_self, int[] dims_other) -> Tensor", tensordot);
  ops.composite("aten::bilinear(Tensor input1, Tensor input2, Tensor weight, Tensor? bias=None) -> Tensor", bilinear);
  ops.composite(
      "aten::_trilinear(Tensor i1, Tensor i2, Tensor i3, int[] expand1, int[] expand2, int[] expand3, int[] sumdim, "
      "int unroll_dim=1) -> Tensor",
      trilinear);
}

}  // namespace rush::ops
