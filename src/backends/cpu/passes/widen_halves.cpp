// Keeps the float16 and bfloat16 values that pass between instructions in float32, where the other passes apply.
//
// A buffer of 16-bit values has a *narrow* form, which is itself, and may get a *wide* one in float32. The two have the
// same layout in elements, so a view of one is a view of the other.
#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "backends/cpu/passes/passes.h"
#include "compiler/dataflow/buffer_table.h"
#include "compiler/dataflow/calls.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/uses.h"
#include "core/layout.h"
#include "ops/dispatch/dispatch.h"
#include "ops/dispatch/step.h"
#include "rushlight/base/error.h"

namespace rush::cpu {
namespace {

constexpr std::array kProducts = {
    "rush::linear",    "rush::batched_matmul", "rush::convolution", "rush::depthwise_transposed",
    "rush::attention", "rush::lstm",           "rush::gru"};

// Beside the products and the elementwise primitives, these compute in float32 whatever their dtype.
constexpr std::array kArithmetic = {"aten::layer_norm",     "aten::_softmax",     "aten::_log_softmax", "rush::sum",
                                    "rush::prod",           "rush::logsumexp",    "rush::moments",      "rush::norm",
                                    "rush::extreme_values", "rush::cumsum",       "rush::cumprod",      "rush::pool",
                                    "rush::resample",       "rush::channel_sums", "rush::distances"};

// Each element of the result is one of an argument's, or a constant.
constexpr std::array kMoves = {"aten::cat",
                               "aten::index_select",
                               "aten::gather",
                               "aten::flip",
                               "rush::roll",
                               "aten::constant_pad_nd",
                               "aten::reflection_pad1d",
                               "aten::reflection_pad2d",
                               "aten::replication_pad1d",
                               "aten::replication_pad2d",
                               "aten::_pad_circular",
                               "aten::pixel_shuffle",
                               "aten::pixel_unshuffle",
                               "aten::channel_shuffle",
                               "rush::resample_nearest"};

// Elementwise primitives that jump, or that know the format. The last bit of an argument can change their whole result.
constexpr std::array kJumps = {"aten::floor",        "aten::ceil",         "aten::trunc",     "aten::round",
                               "aten::floor_divide", "rush::trunc_divide", "aten::remainder", "aten::fmod",
                               "aten::sgn",          "aten::threshold",    "aten::nextafter", "aten::nan_to_num",
                               "rush::fake_quantize"};

enum class Role : uint8_t {
  Exact,        ///< It must see the rounded values. Whatever isn't known to be something else is this.
  Move,         ///< It works at either width.
  Elementwise,  ///< It converts its arguments as it reads them.
  Arithmetic,
};

bool is_named(const Instruction& instruction, std::span<const char* const> names) {
  return std::ranges::any_of(names, [&](const char* name) { return instruction.is(name); });
}

bool has_half_result(const Instruction& instruction) {
  return std::ranges::any_of(instruction.results, [](const Tensor& y) { return is_half(y.dtype()); });
}

/// Otherwise it is of a wider model that does a few steps in 16 bits, as Falcon does for its position biases. Such a
/// model was trained with their rounding, which shows in its results.
bool is_half_model(const Dataflow& dataflow) {
  const auto is_half_product = [](const Instruction& each) {
    return has_half_result(each) && is_named(each, kProducts);
  };
  return std::ranges::any_of(dataflow.inputs, is_half, &Tensor::dtype) ||
         std::ranges::any_of(dataflow.instructions, is_half_product);
}

Role role_of(const Instruction& instruction) {
  const auto may_be_wide = [](const Tensor& y) {
    return (is_half(y.dtype()) || y.dtype() == DType::Float32) && y.numel() > 0;
  };
  if (instruction.op->kind != ops::Operator::Kind::Primitive || !std::ranges::all_of(instruction.results, may_be_wide))
    return Role::Exact;
  if (instruction.is("rush::copy")) {
    const DType from = instruction["self"].tensor().dtype();
    const DType to = instruction.results[0].dtype();
    return to == from || to == DType::Float32 ? Role::Move : Role::Exact;
  }
  if (is_named(instruction, kProducts) || is_named(instruction, kArithmetic)) return Role::Arithmetic;
  if (is_named(instruction, kMoves)) return Role::Move;
  if (is_named(instruction, kJumps)) return Role::Exact;
  ops::Step step = ops::Step::for_types();
  instruction.op->prepare(step, instruction.args);
  return step.elementwise ? Role::Elementwise : Role::Exact;
}

/// Whether the kernel converts this parameter for itself, as it packs it or a piece at a time.
bool takes_any_dtype(const Instruction& instruction, std::string_view parameter) {
  if (instruction.is("rush::attention")) return parameter == "key" || parameter == "value";
  return parameter == "weight" && !instruction.is("aten::layer_norm");
}

bool gives_float32(const Instruction& call) try {
  return !has_half_result(make_instruction(*call.op, call.args));
} catch (const Error&) {
  return false;  // Some operators, such as `lerp`, take only one dtype.
}

TensorType in_float32(const TensorType& type) { return {DType::Float32, type.sizes, type.strides}; }

class Widener {
 public:
  explicit Widener(Dataflow& dataflow)
      : dataflow_(dataflow), pinned_(pinned_buffers(dataflow)), roles_(dataflow.instructions.size()) {
    for (const Instruction& instruction : dataflow.instructions) {
      for (const Tensor& y : instruction.results) {
        if (is_half(y.dtype())) buffers_[y.storage().get()].dtype = y.dtype();
      }
    }
    for (const Storage* buffer : pinned_) {
      if (const auto found = buffers_.find(buffer); found != buffers_.end()) found->second.is_rounded = true;
    }
    for (size_t i = roles_.size(); i-- > 0;)
      note_reads(dataflow.instructions[i], roles_[i] = role_of(dataflow.instructions[i]));
  }

