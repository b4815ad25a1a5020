#include "backends/cuda/lowering/folds.h"

#include <algorithm>

#include "core/format.h"

namespace rush::cuda {
namespace {

/// Few, long rows would leave most of the GPU idle, so each is cut into parts, which a second kernel combines.
int64_t count_parts(int64_t rows, int64_t length) {
  constexpr int64_t kBusyTeams = 8192;
  constexpr int64_t kShortestPart = 2048;
  return std::max<int64_t>(std::min(kBusyTeams / rows, length / kShortestPart), 1);
}

Kernel fold_terms(const Fold& fold, int64_t parts) {
  Kernel kernel("fold", fold.sizes);
  kernel.reducing(fold.dims, parts).type("T", fold.computed);
  for (const auto& [name, x] : fold.arrays) kernel.array(name, x);
  if (fold.declare) fold.declare(kernel);
  kernel.code(fmt::format(R"(
  const auto combine = [](T a, T b) -> T {{ return {}; }};
  T value = {};
  each([&](auto at) {{ value = combine(value, {}); }});
  value = team.reduce(value, combine);
  if (!is_live || team.member != 0) return;)",
                          fold.combine, fold.neutral, fold.term));
  return kernel;
}

void fold_whole_rows(Program& program, const Fold& fold, const Tensor& y) {
  Kernel kernel = fold_terms(fold, 1);
  if (fold.finish) fold.finish(kernel);
  program.launch(kernel.array("y", y).type("Y", y.dtype()).code("  *y = convert<Y>(value);"));
}

}  // namespace

void lower_fold(Program& program, const Fold& fold, const Tensor& y) {
  const int64_t parts = count_parts(y.numel(), fold.sizes.product() / y.numel());
  if (parts == 1) return fold_whole_rows(program, fold, y);

  const int64_t dim = fold.dims[0];
  const Tensor partial = compiler::new_buffer(TensorType::contiguous(fold.computed, y.sizes().with(dim, parts)));
  Kernel first = fold_terms(fold, parts);
  first.array("y", viewed(partial, y.sizes(), partial.strides())).integer("part_stride", partial.stride(dim));
  program.launch(first.code("  y.start[part * part_stride] = value;"));
  fold_whole_rows(program,
                  {partial.sizes(),
                   fold.dims,
                   {{"x", partial}},
                   fold.computed,
                   "x[at]",
                   fold.combine,
                   fold.neutral,
                   nullptr,
                   fold.finish},
                  y);
}

}  // namespace rush::cuda
