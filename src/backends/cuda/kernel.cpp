#include "backends/cuda/kernel.h"

#include <algorithm>
#include <bit>

#include "backends/cuda/prelude.h"
#include "base/check.h"
#include "base/integers.h"
#include "core/layout.h"

namespace rush::cuda {
namespace {

// Kernels of fewer dimensions share the source of this many.
constexpr int64_t kLeastRank = 4;

// A large GPU runs this many threads at once.
constexpr int64_t kBusyThreads = 1 << 18;

}  // namespace

std::string_view source_type(DType dtype) {
  using enum DType;
  constexpr std::pair<DType, std::string_view> kNames[] = {
      {Float32, "float"}, {Float64, "double"}, {Float16, "Half"},     {BFloat16, "BFloat16"},   {Int64, "int64"},
      {Int32, "int"},     {Int16, "short"},    {Int8, "signed char"}, {UInt8, "unsigned char"}, {Bool, "bool"}};
  const auto* found = std::ranges::find(kNames, dtype, &std::pair<DType, std::string_view>::first);
  return found == std::end(kNames) ? "" : found->second;
}

/// Some of a kernel's axes, innermost first. Those that every slot walks as one are merged.
class Kernel::IndexSpace {
 public:
  struct Axis {
    int64_t size;
    Dims strides;  // One for each slot.
  };

  IndexSpace(const Dims& sizes, const Dims& dims, const std::vector<Slot>& slots)
      : most_axes(std::max<int64_t>(dims.size() + 1, kLeastRank)) {
    std::vector<Axis> all;
    for (const int64_t d : dims) {
      if (sizes[d] == 1) continue;
      Axis& axis = *all.insert(all.begin(), Axis{sizes[d]});
      for (const Slot& slot : slots) axis.strides.push_back(slot.strides.empty() ? 0 : slot.strides[d]);
    }
    const auto leader = [](const Axis& axis) { return std::ranges::find_if(axis.strides, std::identity()); };
    std::ranges::stable_sort(all, {}, [&](const Axis& axis) {
      return std::pair(leader(axis) - axis.strides.begin(), leader(axis) == axis.strides.end() ? 0 : *leader(axis));
    });
    for (const Axis& axis : all) {
      const auto continues = [&](int64_t inner, int64_t outer) { return inner * axes.back().size == outer; };
      const bool merges = !axes.empty() && std::ranges::equal(axes.back().strides, axis.strides, continues);
      merges ? void(axes.back().size *= axis.size) : axes.push_back(axis);
    }
    if (axes.empty()) axes.push_back({1, Dims::filled(slots.size(), 0)});
  }

  int64_t count() const {
    int64_t total = 1;
    for (const Axis& axis : axes) total *= axis.size;
    return total;
  }

  /// Adds a slot that moves along one axis alone.
  void add_slot(size_t along, int64_t stride) {
    for (size_t d = 0; d < axes.size(); ++d) axes[d].strides.push_back(d == along ? stride : 0);
  }

