#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "backends/cuda/kernel_cache.h"
#include "rushlight/core/value.h"

namespace rush::cuda {

/// The threads of a block.
constexpr int kBlockSize = 256;

/// The name of a dtype in CUDA source.
std::string_view source_type(DType dtype);

/// Writes a kernel that runs a body for each element of an index space, and the arguments of one launch.
///
/// Each method declares a name for the body. Sizes, strides and numbers become arguments, so the source depends only on
/// ranks and dtypes, and another shape needs no other kernel. All text comes from this folder's code, and none from a
/// model. Offsets are 32-bit.
class Kernel {
 public:
  /// A launch, short of the addresses of its arrays.
  struct Written {
    KernelSource source;
    unsigned blocks;
    std::vector<std::byte> arguments;
    std::vector<std::pair<Tensor, size_t>> arrays;  ///< Each with the place of its address among the arguments.
  };

  /// With one thread for each element. Neighbouring threads follow the memory of the first array that is declared.
  Kernel(std::string_view name, Dims sizes) : name_(name), sizes_(std::move(sizes)) {}

  /// Gives each thread up to four neighbours. It has `count` of them, which lie `NAME_step` apart in each array.
  Kernel& in_quads();
  /// Gives each element a `team` of threads, to share `length` items of work. Only a team that `is_live` may write.
  /// With `are_adjacent`, neighbouring members read neighbouring addresses.
  Kernel& in_teams(int64_t length, bool are_adjacent);
  /// Gives each element a whole block.
  Kernel& in_blocks();
  /// Leaves `dims` out of the index space, for a team to share. `each(visit)` calls `visit(at)` for a member's share,
  /// and an array is then read as `NAME[at]`. With `parts`, so many teams split the `length` positions, and the body
  /// knows its `part`.
  Kernel& reducing(const Dims& dims, int64_t parts = 1);

  /// A pointer to the thread's element of `x`, which is broadcast to the index space. Without `x`, `has_NAME` is false.
  Kernel& array(std::string_view name, const Tensor& x);
  /// A pointer into `x` that moves by `strides` along the axes of the index space, or by none if they are empty.
  Kernel& array(std::string_view name, const Tensor& x, const Dims& strides);
  /// The thread's position along one axis.
  Kernel& coordinate(std::string_view name, int64_t dim);
  /// The sum of its positions times `strides`. Along reduced axes, it is read as `at.of[NAME]`.
  Kernel& offset(std::string_view name, const Dims& strides);

  Kernel& integer(std::string_view name, int64_t value);
  /// A number in float32, float64 or int64.
  Kernel& number(std::string_view name, const Value& value, DType dtype);
  // These two are part of the source.
  Kernel& type(std::string_view name, DType dtype);
  Kernel& constant(std::string_view name, int value);

  /// Appends to the body, or puts text before all of it.
  Kernel& code(std::string_view text);
  Kernel& code_first(std::string_view text);

  /// Nothing may be called after it.
  Written write();

 private:
  enum class Mapping : uint8_t { Threads, Quads, Teams, Blocks };

  /// Something that moves with the index: a pointer, or an offset.
  struct Slot {
    std::string name;
    Dims strides;
    bool is_array;
  };

  class IndexSpace;

  void add_argument(std::string_view type, std::string_view name, const void* bytes, size_t size, size_t alignment);
  void add_axes(std::string_view name, const IndexSpace& space);
  std::string locate_thread(IndexSpace& space, unsigned& blocks);
  std::string locate_team(IndexSpace& space, unsigned& blocks);
  std::string locate_slots() const;

  std::string name_;
  Dims sizes_;
  Dims reduced_;
  Mapping mapping_ = Mapping::Threads;
  int64_t team_length_ = 0;
  int64_t parts_ = 1;
  bool is_reducing_ = false;
  bool are_adjacent_ = false;
  std::vector<Slot> slots_;
  std::string fields_;
  std::string declarations_;
  std::string body_;
  Written written_;
};

}  // namespace rush::cuda
