#include "backends/cpu/band_loop.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <numeric>
#include <thread>

#include "backends/cpu/lowering.h"
#include "base/context.h"
#include "base/integers.h"
#include "base/mutex.h"
#include "base/parallel.h"
#include "base/processor.h"
#include "compiler/dataflow/buffer_table.h"
#include "compiler/dataflow/calls.h"
#include "compiler/passes/separability.h"

namespace rush::cpu {

using namespace compiler;

/// Prepares the steps for a band of some number of parts.
class BandLoop::Builder {
 public:
  Builder(const BandLoop& loop, int64_t parts, FindBuffer find, PlanConstants& constants)
      : loop_(loop), parts_(parts), find_(find), constants_(constants) {
    for (const Instruction& instruction : loop.instructions_)
      for_each_tensor(instruction, [&](const Tensor& x) { ++own_[x.storage().get()].readers; });
  }

  BandStep prepare(const Instruction& instruction) {
    const Separation separation = *separate_rows(instruction);
    std::vector<Tensor> results;
    for (const Tensor& y : instruction.results) {
      if (!find_(y.storage().get())) own_[y.storage().get()].offset = arena.take(band_size(*y.storage()));
      results.push_back(band_of(y, separation.result_dim));
    }
    std::vector<Value> args = cut_arguments(instruction, separation, results[0].type(),
                                            [&](const Tensor& x, int64_t dim) { return band_of(x, dim); });

    const bool scatters = separation.result_dim == Separation::kWhole;
    std::optional<PlacedStep> start;
    if (scatters && !instruction.is_update()) {
      const Instruction copy = make_copy(std::exchange(args[0], results[0]).tensor(), results[0].type());
      start = place(copy, copy.args, results);
    }
    BandStep step{
        start ? place(make_instruction("rush::scatter_", args), args, results) : place(instruction, args, results),
        scatters, std::move(start)};
    for_each_tensor(instruction, [&](const Tensor& x) {
      --own_[x.storage().get()].readers;
      free_if_unread(*x.storage());
    });
    for (const Tensor& y : instruction.results) free_if_unread(*y.storage());
    return step;
  }

  ArenaLayout arena;

 private:
  static constexpr Address kOwn{.base = Address::kArena, .is_own = true};

  struct OwnBuffer {
    std::optional<int64_t> offset;
    int64_t readers = 0;  // Still to come.
  };

  PlacedStep place(const Instruction& instruction, ops::Args args, std::span<const Tensor> results) {
    PlacedStep placed{ops::Step(results)};
    lower(placed.step, instruction, args);
    placed.place_operands(results, [&](const Storage* alias) { return aliases_.at(alias); }, arena, kOwn);
    Slab none(0);
    placed.pack_constants(constants_, none);
    return placed;
  }

  int64_t band_size(const Storage& buffer) const { return buffer.size() / loop_.bands_.parts * parts_; }

  /// The first band of a view, under a storage of its own, since views of one buffer may move differently.
  Tensor band_of(const Tensor& x, int64_t dim) {
    const bool is_whole = dim == Separation::kWhole;
    if (is_whole && is_constant(x)) return x;
    const int64_t rows_in_part = is_whole ? 0 : x.size(dim) / loop_.bands_.parts;
    Address address = kOwn;
    if (const std::optional<int64_t> offset = own_[x.storage().get()].offset) {
      address.offset = *offset;
    } else {
      address = is_constant(x) ? start_of_constant(x) : *find_(x.storage().get());
      address.per_part = is_whole ? 0 : rows_in_part * x.stride(dim) * size_of(x.dtype());
    }
    const Dims sizes = is_whole ? x.sizes() : x.sizes().with(dim, rows_in_part * parts_);
    Tensor band(Storage::symbolic(x.storage()->size()), {x.dtype(), sizes, x.strides()}, x.offset());
    aliases_[band.storage().get()] = address;
    return band;
  }

  Address start_of_constant(const Tensor& x) const {
    const auto first = reinterpret_cast<intptr_t>(constants_.address_of(x));
    return {Address::kAbsolute, first - Address().of(x).offset};
  }

  void free_if_unread(const Storage& storage) {
    OwnBuffer& buffer = own_[&storage];
    if (buffer.readers == 0 && buffer.offset) arena.give_back(*std::exchange(buffer.offset, {}), band_size(storage));
  }