  std::vector<Axis> axes;
  int64_t most_axes;
};

Kernel& Kernel::in_quads() {
  mapping_ = Mapping::Quads;
  return *this;
}

Kernel& Kernel::in_teams(int64_t length, bool are_adjacent) {
  mapping_ = Mapping::Teams;
  team_length_ = length;
  are_adjacent_ = are_adjacent;
  return *this;
}

Kernel& Kernel::in_blocks() {
  mapping_ = Mapping::Blocks;
  return *this;
}

Kernel& Kernel::reducing(const Dims& dims, int64_t parts) {
  mapping_ = Mapping::Teams;
  is_reducing_ = true;
  reduced_ = dims;
  parts_ = parts;
  return *this;
}

Kernel& Kernel::array(std::string_view name, const Tensor& x) {
  return array(name, x, x.defined() ? broadcast_strides(x.type(), sizes_) : Dims());
}

Kernel& Kernel::array(std::string_view name, const Tensor& x, const Dims& strides) {
  declarations_ += fmt::format("  constexpr bool has_{} = {};\n", name, x.defined());
  if (!x.defined()) {
    declarations_ += fmt::format("  float* const {} = nullptr;\n", name);
    return *this;
  }
  constexpr uintptr_t kUnknown = 0;
  add_argument(fmt::format("{}*", source_type(x.dtype())), name, &kUnknown, sizeof(kUnknown), sizeof(kUnknown));
  written_.arrays.emplace_back(x, written_.arguments.size() - sizeof(kUnknown));
  if (strides.empty() && !sizes_.empty()) {
    declarations_ += fmt::format("  auto* const {0} = arguments.{0};\n", name);
  } else {
    slots_.push_back({std::string(name), strides, /*is_array=*/true});
  }
  return *this;
}

Kernel& Kernel::coordinate(std::string_view name, int64_t dim) {
  return offset(name, Dims::filled(sizes_.size(), 0).with(dim, 1));
}

Kernel& Kernel::offset(std::string_view name, const Dims& strides) {
  slots_.push_back({std::string(name), strides, /*is_array=*/false});
  return *this;
}

Kernel& Kernel::integer(std::string_view name, int64_t value) {
  const auto narrow = static_cast<int32_t>(std::clamp<int64_t>(value, -INT32_MAX, INT32_MAX));
  add_argument("int", name, &narrow, sizeof(narrow), sizeof(narrow));
  declarations_ += fmt::format("  const int {0} = arguments.{0};\n", name);
  return *this;
}

Kernel& Kernel::number(std::string_view name, const Value& value, DType dtype) {
  const auto add = [&](auto plain) { add_argument(source_type(dtype), name, &plain, sizeof(plain), sizeof(plain)); };
  dtype == DType::Int64     ? add(value.is_bool() ? int64_t{value.to_bool()} : value.to_int())
  : dtype == DType::Float64 ? add(value.to_float())
                            : add(static_cast<float>(value.to_float()));
  declarations_ += fmt::format("  const auto {0} = arguments.{0};\n", name);
  return *this;
}

Kernel& Kernel::type(std::string_view name, DType dtype) {
  declarations_ += fmt::format("  using {} = {};\n", name, source_type(dtype));
  return *this;
}

Kernel& Kernel::constant(std::string_view name, int value) {
  declarations_ += fmt::format("  constexpr int {} = {};\n", name, value);
  return *this;
}

Kernel& Kernel::code(std::string_view text) {
  body_.append(text) += '\n';
  return *this;
}

Kernel& Kernel::code_first(std::string_view text) {
  body_.insert(0, std::string(text) + '\n');
  return *this;
}

void Kernel::add_argument(std::string_view type, std::string_view name, const void* bytes, size_t size,
                          size_t alignment) {
  std::vector<std::byte>& arguments = written_.arguments;
  arguments.resize(round_up(arguments.size(), alignment));
  std::copy_n(static_cast<const std::byte*>(bytes), size, std::back_inserter(arguments));
  fields_ += fmt::format("  {} {};\n", type, name);
}

void Kernel::add_axes(std::string_view name, const IndexSpace& space) {
  const size_t slot_count = space.axes[0].strides.size();
  check<UnsupportedError>(space.count() <= INT32_MAX, "a loop of {} trips is too long for the GPU", space.count());
  std::vector<uint32_t> words = {static_cast<uint32_t>(space.axes.size()), static_cast<uint32_t>(space.count())};
  for (const auto& [size, strides] : space.axes) {
    // Granlund and Montgomery's division by an invariant, which is exact for dividends below 2^31.
    const uint32_t shift = std::bit_width(static_cast<uint64_t>(size - 1));
    const uint64_t multiplier = (((uint64_t{1} << shift) - size) << 32) / size + 1;
    words.insert(words.end(), {static_cast<uint32_t>(size), static_cast<uint32_t>(multiplier), shift});
    words.insert(words.end(), strides.begin(), strides.end());
  }
  words.resize(2 + space.most_axes * (3 + slot_count));
  add_argument(fmt::format("Axes<{}, {}>", space.most_axes, slot_count), name, words.data(),
               words.size() * sizeof(uint32_t), sizeof(uint32_t));
}

std::string Kernel::locate_thread(IndexSpace& space, unsigned& blocks) {
  std::string text = fmt::format("  const unsigned element = {};\n",
                                 mapping_ == Mapping::Blocks ? "blockIdx.x" : "blockIdx.x * 256 + threadIdx.x");
  text += "  if (element >= arguments.space.count) return;\n  const auto start = arguments.space(element);\n";
  if (mapping_ == Mapping::Quads) {
    IndexSpace::Axis& row = space.axes[0];
    integer("row_length", row.size);
    row.size = ceil_div(row.size, 4);
    for (size_t i = 0; i < slots_.size(); ++i) {
      integer(slots_[i].name + "_step", row.strides[i]);
      row.strides[i] *= 4;
    }
    space.add_slot(0, 4);
    text += fmt::format("  const int count = smaller(row_length - start.of[{}], 4);\n", slots_.size());
  }
  add_axes("space", space);
  blocks = mapping_ == Mapping::Blocks ? space.count() : ceil_div(space.count(), kBlockSize);
  return text;
}

std::string Kernel::locate_team(IndexSpace& space, unsigned& blocks) {
  std::string text = R"(  const int teams = 256 / team_size;
  const Team team = are_adjacent ? Team{team_size, 1, int(threadIdx.x % team_size)} : Team{team_size, teams, int(threadIdx.x / teams)};
  const unsigned element = blockIdx.x * teams + (are_adjacent ? threadIdx.x / team_size : threadIdx.x % teams);
  const bool is_live = element < arguments.space.count;
  const auto start = arguments.space(is_live ? element : 0);
)";
  if (is_reducing_) {
    const IndexSpace along(sizes_, reduced_, slots_);
    add_axes("along", along);
    team_length_ = ceil_div(along.count(), parts_);
    are_adjacent_ = space.count() == 1 || along.axes[0].strides[0] == 1;
    space.axes.push_back({parts_, Dims::filled(slots_.size(), 0)});
    space.add_slot(space.axes.size() - 1, 1);
    integer("length", along.count()).integer("part_length", team_length_);
    text += fmt::format("  const int part = start.of[{}];\n", slots_.size());
    text += R"(  const auto each = [&](auto visit) {
    const unsigned end = smaller(unsigned(part + 1) * part_length, unsigned(length));
#pragma unroll 4
    for (unsigned i = part * part_length + team.member; i < end; i += team.size) visit(arguments.along(i));
  };
)";
  }
  // Enough threads to fill the GPU, in runs that read whole cache sectors, and with two items or more for each.
  const int64_t wanted = std::max<int64_t>(kBusyThreads / space.count(), are_adjacent_ ? 32 : 1);
  const int64_t most = are_adjacent_ ? kBlockSize : kBlockSize / std::min<int64_t>(space.count(), 8);
  const int64_t size = std::bit_floor<uint64_t>(std::max<int64_t>(std::min({wanted, most, team_length_ / 2}), 1));
  integer("team_size", size).integer("are_adjacent", are_adjacent_ ? 1 : 0);
  add_axes("space", space);
  blocks = ceil_div(space.count(), kBlockSize / size);
  return text;
}

