#pragma once

#include <memory>

#include "rushlight/core/value.h"
#include "rushlight/module/module.h"

// Tensors and modules on a GPU. A device is named "cpu", "cuda" or "cuda:N". The first use of one loads the CUDA
// plug-in, and throws an UnsupportedError that says what is missing if that fails. See docs/gpu.md.

namespace rush {

/// Where the tensor is. Code for the host may read it anywhere, which copies it there.
Device device_of(const Tensor& tensor);
bool is_on_cpu(const Tensor& tensor);

/// The tensor itself if it is on that device, and otherwise a copy there, through which gradients flow.
Tensor to(const Tensor& tensor, const Device& device);
/// Has calls of the module, and of those below it, run on that device. A call that starts further up runs wholly where
/// that module does. The parameters and buffers stay the same tensors.
void to(const nn::Ref<>& module, const Device& device);

/// `call_operator` as a program calls it, and not a model. A device among the arguments says where the result goes, and
/// a factory such as `zeros_like` or `new_ones` otherwise follows its first argument.
Value call_operator_on_devices(std::string_view name, const Arguments& arguments);

/// A tensor over the caller's memory on a GPU, with no copy. The memory must outlive the tensor, its views and the work
/// that was queued on them, unless `owner` keeps it alive.
Tensor wrap_on(const Device& device, void* data, TensorType type, std::shared_ptr<const void> owner = nullptr);
/// The address on the GPU of a tensor's first element. Write there only under a loan from core/sharing.h.
void* device_pointer(const Tensor& tensor);

// All work on a GPU is queued on CUDA's default stream. A `stream` here is another `cudaStream_t` of the caller's.

/// Has Rushlight's later work wait for what `stream` holds now. Call it after queueing what makes an input.
void wait_for_stream(const Device& device, void* stream);
/// Has the later work of `stream` wait for what Rushlight has queued. Call it before queueing what reads a result.
void make_stream_wait(const Device& device, void* stream);
/// Returns when the work that Rushlight has queued is done.
void synchronize(const Device& device);

}  // namespace rush
