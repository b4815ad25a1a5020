// The GPU that the stand-ins share. It is stricter than a real one: the host faults if it touches the memory, new
// memory holds NaNs, no work is done before something waits for it, and a call that breaks a rule ends the process.
#pragma once

#include <cuda.h>
#include <library_types.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <source_location>
#include <vector>

// The driver's opaque types.

struct CUgraphNode_st {
  std::function<void()> work;
  CUfunction kernel = nullptr;
  size_t index = 0;
};

struct CUgraph_st {
  std::deque<CUgraphNode_st> nodes;
};

struct CUstream_st {
  std::deque<std::function<void()>> queue;
  uint64_t done = 0;
  CUgraph capture = nullptr;
  CUgraphNode latest = nullptr;
};

namespace stand_in {

void require(bool holds, const char* rule, std::source_location where = std::source_location::current());

/// Held during a call, for which the thread must have a context.
class Call {
 public:
  Call();

 private:
  std::lock_guard<std::recursive_mutex> lock_;
};

inline thread_local int contexts_pushed = 0;
inline thread_local bool is_capturing = false;

CUstream_st& stream_of(CUstream handle);
/// Queues the work, or adds it to the graph that the stream is capturing.
void enqueue(CUstream stream, std::function<void()> work, CUfunction kernel = nullptr);
/// Does the stream's work up to that count, with the memory in reach.
void drain(CUstream stream, uint64_t until = UINT64_MAX);

/// Null if the device is full. The variable STAND_IN_MEMORY gives its size in bytes.
std::byte* allocate(size_t bytes);
void release(std::byte* memory);
/// Requires that the bytes lie in one living allocation.
void require_memory(const void* start, size_t bytes, size_t alignment = 1);

/// An array of floating-point numbers in the device's memory, for work that is being done.
class Numbers {
 public:
  Numbers(const void* start, cudaDataType type) : start_(const_cast<void*>(start)), type_(type) {}

  size_t width() const { return type_ == CUDA_R_64F ? 8 : type_ == CUDA_R_32F ? 4 : 2; }
  std::vector<double> read(size_t count) const;
  void write(size_t index, double value) const;

 private:
  void* start_;
  cudaDataType type_;
};

}  // namespace stand_in