std::string Kernel::locate_slots() const {
  std::string text;
  for (size_t i = 0; i < slots_.size(); ++i) {
    const std::string& name = slots_[i].name;
    if (!slots_[i].is_array) {
      text += is_reducing_ ? fmt::format("  constexpr int {} = {};\n", name, i)
                           : fmt::format("  const int {} = start.of[{}];\n", name, i);
      continue;
    }
    const std::string pointer = fmt::format("arguments.{} + start.of[{}]", name, i);
    text +=
        fmt::format("  const auto {} = {};\n", name, is_reducing_ ? fmt::format("line<{}>({})", i, pointer) : pointer);
  }
  return text;
}

Kernel::Written Kernel::write() {
  Dims kept;
  for (int64_t d = 0; d < sizes_.size(); ++d) {
    if (!reduced_.contains(d)) kept.push_back(d);
  }
  IndexSpace space(sizes_, kept, slots_);
  const bool in_teams = mapping_ == Mapping::Teams;
  const std::string location = in_teams ? locate_team(space, written_.blocks) : locate_thread(space, written_.blocks);
  written_.arguments.resize(round_up(written_.arguments.size(), sizeof(void*)));
  written_.source = {name_ + "_kernel",
                     fmt::format("{}{}\nstruct Arguments {{\n{}}};\n\n"
                                 "extern \"C\" __global__ void __launch_bounds__(256) {}_kernel(const "
                                 "__grid_constant__ Arguments arguments) {{\n{}{}{}{}}}\n",
                                 kPrelude, in_teams ? kTeamPrelude : "", fields_, name_, declarations_, location,
                                 locate_slots(), body_)};
  return std::move(written_);
}

}  // namespace rush::cuda
