#include "backends/cpu/backend.h"

#include "backends/cpu/executable.h"
#include "backends/cpu/passes/passes.h"
#include "base/context.h"
#include "compiler/passes/passes.h"

namespace rush::cpu {
namespace {

void scale_short_filters(Dataflow& dataflow) {
  // Beyond this, scaling the result is less than 1% of the work, and scaling the weights would slow the first call.
  constexpr int64_t kLongestFilter = 96;
  scale_weights(dataflow, [](const Instruction& product) {
    const Tensor& weight = product["weight"].tensor();
    return product.is("rush::convolution") && weight.numel() <= kLongestFilter * weight.size(0);
  });
}

constexpr Pass kPasses[] = {
    {"share_heads", share_heads},
    {"fold_padding", fold_padding},
    {"widen_halves", widen_halves},
    {"find_integer_products", find_integer_products},
    {.name = "fuse_epilogues", .run = fuse_epilogues, .outlasts_resizing = true},
    {"skip_padding", skip_padding, &Target::skips_padding},
    {"narrow_to_demand", narrow_to_demand},
    {"read_compressed_weights", read_compressed_weights},
    {"fuse_quantization", fuse_quantization},
    {"fuse_requantization", fuse_requantization},
    {"scale_short_filters", scale_short_filters},
    {"fold_gates", fold_gates},
    {"fuse_separable_blocks", fuse_separable_blocks},
    {"fuse_elementwise", fuse_elementwise},
    {"choose_layouts", choose_layouts},
    {"drop_copies", drop_copies},
    {"place_convolutions", place_convolutions},
    {"form_bands", form_bands},
    {"place_loops", place_loops},
};

class CpuBackend final : public Backend {
 public:
  std::string_view name() const override { return "cpu"; }
  Accelerator* device() const override { return nullptr; }

  bool supports(const Instruction& /*instruction*/) const override { return true; }
  std::span<const Pass> passes() const override { return kPasses; }

  std::unique_ptr<Executable> compile(Dataflow dataflow, const Target& target,
                                      PlanConstants& constants) const override {
    // Primitives choose their kernels by the context, as they do in an eager call.
    const ContextScope scope;
    context().threads = target.threads;
    context().winograd = target.winograd;
    return std::make_unique<CpuExecutable>(std::move(dataflow), constants);
  }
};

}  // namespace

const compiler::Backend& backend() {
  static constinit const CpuBackend cpu;
  return cpu;
}

}  // namespace rush::cpu