  /// Says whether anything has changed.
  bool run() {
    // The old instructions own buffers that are keys, so they live to the end.
    const std::vector<Instruction> old = std::exchange(dataflow_.instructions, {});
    for (size_t i = 0; i < old.size(); ++i) {
      current_ = &old[i];
      if (widen(old[i], roles_[i])) continue;
      if (old[i].is("rush::copy")) note_conversion(old[i]["self"].tensor(), old[i].results[0]);
      dataflow_.instructions.push_back(old[i]);
    }
    return has_changed_;
  }

 private:
  struct Buffer {
    DType dtype;
    /// It is stored, or some reader must see it rounded. Then all readers do, so that `x - floor(x)` stays below 1, and
    /// Kahan's summation finds what the stored sum has lost.
    bool is_rounded = false;
    bool is_read = false;
    std::shared_ptr<Storage> wide;
    bool is_made_wide = false;  // The wide form isn't a conversion of the narrow one.
  };

  Buffer* find(const Tensor& x) {
    const auto found = buffers_.find(x.storage().get());
    return found != buffers_.end() ? &found->second : nullptr;
  }

  void note_reads(const Instruction& reader, Role role) {
    const Buffer* moved = role == Role::Move ? find(reader.results[0]) : nullptr;
    for_each_tensor(reader, [&](const Tensor& x) {
      Buffer* buffer = find(x);
      if (buffer == nullptr) return;
      buffer->is_read = true;
      buffer->is_rounded |=
          role == Role::Exact || x.dtype() != buffer->dtype || (moved != nullptr && moved->is_rounded);
    });
  }

  /// Emits what takes the instruction's place. Returns false if it is best left as it is.
  bool widen(const Instruction& instruction, Role role) {
    if (role == Role::Exact) return instruction.is("rush::copy") && widen_cast(instruction);
    bool gains = false;
    for_each_tensor(instruction,
                    [&](const Tensor& x) { gains = gains || (find(x) != nullptr && find(x)->is_made_wide); });
    for (const Tensor& y : instruction.results) {
      const Buffer* result = find(y);
      if (result != nullptr && role == Role::Move && result->is_rounded) return false;
      gains = gains || (result != nullptr && role != Role::Move && result->is_read && !result->is_rounded);
    }
    if (!gains) return false;
    replace(instruction, role == Role::Move          ? wide_move(instruction)
                         : role == Role::Elementwise ? wide_elementwise(instruction)
                                                     : wide_arithmetic(instruction));
    return true;
  }

  /// A cast to 16 bits whose result isn't stored rounds within float32, which a fused loop can do.
  bool widen_cast(const Instruction& cast) {
    const Tensor& x = cast["self"].tensor();
    const Tensor& y = cast.results[0];
    const Buffer* result = find(y);
    if (result == nullptr || result->is_rounded || x.dtype() != DType::Float32) return false;
    Instruction rounding = make_instruction("rush::round_to", {x, y.dtype()});
    if (x.sizes() != y.sizes() || !lies_as(rounding.results[0].type(), y.strides())) return false;
    replace(cast, std::move(rounding));
    return true;
  }

  Instruction wide_move(const Instruction& move) {
    Instruction wide = move;
    replace_arguments(wide, [&](const Tensor& x) { return wide_if_known(x); });
    if (move.is("rush::copy")) wide["dtype"] = DType::Float32;
    return make_instruction(*move.op, std::move(wide.args));
  }

  /// Converts no more arguments than it takes to make the result float32. Large constants are the last to go.
  Instruction wide_elementwise(const Instruction& instruction) {
    Instruction wide = instruction;
    replace_arguments(wide, [&](const Tensor& x) { return is_small_constant(x) ? widened(x) : wide_if_known(x); });
    for (const bool constants : {false, true}) {
      for (Value& arg : wide.args) {
        if (!arg.is_tensor() || !is_half(arg.tensor().dtype()) || is_constant(arg.tensor()) != constants) continue;
        if (gives_float32(wide)) break;
        arg = widened(arg.tensor(), /*lasting=*/false);
      }
    }
    return make_instruction(*wide.op, std::move(wide.args));
  }

