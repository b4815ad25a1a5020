#include "backends/cpu/backend.h"

#include <algorithm>

#include "backends/cpu/executable.h"
#include "backends/cpu/passes/passes.h"
#include "base/context.h"
#include "compiler/passes/passes.h"

namespace rush::cpu {
namespace {

constexpr Pass kPasses[] = {
    {"fold_padding", fold_padding},
    {"fuse_epilogues", fuse_epilogues},
    {"fuse_requantization", fuse_requantization},
    {"scale_short_filters", scale_short_filters},
    {"fold_gates", fold_gates},
    {"fuse_separable_blocks", fuse_separable_blocks},
    {"fuse_elementwise", fuse_elementwise},
    {"choose_layouts", choose_layouts},
};

class CpuBackend final : public Backend {
 public:
  std::string_view name() const override { return "cpu"; }

  std::shared_ptr<Storage> allocate(int64_t bytes) const override { return Storage::allocate(bytes); }
  void upload(std::byte* to, const std::byte* from, int64_t bytes) const override { std::copy_n(from, bytes, to); }
  void download(std::byte* to, const std::byte* from, int64_t bytes) const override { std::copy_n(from, bytes, to); }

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
