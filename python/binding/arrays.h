#pragma once

#include <nanobind/ndarray.h>

#include <span>

#include "binding/runtime.h"
#include "rushlight/core/tensor.h"

namespace rush::python {

/// A tensor over the memory of a Python array.
struct WrappedArray {
  Tensor tensor;
  bool writable;
};

/// Whether the object is a tensor, a NumPy array or anything else with `__dlpack__`.
bool is_array(nb::handle object);

/// Wraps a NumPy array or anything with `__dlpack__`. One whose layout a tensor can't have is copied, and the copy is
/// read-only, so that a write that couldn't reach the caller is an error.
WrappedArray wrap_array(nb::handle array);

/// Makes the tensor require gradients if it wraps a torch tensor that does, unless PyTorch's gradients are off.
void copy_requires_grad(nb::handle array, const Tensor& tensor);

/// Gives one storage to arrays whose memory overlaps, which is how the library knows that they alias.
void join_overlapping(std::span<WrappedArray> arrays);

nb::dlpack::device dlpack_device(const Tensor& tensor);

/// An object that offers the tensor's memory through DLPack, and on the CPU through the buffer protocol. It is
/// read-only unless `loan` is one from `lend_for_writing`.
nb::object export_array(const Tensor& tensor, std::shared_ptr<const void> loan);

}  // namespace rush::python
