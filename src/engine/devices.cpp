#include "rushlight/jit/devices.h"

#include <algorithm>
#include <charconv>

#include "backends/cuda/gpu.h"
#include "base/check.h"
#include "core/format.h"
#include "core/layout.h"
#include "program/ir/instance.h"
#include "program/module/access.h"
#include "rushlight/ops/call.h"
#include "rushlight/ops/functions.h"

namespace rush {
namespace {

/// Null for the CPU.
cuda::Gpu* find_gpu(const Device& device) {
  const std::string_view name = device.name;
  if (name == "cpu" || name == "cpu:0") return nullptr;
  if (name == "cuda") return &cuda::Gpu::open(0);
  int index = -1;
  const bool is_numbered =
      name.starts_with("cuda:") && std::from_chars(name.begin() + 5, name.end(), index).ptr == name.end();
  check<UnsupportedError>(is_numbered && index >= 0, "the device must be 'cpu', 'cuda' or 'cuda:N', but it is '{}'",
                          name);
  return &cuda::Gpu::open(index);
}

cuda::Gpu& require_gpu(const Device& device) {
  cuda::Gpu* gpu = find_gpu(device);
  check(gpu != nullptr, "the device must be a GPU, but it is '{}'", device.name);
  return *gpu;
}

}  // namespace

Device device_of(const Tensor& tensor) {
  const Accelerator* device = tensor.storage()->device();
  return device == nullptr ? Device() : Device{std::string(device->name())};
}

bool is_on_cpu(const Tensor& tensor) { return tensor.storage()->device() == nullptr; }

Tensor to(const Tensor& tensor, const Device& device) {
  Accelerator* const destination = find_gpu(device);
  if (tensor.storage()->device() == destination) return tensor;
  const Tensor copy = clone(tensor);
  copy.storage()->move_to(destination);
  return copy;
}

void to(const nn::Ref<>& module, const Device& device) {
  Accelerator* const destination = find_gpu(device);
  const nn::Edit edit(*module, nn::Reach::Tree);
  for (const auto& [path, part] : module->named_modules()) {
    if (auto* instance = part.as<ir::Instance>()) instance->device = destination;
  }
  // A weight that can't move is copied whenever it is needed on the other side.
  for (const Tensor& parameter : module->parameters()) parameter.storage()->move_to(destination);
  for (const Tensor& buffer : module->buffers()) buffer.storage()->move_to(destination);
}

Value call_operator_on_devices(std::string_view name, const Arguments& arguments) {
  Value result = call_operator(name, arguments);
  if (!result.is_tensor()) return result;
  const std::span<const Value> given = arguments.values();
  if (const auto device = std::ranges::find_if(given, &Value::is_device); device != given.end())
    return to(result.tensor(), device->device());
  const bool follows = name.ends_with("_like") || name.starts_with("aten::new_");
  return follows ? to(result.tensor(), device_of(given[0].tensor())) : result;
}

Tensor wrap_on(const Device& device, void* data, TensorType type, std::shared_ptr<const void> owner) {
  cuda::Gpu& gpu = require_gpu(device);
  const Tensor checked = Tensor::wrap(data, type);
  return {std::make_shared<Storage>(static_cast<std::byte*>(data), checked.storage()->size(), std::move(owner),
                                    Storage::Access::Exposed, &gpu),
          std::move(type)};
}

void* device_pointer(const Tensor& tensor) {
  Accelerator* device = tensor.storage()->device();
  check(device != nullptr, "the {} tensor is on the CPU, so it has no address on a GPU", tensor.type());
  return tensor.storage()->read_on(device) + (tensor.numel() == 0 ? 0 : tensor.offset() * size_of(tensor.dtype()));
}

void wait_for_stream(const Device& device, void* stream) { require_gpu(device).runtime().order(stream, nullptr); }

void make_stream_wait(const Device& device, void* stream) { require_gpu(device).runtime().order(nullptr, stream); }

void synchronize(const Device& device) {
  if (cuda::Gpu* gpu = find_gpu(device)) gpu->runtime().synchronize();
}

}  // namespace rush
