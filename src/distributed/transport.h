// All that the library knows of MPI. `plugins/mpi` implements it, in a file that is loaded at run time.
#pragma once

#include <cstdint>

#include "rushlight/distributed/reduce_op.h"

namespace rush::distributed {

/// The numbers that can be reduced.
enum class Element : uint8_t { Float32, Float64, Int64 };

/// One thread makes all calls, the one that opened it. The ranks must agree on every argument but the addresses.
class Transport {
 public:
  virtual int rank() const = 0;
  virtual int world_size() const = 0;

  /// In place. `ReduceOp::Avg` sums, and leaves the division to the caller.
  virtual void all_reduce(void* data, int64_t count, Element element, ReduceOp op) = 0;
  virtual void broadcast(void* data, int64_t bytes, int source) = 0;
  /// `all` receives each rank's `bytes` in turn, once `has_gathered` says so. One may be under way at a time.
  virtual void start_all_gather(const void* own, int bytes, void* all) = 0;
  /// Doesn't wait. The gathering advances only inside this call.
  virtual bool has_gathered() = 0;

  /// Whether the program began MPI itself, and has ended it.
  virtual bool has_ended() const = 0;
  /// Ends MPI if opening began it. It waits for the other ranks.
  virtual void close() = 0;

 protected:
  ~Transport() = default;
};

/// Throws the library's error. The plug-in can't, because the Python extension keeps its own copy of the class.
using Fail = void (*)(const char* message);

/// Goes up with each change to this file.
constexpr int kTransportVersion = 1;
/// The plug-in's one function. It gives null for another version.
using OpenTransport = Transport* (*)(int version, Fail fail);
constexpr const char* kOpenTransport = "rushlight_mpi_open";

}  // namespace rush::distributed
