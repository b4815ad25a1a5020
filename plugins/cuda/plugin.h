// What the plug-in's files share. Each speaks to one of NVIDIA's libraries.
#pragma once

#include <cuda.h>

#include <memory>
#include <string>

#include "backends/cuda/runtime.h"

namespace rush::cuda {

/// Throws the library's error.
[[noreturn]] void fail(const std::string& message);

/// Makes a context the thread's current one for a scope, so that the caller's own stays as it was.
class InContext {
 public:
  explicit InContext(CUcontext context);
  ~InContext();
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;
};

template <auto kDestroy>
struct Destroy {
  void operator()(auto* handle) const { kDestroy(handle); }
};

/// Owns one of the libraries' handles, which `kDestroy` frees.
template <typename Handle, auto kDestroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<kDestroy>>;

/// Such as "NVRTC 13.0".
std::string nvrtc_version();
/// A cubin for an architecture such as 90.
std::string compile_with_nvrtc(const std::string& source, int architecture);

/// A library's handle for one context. It is made on first use, and must outlive the calls that it prepares.
class CublasLt {
 public:
  virtual ~CublasLt() = default;
  virtual std::unique_ptr<LibraryCall> prepare(const Product& product) = 0;
};
std::unique_ptr<CublasLt> open_cublaslt(CUcontext context);

class Cudnn {
 public:
  virtual ~Cudnn() = default;
  virtual std::unique_ptr<LibraryCall> prepare(const Convolution& convolution, bool is_weight_gradient) = 0;
};
std::unique_ptr<Cudnn> open_cudnn(CUcontext context);

}  // namespace rush::cuda
