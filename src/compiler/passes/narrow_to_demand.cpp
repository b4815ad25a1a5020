// Computes only the part of a result that is read, as when a classifier takes the first token of an encoder's output.
#include <algorithm>
#include <ranges>

#include "compiler/passes/passes.h"
#include "compiler/passes/separability.h"
#include "compiler/passes/uses.h"
#include "core/layout.h"

namespace rush::compiler {
namespace {

struct Positions {
  int64_t begin;
  int64_t end;

  int64_t size() const { return end - begin; }
};

/// One dimension of a dense buffer, which makes an offset `(outer * size + position) * stride + inner`.
struct Axis {
  int64_t size;
  int64_t stride;

  /// The positions that a view reads. All of them if one of its dimensions runs across the ends of this one.
  Positions read_by(const Tensor& view) const {
    const int64_t first = view.offset() / stride % size;
    int64_t last = first;
    int64_t inner = view.offset() % stride;
    for (int64_t d = 0; d < view.dim(); ++d) {
      const int64_t step = view.size(d) > 1 ? view.stride(d) : 0;
      if (step < stride) {
        inner += (view.size(d) - 1) * step;
      } else if (step % (size * stride) != 0) {
        last += step % stride == 0 ? (view.size(d) - 1) * (step / stride) : size;
      }
    }
    return inner < stride && last < size ? Positions{first, last + 1} : Positions{0, size};
  }

  /// The same view of a buffer that has only the positions `kept`.
  Tensor in(const std::shared_ptr<Storage>& buffer, Positions kept, const Tensor& view) const {
    const auto shrunk = [&](int64_t offset) {
      return offset - offset / (size * stride) * (size - kept.size()) * stride;
    };
    Dims strides = view.strides();
    for (int64_t& step : strides) step = shrunk(step);
    return {buffer, {view.dtype(), view.sizes(), strides}, shrunk(view.offset()) - kept.begin * stride};
  }
};

Tensor part_of(const Tensor& x, int64_t dim, Positions positions) {
  return x.view_at(x.sizes().with(dim, positions.size()), x.strides(), x.offset() + positions.begin * x.stride(dim));
}

bool reads_little_of_its_buffer(const Tensor& x) {
  return !is_constant(x) && x.numel() * size_of(x.dtype()) <= x.storage()->size() / 2;
}

class Narrower {
 public:
  explicit Narrower(Dataflow& dataflow) : pinned_(pinned_buffers(dataflow)) {}

  /// Takes the instructions from the last to the first.
  void visit(Instruction& instruction) {
    for (int64_t d = 0; d < instruction.results[0].dim() && may_narrow(instruction); ++d) narrow(instruction, d);
    for_each_tensor(instruction, [&](const Tensor& x) {
      if (is_constant(x)) return;
      Demand& demand = demands_[x.storage().get()];
      demand.is_whole = demand.is_whole || !reads_little_of_its_buffer(x) || x.numel() == 0;
      if (!demand.is_whole) demand.readers.push_back(&instruction);
    });
  }

 private:
  struct Demand {
    bool is_whole = false;
    std::vector<Instruction*> readers;
  };

  bool may_narrow(const Instruction& instruction) const {
    const Tensor& y = instruction.results[0];
    const auto demand = demands_.find(y.storage().get());
    if (demand == demands_.end() || demand->second.is_whole || pinned_.contains(y.storage().get())) return false;
    bool reads_integers = false;  // They may be indices out of range, which must raise.
    for_each_tensor(instruction, [&](const Tensor& x) {
      reads_integers = reads_integers || x.dtype() == DType::Int64 || x.dtype() == DType::Int32;
    });
    return instruction.results.size() == 1 && is_dense(y.type()) && !reads_integers;
  }

  void narrow(Instruction& instruction, int64_t dim) {
    const Tensor y = instruction.results[0];
    if (y.size(dim) == 1) return;
    const Axis axis{y.size(dim), y.stride(dim)};
    const Demand demand = demands_.at(y.storage().get());
    Positions read{axis.size, 0};
    for (const Instruction* reader : demand.readers) {
      for_each_tensor(*reader, [&](const Tensor& x) {
        if (x.storage() != y.storage()) return;
        const Positions own = x.dtype() == y.dtype() ? axis.read_by(x) : Positions{0, axis.size};
        read = {std::min(read.begin, own.begin), std::max(read.end, own.end)};
      });
    }
    if (read.size() > axis.size / 2) return;
    const std::optional<Separation> separation = separate(instruction, dim);
    if (!separation) return;

    const Dims sizes = y.sizes().with(dim, read.size());
    const Tensor narrowed = new_buffer({y.dtype(), sizes, dense_strides(sizes, memory_order(y.type()))});
    instruction.args = cut_arguments(instruction, *separation, narrowed.type(), [&](const Tensor& x, int64_t d) {
      return d == Separation::kWhole ? x : part_of(x, d, read);
    });
    instruction.results[0] = narrowed;
    for (Instruction* reader : demand.readers) {
      replace_arguments(*reader, [&](const Tensor& x) {
        return x.storage() == y.storage() ? axis.in(narrowed.storage(), read, x) : x;
      });
    }
    demands_.erase(y.storage().get());
    demands_[narrowed.storage().get()] = demand;
  }

  Buffers pinned_;
  std::unordered_map<const Storage*, Demand> demands_;
};

}  // namespace

void narrow_to_demand(Dataflow& dataflow) {
  bool has_chance = false;
  for (const Instruction& instruction : dataflow.instructions)
    for_each_tensor(instruction, [&](const Tensor& x) { has_chance = has_chance || reads_little_of_its_buffer(x); });
  if (!has_chance) return;
  Narrower narrower(dataflow);
  for (Instruction& instruction : std::views::reverse(dataflow.instructions)) narrower.visit(instruction);
}

}  // namespace rush::compiler
