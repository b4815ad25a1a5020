// Has the products and the attention of an encoder leave out the tokens that its mask hides at the end of each
// sequence.
#include <algorithm>
#include <ranges>

#include "backends/cpu/passes/passes.h"
#include "compiler/dataflow/buffer_table.h"
#include "compiler/passes/separability.h"
#include "core/layout.h"
#include "ops/dispatch/table.h"

namespace rush::cpu {
namespace {

/// With as many queries as keys.
bool is_masked_attention(const Instruction& instruction) {
  return instruction.is("rush::attention") && instruction["mask"].is_tensor() &&
         instruction["query"].tensor().size(2) == instruction["key"].tensor().size(2);
}

Instruction call_of(std::string_view name, const std::vector<Value>& args, const Instruction& place) {
  Instruction call = place;
  call.args.clear();
  call.op = ops::OperatorTable::builtin().resolve(name, ops::Args(args), call.args);
  return call;
}

/// Finds the buffers that hold a row for each token, and whose rows for padding reach nothing but more such rows.
class PaddingFlow {
 public:
  PaddingFlow(const Dataflow& dataflow, const Instruction& attention)
      : mask_(attention["mask"].tensor()),
        batch_(attention["query"].tensor().size(0)),
        length_(attention["query"].tensor().size(2)) {
    for (const Tensor& input : dataflow.inputs) inputs_.insert(input.storage().get());
    for (const Instruction& instruction : dataflow.instructions) join_streams(instruction);
    BufferSet encoded;
    for (const Instruction& instruction : dataflow.instructions) {
      if (is_self_attention(instruction)) encoded.insert(stream_of(instruction.results[0].storage().get()));
    }
    for (const auto& output : dataflow.outputs) {
      if (!encoded.contains(stream_of(output.get()))) needed_whole_.insert(output.get());
    }
    for (const Instruction& instruction : std::views::reverse(dataflow.instructions)) {
      size_t index = 0;
      for_each_tensor(instruction, [&](const Tensor& x) {
        if (!is_constant(x) && !ignores_padding(instruction, x, index)) needed_whole_.insert(x.storage().get());
        ++index;
      });
    }
  }

  bool may_skip(const Instruction& instruction) const {
    const Tensor& y = instruction.results[0];
    if (needed_whole_.contains(y.storage().get()) || y.dtype() != DType::Float32) return false;
    if (instruction.is("rush::linear"))
      return y.is_contiguous() && y.numel() == batch_ * length_ * y.size(-1) && y.numel() > 0;
    return is_self_attention(instruction) && axes_of(y) == kHeads;
  }

  int64_t batch() const { return batch_; }
  int64_t length() const { return length_; }
  /// Inputs that weigh the tokens, as `[batch, length]`. A token counts if any of them isn't zero for it.
  const std::vector<Tensor>& factors() const { return factors_; }

 private:
  /// The dimensions of a view that number the tokens and the sequences. One may do both.
  struct Axes {
    int64_t token;
    int64_t sequence;

    friend bool operator==(const Axes&, const Axes&) = default;
  };

  const std::optional<Axes> kHeads = Axes{2, 0};

  /// The dimension that numbers the sequences, and the first sequence as if its buffer held no other.
  std::optional<std::pair<int64_t, Tensor>> first_sequence(const Tensor& x) const {
    if (batch_ == 1) return std::pair(0, x);
    for (int64_t d = 0; d < x.dim(); ++d) {
      if (x.size(d) != batch_ || !follows_memory(x, d)) continue;
      const TensorType type{x.dtype(), x.sizes().with(d, 1), x.strides()};
      return std::pair(d, Tensor(Storage::symbolic(x.storage()->size() / batch_), type, x.offset()));
    }
    return std::nullopt;
  }

  std::optional<Axes> axes_of(const Tensor& x) const {
    const auto first = first_sequence(x);
    for (int64_t d = 0; d < x.dim(); ++d) {
      if (first && first->second.size(d) == length_ && follows_memory(first->second, d)) return Axes{d, first->first};
      if (x.size(d) == batch_ * length_ && follows_memory(x, d)) return Axes{d, d};
    }
    return std::nullopt;
  }

  bool reads_first_tokens(const Tensor& x) const {
    const auto first = first_sequence(x);
    const int64_t row_bytes = x.storage()->size() / (batch_ * length_);
    return first && (x.offset() + extent(first->second.type())) * size_of(x.dtype()) <= row_bytes;
  }

  bool has_the_mask(const Instruction& instruction) const {
    return is_masked_attention(instruction) && is_same_view(instruction["mask"].tensor(), mask_) &&
           instruction["query"].tensor().size(0) == batch_ && instruction["query"].tensor().size(2) == length_;
  }

  /// A *stream* is a set of buffers whose rows belong to the same tokens. A decoder's may be as long as its encoder's.
  const Storage* stream_of(const Storage* buffer) const {
    while (joined_.contains(buffer)) buffer = joined_.at(buffer);
    return buffer;
  }

  void join_streams(const Instruction& instruction) {
    const Storage* result = instruction.results[0].storage().get();
    makers_[result] = &instruction;
    size_t index = 0;
    for_each_tensor(instruction, [&](const Tensor& x) {
      const bool joins =
          has_the_mask(instruction) ? index == 0 : !is_constant(x) && is_tokenwise(instruction, x, index);
      if (joins && stream_of(x.storage().get()) != stream_of(result))
        joined_[stream_of(result)] = stream_of(x.storage().get());
      ++index;
    });
  }

