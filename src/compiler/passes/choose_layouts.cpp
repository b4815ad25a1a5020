#include <algorithm>
#include <optional>

#include "compiler/dataflow/kept.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/uses.h"
#include "core/layout.h"
#include "ops/dispatch/elementwise.h"

namespace rush::compiler {
namespace {

/// A change in the order in which a dense buffer's dimensions lie in memory.
class Relayout {
 public:
  Relayout(const TensorType& before, Dims after) : before_(before), after_(std::move(after)) {
    for (const int64_t d : memory_order(before)) {
      if (before.sizes[d] == 1) continue;
      if (axes_.empty() || axes_.back().after != after_[d] * before.sizes[d]) axes_.push_back({1, 0, 0});
      axes_.back() = {axes_.back().size * before.sizes[d], before.strides[d], after_[d]};
    }
  }

  /// The view that shows the same elements afterwards. There is none if a dimension of it runs across two axes.
  Tensor follow(const Tensor& view) const {
    if (view.dtype() != before_.dtype) return {};
    if (view.type() == before_) return view.view_at(view.sizes(), after_, 0);
    if (view.numel() == 0) return view;
    Dims reach;
    int64_t offset = 0;
    for (const Axis& axis : axes_) {
      reach.push_back(view.offset() / axis.before % axis.size);
      offset += reach.back() * axis.after;
    }
    Dims strides = view.strides();
    for (int64_t d = 0; d < view.dim(); ++d) {
      if (view.size(d) == 1 || strides[d] == 0) continue;
      const auto axis = std::find_if(axes_.begin(), axes_.end(), [&](const Axis& a) { return a.before <= strides[d]; });
      const int64_t step = strides[d] / axis->before;
      int64_t& furthest = reach[axis - axes_.begin()];
      furthest += step * (view.size(d) - 1);
      if (strides[d] % axis->before != 0 || furthest >= axis->size) return {};
      strides[d] = step * axis->after;
    }
    return view.view_at(view.sizes(), strides, offset);
  }

 private:
  /// Dimensions that are neighbours both before and after, as one.
  struct Axis {
    int64_t size;
    int64_t before;
    int64_t after;
  };

  TensorType before_;
  Dims after_;
  std::vector<Axis> axes_;  // Outermost first.
};

/// The instruction's results, with the layouts that its kernel would write.
std::vector<ops::Step::Result> declared_results(const Instruction& instruction) {
  ops::Step step = ops::Step::for_types();
  instruction.is_fused_loop() ? ops::map_rows(step, DType::Float32, instruction.args, {DType::Float32})
                              : instruction.op->prepare(step, instruction.args);
  return {step.results().begin(), step.results().end()};
}

/// The buffers that some instruction wants with their positions innermost, or might.
Buffers buffers_read_in_rows(const Dataflow& dataflow) {
  Buffers buffers;
  for (const Instruction& reader : dataflow.instructions) {
    if (reader.is_elementwise || reader.is("rush::convolution") || reader.is("rush::quantize_channels") ||
        reader.is("aten::cat") || reader.is("rush::moments") || reader.is("rush::channel_sums") || is_keep(reader))
      continue;
    for_each_tensor(reader, [&](const Tensor& x) { buffers.insert(x.storage().get()); });
  }
  return buffers;
}

/// Whether it copies an image whose channels are innermost, as operators do to give PyTorch's layout.
bool copies_pixels(const Instruction& instruction) {
  if (!instruction.is("rush::copy")) return false;
  const Tensor& x = instruction["self"].tensor();
  return x.dim() >= 3 && x.sizes() == instruction.results[0].sizes() && x.size(1) > 1 && x.stride(1) == 1;
}

}  // namespace

void choose_layouts(Dataflow& dataflow) {
  if (std::ranges::none_of(dataflow.instructions, &Instruction::prefers_other_layout)) return;
  const Buffers pinned = pinned_buffers(dataflow);
  auto views = views_by_buffer(dataflow);
  std::unordered_map<const Storage*, Relayout> changed;
  std::optional<Buffers> read_in_rows;
  const auto stays_in_pixels = [&](const Instruction& instruction) {
    if (!copies_pixels(instruction)) return false;
    if (!read_in_rows) read_in_rows = buffers_read_in_rows(dataflow);
    return !read_in_rows->contains(instruction.results[0].storage().get());
  };
  const auto follow = [&](const Tensor& x) {
    const auto found = changed.find(x.storage().get());
    return found == changed.end() ? x : found->second.follow(x);
  };

  for (Instruction& instruction : dataflow.instructions) {
    if (!changed.empty()) replace_arguments(instruction, follow);
    if (instruction.is_update()) continue;
    // Elementwise kernels write in the layout of their arguments, so a choice spreads down the dataflow.
    const std::vector<ops::Step::Result> declared = declared_results(instruction);
    for (size_t i = 0; i < instruction.results.size(); ++i) {
      Tensor& result = instruction.results[i];
      const Storage* buffer = result.storage().get();
      const bool is_copy = stays_in_pixels(instruction);
      const Dims wanted = is_copy ? channels_last_strides(result.sizes()) : declared[i].kernel_strides;
      if (pinned.contains(buffer) || wanted.size() != result.dim() || lies_as(result.type(), wanted)) continue;
      if (!is_dense(result.type()) || !is_dense({result.dtype(), result.sizes(), wanted})) continue;
      const Relayout relayout(result.type(), wanted);
      const auto can_follow = [&](const Tensor& view) { return relayout.follow(view).defined(); };
      if (!std::all_of(views[buffer].begin(), views[buffer].end(), can_follow)) continue;
      result = relayout.follow(result);
      if (instruction.is_fused_loop()) instruction.body.back().results[0] = result;
      if (is_copy) instruction["stride"] = wanted;
      changed.emplace(buffer, relayout);
    }
  }
}

}  // namespace rush::compiler
