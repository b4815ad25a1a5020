#pragma once

#include <nanobind/ndarray.h>

#include <memory>

#include "binding/runtime.h"

namespace rush::python {

/// An array's description, which keeps its memory alive.
struct ExchangedArray {
  std::shared_ptr<const nb::dlpack::dltensor> layout;
  bool writable = false;
  void* stream = nullptr;  ///< For an array on a GPU, the stream that its library is working on.
};

/// Asks for an array through DLPack's C exchange API, which PyTorch answers twenty times as fast as `__dlpack__`.
/// The layout is null if the array's type lacks that API, or if it declines.
ExchangedArray exchange(nb::handle array);

}  // namespace rush::python