  bool is_self_attention(const Instruction& instruction) const {
    const auto stream = [&](std::string_view name) { return stream_of(instruction[name].tensor().storage().get()); };
    return has_the_mask(instruction) && stream("query") == stream("key");
  }

  // In these two, `x` is tensor number `index` among the arguments.

  bool is_tokenwise(const Instruction& reader, const Tensor& x, size_t index) const {
    const std::optional<Axes> read = axes_of(x);
    const std::optional<Axes> written = axes_of(reader.results[0]);
    const auto follows = [&](int64_t from, int64_t to) {
      const std::optional<Separation> separation = separate(reader, to);
      return separation && separation->argument_dims[index] == from;
    };
    return read && written && follows(read->token, written->token) &&
           (batch_ == 1 || follows(read->sequence, written->sequence));
  }

  bool ignores_padding(const Instruction& reader, const Tensor& x, size_t index) {
    if (reads_first_tokens(x)) return true;
    if (has_the_mask(reader))
      return axes_of(x) == kHeads && (index == 1 || index == 2 || (index == 0 && may_skip(reader)));
    if (!is_tokenwise(reader, x, index)) return false;
    const auto is_needed = [&](const Tensor& y) { return needed_whole_.contains(y.storage().get()); };
    if (std::ranges::none_of(reader.results, is_needed)) return true;
    const Tensor& y = reader.results[0];
    return reader.is("aten::mul") && reader.args[1].is_tensor() &&
           add_factor(reader.args[1 - index].tensor(), y, *axes_of(y));
  }

  /// Mean pooling multiplies by the mask that the caller gave, perhaps converted.
  bool add_factor(Tensor factor, const Tensor& product, Axes axes) {
    const auto maker = makers_.find(factor.storage().get());
    if (maker != makers_.end() && maker->second->is("rush::copy") && is_same_view(factor, maker->second->results[0]))
      factor = (*maker->second)["self"].tensor();
    if (!inputs_.contains(factor.storage().get()) || (axes.token == axes.sequence && batch_ > 1)) return false;
    const Dims strides = broadcast_strides(factor.type(), product.sizes());
    for (int64_t d = 0; d < product.dim(); ++d) {
      if (product.size(d) > 1 && strides[d] != 0 && d != axes.token && (d != axes.sequence || batch_ == 1))
        return false;
    }
    factors_.push_back(
        factor.view_at({batch_, length_}, {strides[axes.sequence], strides[axes.token]}, factor.offset()));
    return true;
  }

  Tensor mask_;
  int64_t batch_;
  int64_t length_;
  BufferSet inputs_;
  BufferTable<const Instruction*> makers_;
  BufferTable<const Storage*> joined_;
  BufferSet needed_whole_;
  std::vector<Tensor> factors_;
};

/// Moves the instruction that makes `x` to just after those whose results it reads. Returns the place after it.
size_t hoist(std::vector<Instruction>& instructions, const Tensor& x) {
  const auto place_after = [&](const Tensor& made) -> size_t {
    const auto maker = std::ranges::find_if(instructions, [&](const Instruction& instruction) {
      return std::ranges::count(instruction.results, made.storage(), &Tensor::storage) > 0;
    });
    return maker == instructions.end() ? 0 : maker + 1 - instructions.begin();
  };
  const size_t end = place_after(x);
  if (end == 0 || !instructions[end - 1].is_elementwise) return end;
  size_t place = 0;
  for_each_tensor(instructions[end - 1], [&](const Tensor& read) { place = std::max(place, place_after(read)); });
  instructions[end - 1].position = instructions[place].position;
  std::rotate(instructions.begin() + place, instructions.begin() + end - 1, instructions.begin() + end);
  return place + 1;
}

}  // namespace

void skip_padding(Dataflow& dataflow) {
  std::vector<Instruction>& instructions = dataflow.instructions;
  const auto attention = std::ranges::find_if(instructions, is_masked_attention);
  if (attention == instructions.end() || std::ranges::any_of(instructions, &Instruction::is_update)) return;
  const Tensor mask = (*attention)["mask"].tensor();
  const size_t first = hoist(instructions, mask);
  const PaddingFlow flow(dataflow, *std::ranges::find_if(instructions, is_masked_attention));

  const Tensor counts = new_buffer(TensorType::contiguous(DType::Int64, {flow.batch()}));
  bool is_used = false;
  for (Instruction& instruction : std::span(instructions).subspan(first)) {
    if (!flow.may_skip(instruction)) continue;
    std::vector<Value> args = instruction.args;
    args.insert(args.begin(), counts);
    instruction =
        call_of(instruction.is("rush::linear") ? "rush::padded_linear" : "rush::padded_attention", args, instruction);
    instruction.label = "padded_" + instruction.label;
    is_used = true;
  }
  if (!is_used) return;
  const std::vector<Value> factors(flow.factors().begin(), flow.factors().end());
  const Instruction place{.results = {counts},
                          .label = "count_tokens",
                          .origin = instructions[first].origin,
                          .position = instructions[first].position};
  instructions.insert(instructions.begin() + first,
                      call_of("rush::count_tokens", {mask, List(factors), flow.batch(), flow.length()}, place));
}

}  // namespace rush::cpu
