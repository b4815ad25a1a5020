// Primitives for a batch of sequences that are padded to one length. They give zeros at the padded places.
#include <algorithm>

#include "base/parallel.h"
#include "core/layout.h"
#include "kernels/matmul.h"
#include "ops/aten/math/fusion.h"
#include "ops/aten/math/packing.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

/// A key whose score is lowered by this much gets no weight. Early BERT masks with just this number.
constexpr float kMasked = -10000;

/// For each sequence, the number of tokens up to the last that some query sees, or whose factor isn't zero.
void prepare_count_tokens(Step& step, const Tensor& mask, const std::vector<Tensor>& factors, int64_t batch,
                          int64_t length) {
  const Operand out = step.output(DType::Int64, {batch});
  const Dims sizes = broadcast_sizes(distinct_sizes(mask.type()), {batch, 1, 1, length});
  const Tensor distinct = mask.view_at(distinct_sizes(mask.type()), mask.strides(), mask.offset());
  const Operand masks = step.input(distinct, TensorType::contiguous(DType::Float32, sizes));
  std::vector<Operand> weights(factors.size());
  std::ranges::transform(factors, weights.begin(), [&](const Tensor& x) { return step.input(x, DType::Float64); });
  step.run([=, rows = sizes[1] * sizes[2]](const Memory& m) {
    parallel_each(batch, rows * length, [&](int64_t sequence) {
      int64_t count = 0;
      const auto extend = [&](const auto* values, const auto& is_padding) {
        int64_t end = length;
        while (end > count && is_padding(values[end - 1])) --end;
        count = end;
      };
      for (int64_t row = 0; row < rows; ++row)
        extend(m.get<float>(masks) + (sequence * rows + row) * length, [](float x) { return x <= kMasked; });
      if (count == 0) count = length;  // With every key lowered alike, they all count again.
      for (const Operand weight : weights)
        extend(m.get<double>(weight) + sequence * length, [](double x) { return x == 0; });
      m.get<int64_t>(out)[sequence] = count;
    });
  });
}

void prepare_padded_linear(Step& step, const Tensor& counts, const Tensor& x, const Tensor& weight,
                           const Epilogue& epilogue) {
  if (is_half(weight.dtype())) return prepare_half_product(step, x, weight, counts, epilogue);
  const kernels::MatmulShape shape{x.sizes().slice(0, x.dim() - 1).product(), weight.size(0), weight.size(1)};
  const auto layout = TensorType::contiguous(DType::Float32, x.sizes().with(x.dim() - 1, shape.n));
  const Operand c = step.output(x.dtype(), layout.sizes, DType::Float32);
  if (!step.needs_kernel()) return;

  const Operand rows = step.input(counts);
  const Operand a = step.input(x, DType::Float32);
  const Operand b = packed_weight(step, weight);
  const EpilogueOperands tail(step, epilogue, layout, shape.n);
  step.run([=, batch = counts.numel()](const Memory& m) {
    kernels::padded_matmul(shape, {m.get<int64_t>(rows), static_cast<size_t>(batch)}, m.get<float>(a), m.get<float>(b),
                           m.get<float>(c), tail(m));
  });
}

}  // namespace

void define_padded_batches(Definitions& ops) {
  ops.primitive("rush::count_tokens(Tensor mask, Tensor[] factors, int batch, int length) -> Tensor",
                prepare_count_tokens);
  ops.primitive("rush::padded_linear(Tensor counts, Tensor input, Tensor weight, Epilogue) -> Tensor",
                prepare_padded_linear);
}

}  // namespace rush::ops
