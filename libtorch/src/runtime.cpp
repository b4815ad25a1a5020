// Threads, devices, the seed and the switches.

#include "rushlight/libtorch/runtime.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include <atomic>

#include "crossing.h"
#include "rushlight/base/settings.h"
#include "rushlight/jit/devices.h"
#include "rushlight/libtorch/jit.h"

namespace rush::libtorch {
namespace {

std::atomic<int> interop_threads = 1;

}  // namespace

void set_num_threads(int threads) {
  guarded([&] { rush::set_num_threads(threads); });
}
int get_num_threads() { return rush::get_num_threads(); }

void set_num_interop_threads(int threads) {
  TORCH_CHECK(threads > 0, "the number of threads must be positive, but it is ", threads);
  interop_threads = threads;
}
int get_num_interop_threads() { return interop_threads; }

void manual_seed(uint64_t seed) { detail::call<void>("aten::manual_seed", {static_cast<int64_t>(seed)}); }

DeviceIndex cuda::device_count() {
  static const DeviceIndex count = [] {
    DeviceIndex found = 0;
    try {
      for (;; ++found) rush::synchronize(own(Device(kCUDA, found)));
    } catch (const rush::Error&) {
      return found;
    }
  }();
  return count;
}

void cuda::synchronize(int64_t device_index) {
  guarded([&] { rush::synchronize(own(Device(kCUDA, static_cast<DeviceIndex>(device_index)))); });
}

bool Context::setFlushDenormal([[maybe_unused]] bool is_on) {
#ifdef __x86_64__
  constexpr unsigned kResultsAndInputs = 0x8040;
  _mm_setcsr(is_on ? _mm_getcsr() | kResultsAndInputs : _mm_getcsr() & ~kResultsAndInputs);
  return true;
#else
  return false;
#endif
}

Context& globalContext() {
  static Context context;
  return context;
}

jit::Switches& jit::switches() {
  static Switches switches;
  return switches;
}

}  // namespace rush::libtorch
