// The step that the pass `fuse_separable_blocks` makes of neighbouring convolutions.
#include <optional>

#include "core/layout.h"
#include "kernels/separable.h"
#include "ops/aten/math/fusion.h"
#include "ops/aten/nn/windows.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

using Block = kernels::SeparableBlock;

/// One of the convolutions, given as the arguments of `rush::convolution` after its input. An absent one has none.
class BlockLayer {
 public:
  explicit BlockLayer(const List& arguments) : arguments_(arguments.items()) {}

  int64_t channels(int64_t dim) const { return arguments_.empty() ? 0 : weight().size(dim); }
  kernels::Window window(int64_t d, const Tensor& x) const {
    const auto dims = [&](size_t i) { return unbox<Dims>(arguments_[i]); };
    return Sliding::uneven(2, dims(1), dims(2), dims(3)).along(d, x, weight());
  }

  /// Gives the function that finds its operands.
  auto declare(Step& step, const Block& block, Block::Part part, const TensorType& result) const {
    Operand packed;
    std::optional<EpilogueOperands> tail;
    if (!arguments_.empty()) {
      packed = step.derive(step.input(weight(), DType::Float32), block.packing_format(part),
                           block.packed_size(part) * sizeof(float), [block, part](void* to, const void* from) {
                             block.pack(part, static_cast<const float*>(from), static_cast<float*>(to));
                           });
      tail.emplace(step, Unbox<Epilogue>::from(&arguments_[arguments_.size() - kWidth<Epilogue>]), result, channels(0));
    }
    return [packed, tail](const Memory& m) {
      return tail ? Block::Layer{m.get<float>(packed), (*tail)(m)} : Block::Layer();
    };
  }

 private:
  const Tensor& weight() const { return arguments_[0].tensor(); }

  const std::vector<Value>& arguments_;
};

void prepare_separable(Step& step, const Tensor& x, const List& first, const List& second, const List& third,
                       bool with_means) {
  const BlockLayer expansion(first);
  const BlockLayer depthwise(second);
  const BlockLayer projection(third);
  const int64_t channels = depthwise.channels(0);
  const kernels::ConvolutionShape middle{
      x.size(0), channels, channels, channels, depthwise.window(0, x), depthwise.window(1, x)};
  const Block block({expansion.channels(1), middle, projection.channels(0)});

  const Dims sizes{middle.batch, third.items().empty() ? channels : projection.channels(0), middle.height.output,
                   middle.width.output};
  const TensorType layout = channels_last(DType::Float32, sizes);
  const Operand y = step.output(layout, layout);
  const Operand means = with_means ? step.output(DType::Float32, {middle.batch, channels, 1, 1}) : Operand();
  const Operand image = step.input(x, channels_last(DType::Float32, x.sizes()));
  const auto expand = expansion.declare(step, block, Block::Part::Expansion, layout);
  const auto filter = depthwise.declare(step, block, Block::Part::Depthwise, layout);
  const auto project = projection.declare(step, block, Block::Part::Projection, layout);
  const Operand scratch = step.scratch(block.scratch_size() * sizeof(float));
  step.flops = 2.0 * middle.batch * channels *
               (x.size(2) * x.size(3) * expansion.channels(1) +
                sizes[2] * sizes[3] * (middle.height.taps * middle.width.taps + projection.channels(0)));
  step.run([=](const Memory& m) {
    block.run({m.get<float>(image), expand(m), filter(m), project(m), m.get<float>(y), m.get<float>(means),
               m.get<float>(scratch)});
  });
}

}  // namespace

void define_separable_blocks(Definitions& ops) {
  ops.primitive("rush::separable(Tensor input, Any expansion, Any depthwise, Any projection, bool means) -> Any",
                prepare_separable);
}

}  // namespace rush::ops
