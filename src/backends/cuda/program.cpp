#include "backends/cuda/program.h"

#include <algorithm>
#include <utility>

#include "backends/cuda/gpu.h"
#include "base/watchdog.h"
#include "core/copy.h"
#include "core/format.h"
#include "core/layout.h"

namespace rush::cuda {

using namespace compiler;

Program::Program(const Gpu& gpu, const Dataflow& dataflow, const Target& target, PlanConstants& constants)
    : gpu_(gpu), target_(target), constants_(constants) {
  for (const Tensor& input : dataflow.inputs) externals_.emplace(input.storage().get(), externals_.size());
  for (const auto& output : dataflow.outputs) externals_.emplace(output.get(), externals_.size());
}

Runtime& Program::runtime() const { return gpu_.runtime(); }

void Program::begin(const Instruction& instruction) {
  flops_.push_back(0);
  is_updating_ = instruction.is_update();
  if (is_updating_) first_versions_[instruction.results[0].storage().get()] = memory_of(instruction.args[0].tensor());
}

void Program::launch(Kernel& kernel) {
  // The host hears of a fault only after the run, so the updates that follow one must hold back by themselves.
  if (is_updating_ && fault_.defined()) {
    kernel.array("earlier_fault", fault_, {}).code_first("if (((Fault*)earlier_fault)->stage != 0) return;");
  }
  Kernel::Written written = kernel.write();
  KernelSource source = std::exchange(written.source, {});
  const size_t number = std::ranges::find(sources_, source.text, &KernelSource::text) - sources_.begin();
  if (number == sources_.size()) sources_.push_back(std::move(source));
  steps_.push_back({flops_.size() - 1, std::move(written), number});
  checkpoint();
}

void Program::call(std::unique_ptr<LibraryCall> call, const CallArrays& arrays) {
  const Tensor workspace = new_buffer(TensorType::contiguous(DType::UInt8, {call->workspace_size()}));
  Kernel::Written operands{.arguments = std::vector<std::byte>(sizeof(LibraryOperands))};
  size_t place = 0;
  for (const Tensor& x : {arrays.x, arrays.weight, arrays.y, arrays.bias, arrays.residual, workspace}) {
    if (x.defined()) operands.arrays.emplace_back(x, place);
    place += sizeof(void*);
  }
  steps_.push_back({flops_.size() - 1, std::move(operands), 0, std::move(call)});
}

void Program::allow_faults(Kernel& kernel) {
  if (!fault_.defined()) {
    const Tensor fault = new_buffer(TensorType::contiguous(DType::Int64, {sizeof(Fault) / sizeof(int64_t)}));
    launch(Kernel("clear_fault", fault.sizes()).array("word", fault).code("*word = 0;"));
    fault_ = fault;
  }
  kernel.array("fault", fault_, {}).integer("stage", flops_.size()).code(R"(
    const auto checked = [&](int64 index, int64 size) {
      if (index >= 0 && index < size) return int(index);
      raise((Fault*)fault, stage, index, size);
      return 0;
    };
    const auto divisor = [&](int64 number) {
      if (number == 0) raise((Fault*)fault, stage, 0, -1);
      return number == 0 ? 1 : number;
    };)");
}

bool Program::suits_library(const Tensor& x) const {
  if (external_index(x) >= 0 && !(target_.is_eager && target_.has_aligned_inputs)) return false;
  return is_constant(x) || x.offset() * size_of(x.dtype()) % kLibraryAlignment == 0;
}

Tensor Program::pack(const Tensor& constant, const TensorType& layout) {
  const Tensor packed = new_buffer(layout);
  const auto lay_out = [&](const Tensor& elements) {
    const Tensor copy = Tensor::empty(layout);
    StridedCopy(layout, elements.type())(copy.mutable_bytes(), elements.bytes());
    return upload(copy);
  };
  packed_[packed.storage()] =
      constants_.packed(constant, fmt::format("{} {}{}", gpu_.name(), layout, layout.strides), lay_out);
  return packed;
}

const Storage* Program::memory_of(const Tensor& x) const {
  const auto found = first_versions_.find(x.storage().get());
  return found == first_versions_.end() ? x.storage().get() : found->second;
}

int Program::external_index(const Tensor& x) const {
  const auto found = externals_.find(memory_of(x));
  return found == externals_.end() ? -1 : found->second;
}

const std::byte* Program::constant_address(const Tensor& x) {
  const int64_t width = size_of(x.dtype());
  if (const auto found = packed_.find(x.storage()); found != packed_.end()) return found->second + x.offset() * width;
  if (!is_constant(x)) return nullptr;
  // All views of one stretch share a copy, as do an embedding and the product that is tied to it.
  const Tensor stretch(x.storage(), TensorType::contiguous(x.dtype(), {extent(x.type())}), x.offset());
  return constants_.packed(stretch, gpu_.name(), [&](const Tensor& elements) { return upload(elements); });
}

/// `elements` is dense.
std::shared_ptr<Storage> Program::upload(const Tensor& elements) const {
  Accelerator* device = gpu_.device();
  std::shared_ptr<Storage> copy = Storage::allocate(extent(elements.type()) * size_of(elements.dtype()), device);
  device->upload(copy->read_on(device), static_cast<const std::byte*>(elements.bytes()), copy->size());
  return copy;
}

}  // namespace rush::cuda
