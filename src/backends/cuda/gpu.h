#pragma once

#include "backends/cuda/kernel_cache.h"
#include "backends/cuda/runtime.h"
#include "compiler/device_backend.h"

namespace rush::cuda {

/// The back end of one NVIDIA GPU.
class Gpu final : public compiler::DeviceBackend {
 public:
  /// It lives for as long as the process. Throws an UnsupportedError that names what is missing: the plug-in, the
  /// driver or the device.
  static Gpu& open(int index);

  Gpu(int index, Runtime& runtime);

  Runtime& runtime() const { return runtime_; }
  KernelCache& kernels() const { return *kernels_; }

  std::string_view name() const override { return name_; }

  std::shared_ptr<std::byte> allocate(int64_t bytes) override;
  void upload(std::byte* to, const std::byte* from, int64_t bytes) override { runtime_.upload(to, from, bytes); }
  void download(std::byte* to, const std::byte* from, int64_t bytes) override { runtime_.download(to, from, bytes); }

  bool supports(const compiler::Instruction& instruction) const override;
  std::span<const compiler::Pass> passes() const override;
  std::unique_ptr<compiler::Executable> compile(compiler::Dataflow dataflow, const compiler::Target& target,
                                                compiler::PlanConstants& constants) const override;

 private:
  std::string name_;
  Runtime& runtime_;
  std::unique_ptr<KernelCache> kernels_;
};

}  // namespace rush::cuda
