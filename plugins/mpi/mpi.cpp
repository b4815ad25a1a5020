// The plug-in for MPI. It is the only code that links to an MPI library.

#include <mpi.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <type_traits>

#include "distributed/transport.h"

namespace rush::distributed {
namespace {

// MPI counts in ints.
constexpr int64_t kMostPerCall = int64_t{1} << 27;

MPI_Op mpi_op(ReduceOp op) {
  if (op == ReduceOp::Product) return MPI_PROD;
  if (op == ReduceOp::Min) return MPI_MIN;
  return op == ReduceOp::Max ? MPI_MAX : MPI_SUM;
}

MPI_Datatype mpi_type(Element element) {
  if (element == Element::Float32) return MPI_FLOAT;
  return element == Element::Float64 ? MPI_DOUBLE : MPI_INT64_T;
}

class Mpi final : public Transport {
 public:
  explicit Mpi(Fail fail) : fail_(fail) {
    if (has_ended()) fail_("the program has already called MPI_Finalize");
    int was_begun = 0;
    int threading = 0;
    require(MPI_Initialized(&was_begun), "MPI_Initialized");
    owns_mpi_ = was_begun == 0;
    if (owns_mpi_) {
      // Less would do for this thread, but the program may go on to make calls of its own.
      require(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &threading), "MPI_Init_thread");
    } else if (MPI_Query_thread(&threading) != MPI_SUCCESS || threading != MPI_THREAD_MULTIPLE) {
      fail_("Rushlight calls MPI from a thread of its own, so begin it with MPI_Init_thread and MPI_THREAD_MULTIPLE");
    }
    // With a communicator of its own, its messages never meet the program's.
    require(MPI_Comm_dup(MPI_COMM_WORLD, &world_), "MPI_Comm_dup");
    require(MPI_Comm_set_errhandler(world_, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
    require(MPI_Comm_rank(world_, &rank_), "MPI_Comm_rank");
    require(MPI_Comm_size(world_, &world_size_), "MPI_Comm_size");
  }

  int rank() const override { return rank_; }
  int world_size() const override { return world_size_; }

  void all_reduce(void* data, int64_t count, Element element, ReduceOp op) override {
    const int64_t size = element == Element::Float32 ? 4 : 8;
    for (int64_t done = 0; done < count; done += kMostPerCall) {
      require(MPI_Allreduce(MPI_IN_PLACE, static_cast<std::byte*>(data) + done * size,
                            std::min(count - done, kMostPerCall), mpi_type(element), mpi_op(op), world_),
              "MPI_Allreduce");
    }
  }

  void broadcast(void* data, int64_t bytes, int source) override {
    for (int64_t done = 0; done < bytes; done += kMostPerCall) {
      require(MPI_Bcast(static_cast<std::byte*>(data) + done, std::min(bytes - done, kMostPerCall), MPI_BYTE, source,
                        world_),
              "MPI_Bcast");
    }
  }

  void start_all_gather(const void* own, int bytes, void* all) override {
    require(MPI_Iallgather(own, bytes, MPI_BYTE, all, bytes, MPI_BYTE, world_, &gathering_), "MPI_Iallgather");
  }

  bool has_gathered() override {
    int is_done = 0;
    require(MPI_Test(&gathering_, &is_done, MPI_STATUS_IGNORE), "MPI_Test");
    return is_done != 0;
  }

  bool has_ended() const override {
    int is_finalized = 0;
    return MPI_Finalized(&is_finalized) != MPI_SUCCESS || is_finalized != 0;
  }

  void close() override {
    if (owns_mpi_ && !has_ended()) MPI_Finalize();
  }

 private:
  void require(int status, const char* function) const {
    if (status == MPI_SUCCESS) return;
    char reason[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    MPI_Error_string(status, reason, &length);
    fail_((std::string(function) + " failed: " + reason).c_str());
  }

  Fail fail_;
  bool owns_mpi_ = false;
  MPI_Comm world_ = MPI_COMM_NULL;
  MPI_Request gathering_ = MPI_REQUEST_NULL;
  int rank_ = 0;
  int world_size_ = 0;
};

}  // namespace

/// The result lives as long as the process, since MPI can be begun only once.
extern "C" [[gnu::visibility("default")]] Transport* rushlight_mpi_open(int version, Fail fail) {
  return version == kTransportVersion ? new Mpi(fail) : nullptr;
}
static_assert(std::is_same_v<decltype(&rushlight_mpi_open), OpenTransport>);

}  // namespace rush::distributed
