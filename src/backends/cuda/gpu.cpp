#include "backends/cuda/gpu.h"

#include <cstdlib>
#include <filesystem>
#include <map>

#include "backends/cpu/backend.h"
#include "backends/cuda/executable.h"
#include "backends/cuda/lowering/lowering.h"
#include "base/budget.h"
#include "base/check.h"
#include "base/shared_library.h"
#include "compiler/passes/passes.h"

namespace rush::cuda {
namespace {

using namespace compiler;

void mark_elementwise(Dataflow& dataflow) {
  for (Instruction& instruction : dataflow.instructions) {
    instruction.is_elementwise = fits_in_loop(instruction);
    instruction.loop_dtype = DType::Float32;  // A generated kernel can mix dtypes, so none is kept apart.
  }
}

constexpr Pass kPasses[] = {
    {"fuse_epilogues", fuse_epilogues},
    {"scale_weights", [](Dataflow& dataflow) { scale_weights(dataflow, [](const Instruction&) { return true; }); }},
    {"fuse_elementwise",
     [](Dataflow& dataflow) {
       mark_elementwise(dataflow);
       fuse_elementwise(dataflow);
     }},
    {"choose_layouts", choose_layouts},
};

/// The variable RUSHLIGHT_CUDA_PLUGIN names the file. Otherwise it lies beside this code, or where the loader looks.
std::string plug_in_path() {
  constexpr const char* kFile = "librushlight_cuda.so";
  if (const char* chosen = std::getenv("RUSHLIGHT_CUDA_PLUGIN")) return chosen;
  const std::filesystem::path folder = folder_of_this_code();
  for (const char* relative : {".", "../lib"}) {
    std::error_code absent;
    if (std::filesystem::exists(folder / relative / kFile, absent)) return folder / relative / kFile;
  }
  return kFile;
}

Runtime& open_runtime(int index) {
  const auto find = [](std::string_view what, const char* library, const char* name) {
    try {
      return find_function(library, name);
    } catch (const UnsupportedError& error) {
      fail<UnsupportedError>("CUDA can't be used, because {} is missing: {}", what, error.what());
    }
  };
  find("NVIDIA's driver", "libcuda.so.1", "cuInit");
  const auto open = reinterpret_cast<OpenRuntime>(
      find("Rushlight's CUDA plug-in, or a library that it uses,", plug_in_path().c_str(), kOpenRuntime));
  try {
    Runtime* runtime = open(kRuntimeVersion, index, [](const char* message) { fail("{}", message); });
    check(runtime != nullptr, "the plug-in was built for another version of Rushlight");
    return *runtime;
  } catch (const Error& error) {
    fail<UnsupportedError>("CUDA can't be used: {}", error.what());
  }
}

}  // namespace

Gpu& Gpu::open(int index) {
  struct Opened {
    Mutex mutex;
    std::map<int, std::unique_ptr<Gpu>> by_index;
  };
  Opened& opened = made_once([] { return Opened(); });
  const std::lock_guard lock(opened.mutex);
  std::unique_ptr<Gpu>& gpu = opened.by_index[index];
  if (!gpu) gpu = std::make_unique<Gpu>(index, open_runtime(index));
  return *gpu;
}

Gpu::Gpu(int index, Runtime& runtime)
    : DeviceBackend(cpu::backend()),
      name_(fmt::format("cuda:{}", index)),
      runtime_(runtime),
      kernels_(std::make_unique<KernelCache>(runtime)) {}

std::shared_ptr<std::byte> Gpu::allocate(int64_t bytes) {
  Charge charge(bytes);
  std::byte* memory = runtime_.allocate(std::max<int64_t>(bytes, 1));
  check(memory != nullptr, "out of memory: could not allocate {} bytes on {}", bytes, name_);
  return {memory, [this, charge = std::move(charge)](std::byte* unused) mutable {
            runtime_.release(unused);
            charge = {};
          }};
}

bool Gpu::supports(const Instruction& instruction) const { return can_lower(instruction); }

std::span<const Pass> Gpu::passes() const { return kPasses; }

std::unique_ptr<Executable> Gpu::compile(Dataflow dataflow, const Target& target, PlanConstants& constants) const {
  return std::make_unique<GpuExecutable>(*this, std::move(dataflow), target, constants);
}

}  // namespace rush::cuda
