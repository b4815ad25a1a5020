#include <algorithm>

#include "base/budget.h"
#include "ops/aten/tensor/indices.h"
#include "ops/aten/tensor/memory_format.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

using Tensors = std::vector<Tensor>;
using OptionalInt = std::optional<int64_t>;

Tensor repeat(const Tensor& x, const Dims& counts) {
  check(counts.size() >= x.dim(), "the repeats {} are fewer than the dimensions of {}", counts, x.sizes());
  const Dims sizes = Dims::filled(counts.size() - x.dim(), 1) + x.sizes();
  Dims spaced;
  Dims tiled;
  Dims merged;
  for (int64_t d = 0; d < counts.size(); ++d) {
    check(counts[d] >= 0, "the repeats {} include a negative number", counts);
    spaced = std::move(spaced) + Dims{1, sizes[d]};
    tiled = std::move(tiled) + Dims{counts[d], sizes[d]};
    merged.push_back(checked_mul(counts[d], sizes[d]));
  }
  return view(copy_as(view(x, spaced), TensorType::contiguous(x.dtype(), tiled)), merged);
}

Tensor tile(const Tensor& x, const Dims& counts) {
  return repeat(x, Dims::filled(std::max<int64_t>(x.dim() - counts.size(), 0), 1) + counts);
}

/// Each position of `counts`, as many times over as it says there.
void prepare_repeated_positions(Step& step, const Tensor& counts, int64_t total) {
  const Operand in = step.input(counts, DType::Int64);
  const Operand out = step.output(counts.dtype(), {total}, DType::Int64);
  step.run([=, size = counts.numel()](const Memory& m) {
    int64_t done = 0;
    for (int64_t i = 0; i < size; ++i) {
      const int64_t count = m.get<int64_t>(in)[i];
      check(count >= 0, "the repeats include the negative number {}", count);
      check(count <= total - done, "the repeats add up to more than the output size {}", total);
      std::fill_n(m.get<int64_t>(out) + done, count, i);
      done += count;
    }
    check(done == total, "the repeats add up to {}, but the output size is {}", done, total);
  });
}

Tensor repeated_positions(const Tensor& counts, OptionalInt total) {
  require_index_dtype(counts);
  check(counts.dim() == 1, "the repeats {} must have one dimension", counts.sizes());
  return call("rush::repeated_positions", counts, total ? *total : call<int64_t>("aten::item", sum(counts)));
}

Tensor repeat_each(const Tensor& input, const Value& counts, OptionalInt along, OptionalInt total) {
  const Tensor x = along ? input : flatten(input);
  const int64_t size = x.size(along.value_or(0));
  const int64_t dim = wrap_dim(along.value_or(0), x.dim());
  if (counts.is_tensor()) return index_select(x, dim, repeated_positions(expand(counts.tensor(), {size}), total));

  check(counts.to_int() >= 0, "the repeats must not be negative, but they are {}", counts.to_int());
  const int64_t merged = checked_mul(size, counts.to_int());
  check(total.value_or(merged) == merged, "the repeats add up to {}, but the output size is {}", merged,
        total.value_or(0));
  const Tensor spaced = unsqueeze(x, dim + 1);
  const Tensor copies =
      copy_as(spaced, TensorType::contiguous(x.dtype(), spaced.sizes().with(dim + 1, counts.to_int())));
  return view(copies, x.sizes().with(dim, merged));
}

Tensors broadcast_all(Tensors tensors) {
  Dims sizes;
  for (const Tensor& x : tensors) sizes = broadcast_sizes(sizes, x.sizes());
  for (Tensor& x : tensors) x = expand(x, sizes);
  return tensors;
}

Tensors meshgrid(Tensors axes, const std::string& indexing) {
  check(indexing == "ij" || indexing == "xy", "indexing must be 'ij' or 'xy', but it is '{}'", indexing);
  check(!axes.empty(), "there are no tensors to make a grid of");
  const int64_t rank = axes.size();
  for (int64_t i = 0; i < rank; ++i) {
    check(axes[i].dim() <= 1, "the tensor {} has more than one dimension", axes[i].sizes());
    check(axes[i].dtype() == axes[0].dtype(), "the dtypes {} and {} differ", axes[0].dtype(), axes[i].dtype());
    const int64_t dim = indexing == "xy" && rank > 1 && i < 2 ? 1 - i : i;
    axes[i] = view(axes[i], Dims::filled(rank, 1).with(dim, axes[i].numel()));
  }
  return broadcast_all(std::move(axes));
}

Tensor cartesian_product(const Tensors& axes) {
  if (axes.size() == 1) return axes[0];
  return flatten(stack(meshgrid(axes, "ij"), -1), 0, -2);
}

/// Every choice of `count` elements, in the order of their positions.
Tensor combinations(const Tensor& x, int64_t count, bool with_replacement) {
  check(x.dim() == 1 && count >= 0, "the input {} must be a vector, and r = {} not negative", x.sizes(), count);
  if (count == 0) return zeros({0}, x.dtype());
  // With fewer than two elements, nothing would limit the number of dimensions of the grids below.
  if (x.numel() < 2) {
    const int64_t choices = with_replacement || count == 1 ? x.numel() : 0;
    return clone(expand(unsqueeze(narrow(x, 0, 0, choices), 1), {choices, count}));
  }
  check_allocatable(count, sizeof(int64_t));
  const int64_t tuples = Dims::filled(count, x.numel()).product();
  const Tensor all = reshape(cartesian_product(Tensors(count, arange(x.numel()))), {tuples, count});
  const Tensor rising = call("aten::all", ge(call("aten::diff", all), with_replacement ? 0 : 1), 1);
  return call("aten::take", x, call("aten::index", all, Tensors{rising}));
}

}  // namespace

void define_repeats(Definitions& ops) {
  ops.composite("aten::repeat(Tensor self, SymInt[] repeats) -> Tensor", repeat);
  ops.composite("aten::tile(Tensor self, SymInt[] dims) -> Tensor", tile);
  ops.primitive("rush::repeated_positions(Tensor repeats, int total) -> Tensor", prepare_repeated_positions);
  ops.composite("aten::repeat_interleave.Tensor(Tensor repeats, *, SymInt? output_size=None) -> Tensor",
                repeated_positions);
  ops.composite(
      "aten::repeat_interleave(Tensor self, Tensor|SymInt repeats, int? dim=None, *, SymInt? output_size=None) -> "
      "Tensor",
      repeat_each);

  ops.composite("aten::broadcast_tensors(Tensor[] tensors) -> Tensor[]", broadcast_all);
  ops.composite("aten::meshgrid(Tensor[] tensors, *, str indexing='ij') -> Tensor[]", meshgrid);
  ops.composite("aten::cartesian_prod(Tensor[] tensors) -> Tensor", cartesian_product);
  ops.composite("aten::combinations(Tensor self, int r=2, bool with_replacement=False) -> Tensor", combinations);
}

}  // namespace rush::ops