  /// Kernels of this kind keep a float32 form of their constants in any case.
  Instruction wide_arithmetic(const Instruction& instruction) {
    std::vector<Value> args = instruction.args;
    for (size_t i = 0; i < args.size(); ++i) {
      if (!args[i].is_tensor()) continue;
      const bool may_stay = takes_any_dtype(instruction, instruction.op->signature.parameters[i].name);
      args[i] = may_stay ? wide_if_known(args[i].tensor()) : widened(args[i].tensor());
    }
    return make_instruction(*instruction.op, std::move(args));
  }

  /// Has `wide` give the results of `instruction`, which keep their layouts since their views stay.
  void replace(const Instruction& instruction, Instruction wide) {
    has_changed_ = true;
    wide.prefers_other_layout |= instruction.prefers_other_layout;
    for (size_t i = 0; i < wide.results.size(); ++i) {
      const Tensor& y = instruction.results[i];
      wide.prefers_other_layout |= !lies_as(wide.results[i].type(), y.strides());
      wide.results[i] = is_half(y.dtype()) ? new_buffer(in_float32(y.type())) : y;
    }
    const std::vector<Tensor> made = emit(std::move(wide)).results;
    for (size_t i = 0; i < made.size(); ++i) {
      const Tensor& y = instruction.results[i];
      Buffer* buffer = find(y);
      if (buffer == nullptr) continue;
      if (buffer->is_rounded) {
        emit(make_copy(made[i], y.type())).results[0] = y;
      } else {
        buffer->wide = made[i].storage();
        buffer->is_made_wide = true;
      }
    }
  }

  static bool is_small_constant(const Tensor& x) {
    constexpr int64_t kMostElements = 1 << 13;  // A row of any model's width.
    return is_constant(x) && distinct_sizes(x.type()).product() <= kMostElements;
  }

  Tensor wide_if_known(const Tensor& x) {
    const Buffer* buffer = find(x);
    return buffer != nullptr && buffer->wide && buffer->dtype == x.dtype()
               ? Tensor(buffer->wide, in_float32(x.type()), x.offset())
               : x;
  }

  /// Converts only the elements that the view shows, each once. With `lasting`, a constant stays a constant.
  Tensor widened(const Tensor& view, bool lasting = true) {
    Tensor x = wide_if_known(view);
    if (!is_half(x.dtype())) return x;
    const Tensor distinct = x.view_at(distinct_sizes(x.type()), x.strides(), x.offset());
    const TensorType type{DType::Float32, distinct.sizes(),
                          dense_strides(distinct.sizes(), memory_order(distinct.type()))};
    const Tensor y = is_constant(x) && lasting ? ops::call("rush::copy", distinct, type.dtype, type.sizes, type.strides)
                                               : emit(make_copy(distinct, type)).results[0];
    note_conversion(distinct, y);
    return y.view_at(x.sizes(), broadcast_strides(type, x.sizes()), 0);
  }

  /// Takes a copy as the wide form of its source's buffer, if it is all of that in float32 and will stay so.
  void note_conversion(const Tensor& x, const Tensor& copy) {
    if (is_constant(x) || !is_half(x.dtype()) || copy.dtype() != DType::Float32 ||
        pinned_.contains(copy.storage().get()))
      return;
    if (x.numel() * size_of(x.dtype()) != x.storage()->size() || !is_dense(x.type()) || x.sizes() != copy.sizes() ||
        !lies_as(x.type(), copy.strides()))
      return;
    Buffer& buffer = buffers_.try_emplace(x.storage().get(), Buffer{x.dtype()}).first->second;
    if (buffer.dtype == x.dtype()) buffer.wide = copy.storage();
  }

  Instruction& emit(Instruction instruction) {
    instruction.origin = current_->origin;
    instruction.position = current_->position;
    return dataflow_.instructions.emplace_back(std::move(instruction));
  }

  Dataflow& dataflow_;
  Buffers pinned_;
  std::vector<Role> roles_;
  BufferTable<Buffer> buffers_;
  const Instruction* current_ = nullptr;
  bool has_changed_ = false;
};

}  // namespace

void widen_halves(Dataflow& dataflow) {
  const std::vector<Instruction>& instructions = dataflow.instructions;
  // An operator that is made of several primitives rounds between them where PyTorch does.
  const auto is_same_call = [&](const Instruction& other) { return other.origin == instructions[0].origin; };
  if (std::ranges::none_of(instructions, has_half_result) || std::ranges::all_of(instructions, is_same_call)) return;
  if (!is_half_model(dataflow) || !Widener(dataflow).run()) return;
  drop_copies(dataflow);
  merge_duplicates(dataflow);
}

}  // namespace rush::cpu
