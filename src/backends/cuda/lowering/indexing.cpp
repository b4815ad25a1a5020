// Operators that read or write at positions which a tensor holds.
#include "backends/cuda/lowering/elementwise.h"
#include "core/format.h"
#include "core/layout.h"
#include "ops/dispatch/arguments.h"
#include "ops/dispatch/modes.h"
#include "ops/dispatch/promotion.h"

namespace rush::cuda {
namespace {

using ops::Combine;

Tensor with_a_dimension(const Tensor& x) { return x.dim() == 0 ? viewed(x, {1}, {1}) : x; }

/// Declares `name`, which moves with the index space along all dimensions of `x` but `dim`, and that one's `size` and
/// `stride`.
Kernel& add_indexed(Kernel& kernel, std::string_view name, const Tensor& x, int64_t dim) {
  return kernel.array(name, x, x.strides().with(dim, 0)).integer("size", x.size(dim)).integer("stride", x.stride(dim));
}

void lower_gather(Program& program, const Instruction& call) {
  const Tensor x = with_a_dimension(call["self"].tensor());
  const Tensor y = with_a_dimension(call.results[0]);
  const int64_t dim = wrap_dim(call["dim"].to_int(), x.dim());
  const Tensor& index = call["index"].tensor();
  Kernel kernel("gather", y.sizes());
  kernel.array("y", y).array("index", call.is("aten::gather") ? index : along(index, dim, y.dim()));
  program.allow_faults(add_indexed(kernel, "x", x, dim));
  program.launch(kernel.code("  *y = x[checked(*index, size) * stride];"));
}

void lower_ravel_index(Program& program, const Instruction& call) {
  const Tensor& y = call.results[0];
  Kernel kernel("ravel_index", y.sizes());
  program.allow_faults(kernel.array("y", y).code("  int64 position = 0;"));
  for (size_t d = 0; d < call["indices"].items().size(); ++d) {
    kernel.array(fmt::format("index{}", d), call["indices"][d].tensor())
        .number(fmt::format("size{}", d), call["size"][d], DType::Int64)
        .number(fmt::format("stride{}", d), call["stride"][d], DType::Int64)
        .code(fmt::format(
            "  position += stride{0} * checked(*index{0} + (*index{0} < 0 && *index{0} >= -size{0} ? size{0} : 0), "
            "size{0});",
            d));
  }
  program.launch(kernel.code("  *y = position;"));
}

bool has_narrow_sizes(const Instruction& call) {
  return std::ranges::all_of(ops::unbox<Dims>(call["size"]), [](int64_t size) { return size <= INT32_MAX; });
}

/// Where several elements go to one place, they are combined in no fixed order, as on PyTorch's GPU back end.
void scatter_into(Program& program, const Instruction& call, const Tensor& target) {
  const Tensor& index = call["index"].tensor();
  const Tensor& source = call["source"].tensor();
  const auto how = static_cast<Combine>(call["combine"].to_int());
  const int64_t dim = wrap_dim(call["dim"].to_int(), target.dim());

  // A bad index must leave the target as it was.
  if (call.is_update()) {
    const Tensor distinct = viewed(index, distinct_sizes(index.type()), index.strides());
    Kernel check("check_indices", distinct.sizes());
    program.allow_faults(check.array("index", distinct).integer("size", target.size(dim)));
    program.launch(check.code("  checked(*index, size);"));
  }

  Kernel kernel("scatter", index.sizes());
  kernel.array("source", source, source.strides()).array("index", index).type("T", target.dtype());
  program.allow_faults(add_indexed(kernel, "y", target, dim));
  kernel.code("  T* const place = y + checked(*index, size) * stride;\n  const T b = convert<T>(*source);");
  if (how == Combine::Replace) return program.launch(kernel.code("  *place = b;"));
  if (how == Combine::Sum && is_floating(target.dtype())) return program.launch(kernel.code("  atomicAdd(place, b);"));
  constexpr std::string_view kCombinations[] = {"b", "a + b", "a * b", "larger(a, b)", "smaller(a, b)"};
  program.launch(kernel.code(fmt::format(R"(
  union Word {{ T number; {0} bits; }} seen = {{*place}}, before;
  do {{
    before = seen;
    const T a = before.number;
    seen.bits = atomicCAS(({0}*)place, before.bits, Word{{{1}}}.bits);
  }} while (seen.bits != before.bits);)",
                                         size_of(target.dtype()) == 4 ? "unsigned" : "unsigned long long",
                                         kCombinations[static_cast<size_t>(how)])));
}

void lower_scatter(Program& program, const Instruction& call) {
  const Tensor& y = call.results[0];
  if (call.is_update()) return scatter_into(program, call, y);
  const bool replaces = static_cast<Combine>(call["combine"].to_int()) == Combine::Replace;
  const DType combined = replaces ? y.dtype() : ops::compute_dtype(y.dtype());
  const Tensor target = combined == y.dtype() ? y : compiler::new_buffer(TensorType::contiguous(combined, y.sizes()));
  copy(program, target, call["self"].tensor());
  scatter_into(program, call, target);
  if (combined != y.dtype()) copy(program, y, target);
}

constexpr Lowering kIndexing[] = {
    {"gather index_select", lower_gather},
    {"ravel_index", lower_ravel_index, has_narrow_sizes},
    {"scatter scatter_", lower_scatter},
};

}  // namespace

std::span<const Lowering> indexing_lowerings() { return kIndexing; }

}  // namespace rush::cuda
