// What the CUDA plug-in does for the back end: all that needs NVIDIA's headers and libraries. The plug-in can't call
// into a library that is linked statically, so this header is all that the two share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "rushlight/core/dtype.h"

namespace rush::cuda {

/// Goes up with each change to this header.
constexpr int kRuntimeVersion = 1;

// The driver's handles.
using Stream = void*;  ///< Null is the default stream.
using Function = void*;
using GraphNode = void*;

/// One run of a kernel, whose only parameter is a struct with the bytes `arguments`.
struct Launch {
  Function function;
  unsigned blocks;
  unsigned threads;
  const std::byte* arguments;
};

/// What cuBLASLt applies to its sums, in this order. Its ReLU isn't used, because nothing says that it keeps a NaN.
struct LibraryEpilogue {
  bool has_bias = false;      ///< One value for each column.
  bool has_residual = false;  ///< Laid out like the result.
  bool has_gelu = false;      ///< In the form with tanh.

  bool is_empty() const { return !has_bias && !has_residual && !has_gelu; }
};

/// A batch of matrices, each with its rows or else its columns contiguous.
struct MatrixLayout {
  bool is_row_major;
  int64_t leading_stride;
  int64_t batch_stride;
};

/// `y[m, n] = x[m, k] @ weight[k, n]` for each of a batch, with `y` contiguous.
struct Product {
  DType dtype;
  bool allows_tf32;
  int64_t batch, m, n, k;
  MatrixLayout x, weight;
  LibraryEpilogue epilogue;
};

/// A convolution of images. The input, the weight and the result are all dense and channels-last.
struct Convolution {
  struct Axis {
    int input, output, taps, stride, padding, dilation;
  };

  DType dtype;
  bool allows_tf32;
  int batch, inputs, outputs, groups;
  Axis height, width;
};

/// Each is aligned to `kLibraryAlignment`, and the workspace to `kWorkspaceAlignment`.
struct LibraryOperands {
  void *x, *weight, *y, *bias, *residual, *workspace;
};
constexpr int kLibraryAlignment = 16;
constexpr int kWorkspaceAlignment = 256;

/// A call of cuBLASLt or cuDNN whose algorithm has been chosen.
class LibraryCall {
 public:
  virtual ~LibraryCall() = default;
  virtual int64_t workspace_size() const = 0;
  virtual void run(Stream stream, const LibraryOperands& operands) const = 0;
};

/// Captured work, which one thread at a time may use.
class Graph {
 public:
  virtual ~Graph() = default;
  /// Changes a kernel's arguments for later replays.
  virtual void update(GraphNode node, const Launch& launch) = 0;
  /// Queues it on the default stream.
  virtual void replay() = 0;
};

/// One GPU, in the primary context that PyTorch and the CUDA runtime use too. Any thread may call it. Memory is
/// allocated, copied and released in the order of the default stream.
class Runtime {
 public:
  virtual ~Runtime() = default;

  /// Null if the device has too little left.
  virtual std::byte* allocate(int64_t bytes) = 0;
  virtual void release(std::byte* memory) noexcept = 0;
  virtual void upload(std::byte* to, const std::byte* from, int64_t bytes) = 0;
  virtual void download(std::byte* to, const std::byte* from, int64_t bytes) = 0;

  /// Has the later work of `second` wait for what `first` holds now.
  virtual void order(Stream first, Stream second) = 0;
  /// Waits for the default stream.
  virtual void synchronize() = 0;

  /// Names the compiler and the architecture, which is all that a binary depends on beside its source.
  virtual std::string toolchain() const = 0;
  virtual std::string compile(const std::string& source) const = 0;
  /// The kernel stays loaded for good.
  virtual Function load(const std::string& binary, const char* name) = 0;
  virtual void launch(Stream stream, const Launch& launch) = 0;

  /// These give null if the library has no algorithm for it.
  virtual std::unique_ptr<LibraryCall> prepare(const Product& product) = 0;
  virtual std::unique_ptr<LibraryCall> prepare(const Convolution& convolution) = 0;
  /// The gradient of the weight, which the call writes, from `x` and from the gradient in `y`.
  virtual std::unique_ptr<LibraryCall> prepare_weight_gradient(const Convolution& convolution) = 0;

  /// Records what `enqueue` puts on the stream that it is given, and runs none of it.
  virtual std::unique_ptr<Graph> capture(const std::function<void(Stream)>& enqueue) = 0;
  /// During a capture, the node of the kernel that has just been launched.
  virtual GraphNode latest_node(Stream stream) = 0;
};

/// Throws the library's error with that message.
using Fail = void (*)(const char* message);

/// The plug-in's one export. It gives null if the plug-in was built for another `version`.
using OpenRuntime = Runtime* (*)(int version, int device_index, Fail fail);
constexpr const char* kOpenRuntime = "rushlight_cuda_open";

}  // namespace rush::cuda
