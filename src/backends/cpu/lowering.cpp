#include "backends/cpu/lowering.h"

#include <algorithm>
#include <array>

#include "compiler/passes/passes.h"
#include "core/copy.h"
#include "ops/dispatch/elementwise.h"

namespace rush::cpu {
namespace {

using namespace compiler;
using ops::Lane;

static_assert(kMostLoopArguments <= ops::kMostLanes);

/// Runs the body of a fused loop over one row, a tile at a time, so that what passes between its instructions stays
/// in the L1 cache.
template <typename T>
class BodyEvaluator {
 public:
  explicit BodyEvaluator(const Instruction& loop) : argument_count_(loop.args.size()) {
    RecycledVector<const Tensor*> registers;
    for (const Value& arg : loop.args) registers.push_back(&arg.tensor());
    calls_.reserve(loop.body.size());
    for (const Instruction& inner : loop.body) {
      ops::Step step = ops::Step::for_types();
      inner.op->prepare(step, inner.args);
      Call& call = calls_.emplace_back(Call{std::move(step.elementwise->function)});
      if (call.function.result == DType::Bool) call.widen = row_converter(dtype_of<T>(), DType::Bool);
      for (const Tensor& x : step.elementwise->operands) {
        const auto found =
            std::ranges::find_if(registers, [&](const Tensor* known) { return is_same_view(*known, x); });
        call.sources[call.source_count++] = found != registers.end()
                                                ? Source{static_cast<int>(found - registers.begin())}
                                                : Source{.number = number_in(x)};
      }
      registers.push_back(&inner.results[0]);
    }
  }

  DType result() const { return calls_.back().function.result; }

  int64_t cost() const {
    int64_t total = 0;
    for (const Call& call : calls_) total += call.function.cost;
    return total;
  }

  void operator()(const Lane* arguments, void* out, int64_t count) const {
    constexpr int64_t kTile = 2048 / sizeof(T);
    alignas(64) T results[kLongestLoopBody][kTile];
    bool flags[kTile];
    std::array<Lane, kMostLoopArguments + kLongestLoopBody> registers;
    std::array<Lane, ops::kMostLanes> lanes;
    for (int64_t done = 0; done < count; done += kTile) {
      const int64_t length = std::min(kTile, count - done);
      for (size_t i = 0; i < argument_count_; ++i) registers[i] = arguments[i].from<T>(done);
      for (size_t i = 0; i < calls_.size(); ++i) {
        const Call& call = calls_[i];
        for (size_t j = 0; j < call.source_count; ++j) {
          const Source& source = call.sources[j];
          lanes[j] = source.index >= 0 ? registers[source.index] : Lane{&source.number, true};
        }
        if (i + 1 == calls_.size()) {
          call.function.apply(lanes.data(), static_cast<std::byte*>(out) + done * size_of(result()), length);
          break;
        }
        call.function.apply(lanes.data(), call.widen != nullptr ? static_cast<void*>(flags) : results[i], length);
        if (call.widen != nullptr) call.widen(results[i], 1, flags, 1, length);
        registers[argument_count_ + i] = {results[i], false};
      }
    }
  }

 private:
  /// A register, or else a number. The registers are the loop's arguments, and then the results of its body.
  struct Source {
    int index = -1;
    T number = 0;
  };

  struct Call {
    ops::RowFunction function;
    std::array<Source, ops::kMostLanes> sources;
    size_t source_count = 0;
    RowConverter widen = nullptr;  // For a comparison, whose results are passed on as 0 and 1.
  };

  static T number_in(const Tensor& x) { return x.dtype() == dtype_of<T>() ? *x.data<T>() : x.item<T>(); }

  size_t argument_count_;
  std::vector<Call> calls_;
};

}  // namespace

void lower(ops::Step& step, const Instruction& instruction, ops::Args args) {
  if (!instruction.is_fused_loop()) return instruction.op->prepare(step, args);
  ops::Floats::visit(instruction.loop_dtype, [&]<typename T>() {
    BodyEvaluator<T> body(instruction);
    ops::map_rows(step, dtype_of<T>(), args, {body.result(), body.cost(), std::move(body)});
  });
}

}  // namespace rush::cpu
