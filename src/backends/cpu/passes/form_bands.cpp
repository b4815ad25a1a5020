// Finds the runs of instructions that gain from going a band of rows at a time.
#include <algorithm>
#include <numeric>

#include "backends/cpu/passes/passes.h"
#include "base/cores.h"
#include "base/integers.h"
#include "base/parallel.h"
#include "compiler/dataflow/buffer_table.h"
#include "compiler/passes/separability.h"
#include "compiler/passes/uses.h"
#include "core/layout.h"

namespace rush::cpu {
namespace {

/// With fewer rows in a band, a product would wait for its weights: longer, if they don't stay in the cache.
int64_t fewest_rows(int64_t weights) { return weights <= core_cache_size() / 4 ? 96 : 384; }

// A thread that starts late then holds up the others for only a small part of the loop.
constexpr int64_t kFewestBandsPerThread = 4;

int64_t bytes_in(const Tensor& x) { return distinct_sizes(x.type()).product() * size_of(x.dtype()); }

/// The weights of a product, and the number of rows that it multiplies by them.
std::pair<int64_t, int64_t> weights_and_rows(const Instruction& instruction, const Separation& separation) {
  const Tensor& y = instruction.results[0];
  const auto of = [&](std::string_view name, int64_t columns) {
    return std::pair(bytes_in(instruction[name].tensor()), y.numel() / y.size(columns));
  };
  if (instruction.is("rush::linear")) return of("weight", -1);
  if (instruction.is("rush::compressed_linear")) return of("values", -1);
  if (instruction.is("rush::convolution")) return of("weight", 1);
  const bool is_shared = instruction.is("rush::batched_matmul") && separation.argument_dims[1] == Separation::kWhole;
  return is_shared ? of("other", -1) : std::pair<int64_t, int64_t>();
}

/// A run that grows for as long as its bands can stay small.
class Run {
 public:
  explicit Run(const Buffers& escaping) : escaping_(escaping) {}

  bool has_made(const Tensor& x) const { return made_.contains(x.storage().get()); }

  /// Changes nothing if it refuses.
  bool add(const Instruction& instruction) {
    const std::optional<Separation> separation = separate_rows(instruction);
    // Attention has bands of its own, for which it packs the keys only once.
    if (!separation || instruction.is("rush::attention")) return false;
    const bool scatters = separation->result_dim == Separation::kWhole;
    if (scatters && !can_scatter(instruction)) return false;
    Demands next = demands_;
    next.parts = std::gcd(next.parts, scatters ? instruction["source"].tensor().size(separation->argument_dims.back())
                                               : instruction.results[0].size(separation->result_dim));
    int64_t touched = 0;
    bool fits = true;
    const int64_t* dim = separation->argument_dims.data();
    for_each_tensor(instruction, [&](const Tensor& x) {
      const int64_t d = *dim++;
      if (d != Separation::kWhole) touched += bytes_in(x);
      // A kernel might copy such an argument, and would do so for every band.
      if (d == Separation::kWhole && !is_constant(x) && !x.is_contiguous())
        fits = fits && bytes_in(x) <= core_cache_size() / 16;
      if (!has_made(x)) return;
      fits = fits && d != Separation::kWhole && follows_memory(x, d) && !scattered_.contains(x.storage().get());
      next.passed_on += bytes_in(x);
    });
    for (const Tensor& y : instruction.results) touched += scatters ? 0 : bytes_in(y);
    next.touched = std::max(next.touched, touched);
    const auto [weights, rows] = weights_and_rows(instruction, *separation);
    if (weights > 0) next.most_bands = std::min(next.most_bands, rows / fewest_rows(weights));
    if (!fits || weights > core_cache_size() || next.band() == 0) return false;

    demands_ = next;
    for (const Tensor& y : instruction.results) made_.insert(y.storage().get());
    if (scatters) scattered_.insert(instruction.results[0].storage().get());
    for_each_tensor(instruction, [&](const Tensor& x) { read_.insert(x.storage().get()); });
    return true;
  }

  /// Nothing if the whole of what the instructions pass on fits in the cache anyway.
  std::optional<Bands> bands(size_t length) const {
    if (demands_.passed_on <= core_cache_size() || demands_.touched <= core_cache_size()) return std::nullopt;
    return Bands{length, demands_.parts, demands_.band()};
  }

 private:
  struct Demands {
    int64_t parts = 0;
    int64_t touched = 0;  // The most bytes that one instruction reads and writes, of those that are cut into bands.
    int64_t passed_on = 0;
    int64_t most_bands = INT64_MAX;

    /// The parts in a band, or 0 if no number suits. It aims for half of the cache, and accepts twice the cache.
    int64_t band() const {
      const int64_t fewest = thread_count() > 1 ? kFewestBandsPerThread * thread_count() : 2;
      const int64_t wanted = round_up(std::max(ceil_div(touched, core_cache_size() / 2), fewest), thread_count());
      const int64_t count = std::min({wanted, parts, most_bands});
      return count >= fewest && touched / count <= 2 * core_cache_size() ? ceil_div(parts, count) : 0;
    }
  };

  /// An update in bands must go unseen until the last, even if another instruction fails.
  bool can_scatter(const Instruction& scatter) const {
    const Storage* target = scatter["self"].tensor().storage().get();
    return has_made(scatter["source"].tensor()) &&
           (!scatter.is_update() || (!escaping_.contains(target) && !read_.contains(target) &&
                                     scatter["index"].tensor().storage().get() != target));
  }

  const Buffers& escaping_;
  Demands demands_;
  BufferSet made_;
  BufferSet read_;
  BufferSet scattered_;  // These are complete only after the last band.
};

}  // namespace

void form_bands(Dataflow& dataflow) {
  std::vector<Instruction>& instructions = dataflow.instructions;
  const auto is_large = [](const Instruction& instruction) {
    return instruction.results[0].storage()->size() > core_cache_size() / 16;
  };
  if (std::ranges::none_of(instructions, is_large)) return;
  const Buffers pinned = pinned_buffers(dataflow);
  const Buffers escaping = escaping_buffers(dataflow);
  for (size_t first = 0, end = 0; first < instructions.size(); first = std::max(end, first + 1)) {
    if (!is_large(instructions[first])) continue;
    Run run(escaping);
    for (end = first; end < instructions.size(); ++end) {
      Instruction& next = instructions[end];
      // The zeros that a scatter adds to are often made just before it. A copy can't fail, so it may come sooner.
      if (end > first && next.is("rush::copy") && pinned.contains(next.results[0].storage().get()) &&
          !run.has_made(next["self"].tensor())) {
        next.position = instructions[first].position;
        std::rotate(&instructions[first++], &next, &next + 1);
      } else if (!run.add(next)) {
        break;
      }
    }
    instructions[first].bands = run.bands(end - first);
  }
}

}  // namespace rush::cpu
