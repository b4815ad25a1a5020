#include "device.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>

namespace stand_in {
namespace {

#ifdef __aarch64__
using HostHalf = __fp16;
#else
using HostHalf = _Float16;
#endif

constexpr size_t kAddressSpace = size_t{1} << 36;
constexpr size_t kGranule = 256;

struct Device {
  std::recursive_mutex mutex;
  CUstream_st default_stream;
  std::byte* const start = static_cast<std::byte*>(
      mmap(nullptr, kAddressSpace, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  size_t reach = 0;
  size_t used = 0;
  std::map<const std::byte*, size_t> living;
  std::multimap<size_t, std::byte*> released;
  int drains_under_way = 0;
};

Device& device() {
  static auto* const kDevice = new Device();
  return *kDevice;
}

/// A granule of slack follows each allocation, so that reading past its end finds NaNs.
size_t padded(size_t bytes) { return (bytes / kGranule + 2) * kGranule; }

}  // namespace

void require(bool holds, const char* rule, std::source_location where) {
  if (holds) return;
  std::fprintf(stderr, "CUDA stand-in, %s: %s\n", where.function_name(), rule);
  std::abort();
}

Call::Call() : lock_(device().mutex) { require(contexts_pushed > 0, "the thread must have a current context"); }

CUstream_st& stream_of(CUstream handle) {
  return handle == nullptr || handle == CU_STREAM_LEGACY ? device().default_stream : *handle;
}

void enqueue(CUstream stream, std::function<void()> work, CUfunction kernel) {
  CUstream_st& to = stream_of(stream);
  require(is_capturing == (to.capture != nullptr), "during a capture, all work must go to the captured stream");
  if (to.capture == nullptr) return to.queue.push_back(std::move(work));
  to.latest = &to.capture->nodes.emplace_back(CUgraphNode_st{std::move(work), kernel, to.capture->nodes.size()});
}

void drain(CUstream stream, uint64_t until) {
  require(!is_capturing, "nothing may wait during a capture");
  Device& gpu = device();
  if (gpu.drains_under_way++ == 0) mprotect(gpu.start, gpu.reach, PROT_READ | PROT_WRITE);
  for (CUstream_st& from = stream_of(stream); !from.queue.empty() && from.done < until; ++from.done) {
    from.queue.front()();
    from.queue.pop_front();
  }
  if (--gpu.drains_under_way == 0) mprotect(gpu.start, gpu.reach, PROT_NONE);
}

std::byte* allocate(size_t bytes) {
  Device& gpu = device();
  const char* capacity = std::getenv("STAND_IN_MEMORY");
  if (gpu.used + bytes > (capacity != nullptr ? std::strtoull(capacity, nullptr, 10) : kAddressSpace / 8))
    return nullptr;
  const auto spare = gpu.released.find(padded(bytes));
  std::byte* memory = spare != gpu.released.end() ? spare->second : gpu.start + gpu.reach;
  spare != gpu.released.end() ? void(gpu.released.erase(spare)) : void(gpu.reach += padded(bytes));
  require(gpu.reach <= kAddressSpace, "the stand-in has run out of addresses");
  gpu.used += bytes;
  gpu.living[memory] = bytes;
  enqueue(nullptr, [=] { std::memset(memory, 0xff, padded(bytes)); });
  return memory;
}

void release(std::byte* memory) {
  Device& gpu = device();
  const auto allocation = gpu.living.extract(memory);
  require(!allocation.empty(), "only a living allocation can be released");
  const size_t bytes = allocation.mapped();
  gpu.used -= bytes;
  gpu.released.emplace(padded(bytes), memory);
  enqueue(nullptr, [=] {
    const auto is_untouched = [](std::byte byte) { return byte == std::byte{0xff}; };
    require(std::all_of(memory + bytes, memory + padded(bytes), is_untouched), "something wrote past an allocation");
    std::memset(memory, 0xff, bytes);
  });
}

void require_memory(const void* start, size_t bytes, size_t alignment) {
  if (bytes == 0) return;
  require(reinterpret_cast<uintptr_t>(start) % alignment == 0, "an address is misaligned");
  const auto* first = static_cast<const std::byte*>(start);
  auto found = device().living.upper_bound(first);
  require(found != device().living.begin(), "an address isn't the device's");
  --found;
  require(first + bytes <= found->first + found->second, "an array reaches outside its allocation");
}

std::vector<double> Numbers::read(size_t count) const {
  std::vector<double> values(count);
  for (size_t i = 0; i < count; ++i) {
    values[i] = type_ == CUDA_R_64F   ? static_cast<double*>(start_)[i]
                : type_ == CUDA_R_32F ? static_cast<float*>(start_)[i]
                : type_ == CUDA_R_16F ? static_cast<float>(static_cast<HostHalf*>(start_)[i])
                                      : std::bit_cast<float>(uint32_t{static_cast<uint16_t*>(start_)[i]} << 16);
  }
  return values;
}

void Numbers::write(size_t index, double value) const {
  const auto single = static_cast<float>(value);
  const auto bits = std::bit_cast<uint32_t>(single);
  if (type_ == CUDA_R_64F) static_cast<double*>(start_)[index] = value;
  if (type_ == CUDA_R_32F) static_cast<float*>(start_)[index] = single;
  if (type_ == CUDA_R_16F) static_cast<HostHalf*>(start_)[index] = static_cast<HostHalf>(single);
  if (type_ == CUDA_R_16BF)
    static_cast<uint16_t*>(start_)[index] = std::isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

}  // namespace stand_in
