#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "rushlight/libtorch/tensor_options.h"

// The process's threads, devices, seed and switches.

// The release of libtorch whose behaviour this follows.
#define TORCH_VERSION_MAJOR 2
#define TORCH_VERSION_MINOR 13
#define TORCH_VERSION_PATCH 0
#define TORCH_VERSION "2.13.0"
/// Tells a program that this is the stand-in.
#define RUSHLIGHT_LIBTORCH 1

namespace rush::libtorch {

/// For operators and for all models, also those that are loaded already.
void set_num_threads(int threads);
int get_num_threads();
inline void init_num_threads() {}
/// Forked work runs at once, on the caller's thread, so this is only remembered.
void set_num_interop_threads(int threads);
int get_num_interop_threads();

/// Runs the whole range on the caller's thread, which is one of the divisions that libtorch may choose.
template <typename Body>
void parallel_for(int64_t begin, int64_t end, int64_t /*grain_size*/, const Body& body) {
  if (begin < end) body(begin, end);
}
inline int get_thread_num() { return 0; }
inline bool in_parallel_region() { return false; }

/// The numbers differ from libtorch's for the same seed.
void manual_seed(uint64_t seed);

namespace cuda {
/// 0 unless the CUDA plug-in loads.
DeviceIndex device_count();
inline bool is_available() { return device_count() > 0; }
inline bool cudnn_is_available() { return is_available(); }
void synchronize(int64_t device_index = -1);
/// All devices draw from one generator.
using libtorch::manual_seed;
inline void manual_seed_all(uint64_t seed) { manual_seed(seed); }
}  // namespace cuda

namespace xpu {
inline size_t device_count() { return 0; }
inline bool is_available() { return false; }
}  // namespace xpu

namespace mps {
inline bool is_available() { return false; }
}  // namespace mps

inline bool hasCUDA() { return cuda::is_available(); }
inline bool hasMPS() { return mps::is_available(); }
inline bool hasXPU() { return xpu::is_available(); }
inline bool hasHIP() { return false; }
inline bool hasMKL() { return false; }
inline bool hasMKLDNN() { return false; }
inline bool hasOpenMP() { return false; }

/// These switches allow libtorch to round more, or to choose other kernels. Here they are only remembered, and
/// products are never rounded to TF32.
class Context {
 public:
#define RUSH_TORCH_SWITCH(getter, setter, initially) \
 public:                                             \
  bool getter() const { return getter##_; }          \
  void setter(bool is_on) { getter##_ = is_on; }     \
                                                     \
 private:                                            \
  bool getter##_ = initially;
  static bool hasCUDA() { return libtorch::hasCUDA(); }
  static bool hasMPS() { return libtorch::hasMPS(); }
  static bool hasXPU() { return libtorch::hasXPU(); }
  /// This one does act, on the calling thread and on the work that it hands out. False if the processor isn't x86-64.
  static bool setFlushDenormal(bool is_on);

  RUSH_TORCH_SWITCH(allowTF32CuBLAS, setAllowTF32CuBLAS, false)
  RUSH_TORCH_SWITCH(allowTF32CuDNN, setAllowTF32CuDNN, true)
  RUSH_TORCH_SWITCH(benchmarkCuDNN, setBenchmarkCuDNN, false)
  RUSH_TORCH_SWITCH(deterministicCuDNN, setDeterministicCuDNN, false)
  RUSH_TORCH_SWITCH(userEnabledCuDNN, setUserEnabledCuDNN, true)
  RUSH_TORCH_SWITCH(userEnabledMkldnn, setUserEnabledMkldnn, true)
#undef RUSH_TORCH_SWITCH
};

Context& globalContext();

}  // namespace rush::libtorch