  const BandLoop& loop_;
  int64_t parts_;
  FindBuffer find_;
  PlanConstants& constants_;
  BufferTable<OwnBuffer> own_;
  BufferTable<Address> aliases_;
};

BandLoop::BandLoop(std::span<const Instruction> instructions, FindBuffer find, PlanConstants& constants)
    : instructions_(instructions), bands_(*instructions[0].bands), threads_(thread_count()) {
  const ContextScope scope;
  context().threads = 1;
  size_t most_operands = 0;
  for (const auto& [steps, parts] : {std::pair(&whole_band_, bands_.band), {&last_band_, bands_.parts % bands_.band}}) {
    if (parts == 0) continue;
    Builder builder(*this, parts, find, constants);
    for (const Instruction& instruction : instructions)
      most_operands = std::max(most_operands, steps->emplace_back(builder.prepare(instruction)).placed.operands.size());
    pointers_ = std::max(pointers_, builder.arena.size());
  }
  own_size_ = round_up(pointers_ + most_operands * sizeof(void*), kCacheLine);
}

int64_t BandLoop::count() const { return ceil_div(bands_.parts, bands_.band); }

double BandLoop::flops(size_t index) const { return whole_band_[index].placed.step.flops / bands_.band * bands_.parts; }

void BandLoop::run(void* const* bases, double* seconds, const Instruction*& failed) const {
  using Clock = std::chrono::steady_clock;
  const auto now = [&] {
    return seconds != nullptr ? std::chrono::duration<double>(Clock::now().time_since_epoch()).count() : 0;
  };
  std::atomic<size_t> end = length();  // Once an instruction has thrown, only those before it are run.
  std::exception_ptr error;
  Mutex mutex;
  // Where bands take turns they start in order, so the one that another waits for is always under way.
  const bool is_ordered = std::ranges::any_of(whole_band_, &BandStep::takes_turns);
  std::atomic<int64_t> next_band = 0;
  std::vector<std::atomic<int64_t>, Recycling<std::atomic<int64_t>>> turns(is_ordered ? length() : 0);
  const auto run_band = [&](int64_t task, int worker) {
    const int64_t band = is_ordered ? next_band++ : task;
    const ContextScope scope;
    context().threads = 1;
    const int64_t own = memory_ + worker * own_size_;
    auto** const operands = static_cast<void**>(Address{Address::kArena, own + pointers_}.in(bases));
    const auto execute = [&](const PlacedStep& placed) {
      std::ranges::transform(placed.operands, operands, [&](const Address& address) {
        return address.in(bases, address.is_own ? own : band * bands_.band * address.per_part);
      });
      placed.step.execute(operands);
    };
    const std::vector<BandStep>& steps = band + 1 < count() || last_band_.empty() ? whole_band_ : last_band_;
    for (size_t i = 0; i < end.load(std::memory_order_relaxed); ++i) {
      const double start = now();
      for (; steps[i].takes_turns && turns[i] != band; std::this_thread::yield()) {
        if (i >= end) return;
      }
      try {
        if (band == 0 && steps[i].start) execute(*steps[i].start);
        execute(steps[i].placed);
        if (steps[i].takes_turns) ++turns[i];
      } catch (...) {
        const std::lock_guard lock(mutex);
        if (i < end) end = i, error = std::current_exception();
      }
      if (seconds != nullptr && worker == 0) seconds[i] += now() - start;
    }
  };

  if (seconds != nullptr) std::fill_n(seconds, length(), std::numeric_limits<double>::min());
  const double start = now();
  const ContextScope scope;
  context().threads = std::min<int64_t>(thread_count(), threads_);
  failed = instructions_.data();
  parallel_tasks(count(), run_band);
  failed = error ? &instructions_[end] : nullptr;
  if (error) std::rethrow_exception(error);
  if (seconds == nullptr) return;
  // One thread's times say how the instructions share that of the loop.
  const double total = std::accumulate(seconds, seconds + length(), 0.0);
  const double elapsed = now() - start;
  for (double& time : std::span(seconds, length())) time = time / total * elapsed;
}

}  // namespace rush::cpu
