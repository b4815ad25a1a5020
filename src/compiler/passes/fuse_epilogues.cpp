#include <algorithm>
#include <cmath>
#include <utility>

#include "compiler/constants/evaluate.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/uses.h"
#include "core/layout.h"
#include "ops/dispatch/arguments.h"
#include "ops/dispatch/promotion.h"
#include "ops/dispatch/step.h"
#include "rushlight/ops/functions.h"

namespace rush::compiler {
namespace {

bool is_convolution(const Instruction& instruction) {
  return instruction.is("rush::convolution") || instruction.is("rush::integer_convolution");
}

bool is_product(const Instruction& instruction) {
  return (is_convolution(instruction) || instruction.is("rush::linear") || instruction.is("rush::dynamic_linear") ||
          instruction.is("rush::integer_linear")) &&
         instruction.results[0].dtype() == DType::Float32;
}

/// What the instruction applies to its first argument, if an epilogue can do the same.
std::optional<kernels::Activation> activation_of(const Instruction& instruction) {
  if (!instruction.is_elementwise) return std::nullopt;
  ops::Step step = ops::Step::for_types();
  instruction.op->prepare(step, instruction.args);
  return step.activation;
}

/// Tries to move the work of one consumer into the epilogue of the product whose result it reads.
class Fusion {
 public:
  Fusion(Instruction& product, const Tensor& seen)
      : product_(product), made_(product.results[0]), seen_(seen), epilogue_(ops::Unbox<ops::Epilogue>::from(tail())) {}

  /// `index` is the argument of `consumer` that is the product's result. If it succeeds, the product gives the
  /// consumer's result.
  bool absorb(const Instruction& consumer, size_t index) {
    const Tensor result = like_product(consumer.results[0]);
    if (!result.defined() || !like_product(seen_).defined() ||
        epilogue_.activation.function != kernels::Unary::Identity)
      return false;
    if (!absorb_work(consumer, index)) return false;
    ops::box(epilogue_, tail());
    product_.prefers_other_layout |= !lies_as(result.type(), made_.strides());
    product_.results[0] = result;
    product_.label += "+" + consumer.label;
    return true;
  }

 private:
  Value* tail() const { return &product_["bias"]; }

  bool absorb_work(const Instruction& consumer, size_t index) {
    if (const std::optional<kernels::Activation> activation = activation_of(consumer)) {
      epilogue_.activation = *activation;
      return true;
    }
    if (epilogue_.residual.defined() || index > 1) return false;
    if (consumer.is("rush::multiply_add")) return index == 0 && absorb_affine(consumer["scale"], consumer["shift"]);
    if (consumer.is("aten::mul")) return absorb_affine(consumer.args[1 - index], {});
    if (!consumer.is("aten::add") || !equal(consumer["alpha"], 1)) return false;
    const Value& other = consumer.args[1 - index];
    if (absorb_affine({}, other)) return true;
    if (other.is_tensor()) epilogue_.residual = like_product(other.tensor());
    return epilogue_.residual.defined();
  }

  /// Either may be None.
  bool absorb_affine(const Value& scale, const Value& shift) {
    const Tensor factors = per_channel(scale);
    const Tensor offsets = per_channel(shift);
    const auto is_known = [](const Tensor& x) { return !x.defined() || is_constant(x); };
    if (factors.defined() == scale.is_none() || offsets.defined() == shift.is_none() || !is_known(epilogue_.bias))
      return false;
    if (factors.defined()) {
      epilogue_.scale = epilogue_.scale.defined() ? epilogue_.scale * factors : factors;
      if (epilogue_.bias.defined()) epilogue_.bias = epilogue_.bias * factors;
    }
    if (offsets.defined()) epilogue_.bias = epilogue_.bias.defined() ? epilogue_.bias + offsets : offsets;
    return true;
  }

  /// A constant argument as one finite float for each channel of the product. Undefined if it is anything else.
  Tensor per_channel(const Value& argument) const {
    if (argument.is_none()) return {};
    const Tensor x = ops::as_tensor(argument, DType::Float32);
    const int64_t channel = is_convolution(product_) ? 1 : made_.dim() - 1;
    if (!is_constant(x) || x.numel() == 0) return {};
    std::optional<int64_t> stride;
    const Dims strides = broadcast_strides(x.type(), seen_.sizes());
    for (int64_t d = 0; d < strides.size(); ++d) {
      if (strides[d] == 0 || seen_.size(d) == 1) continue;
      if (seen_.size(d) != made_.size(channel) || seen_.stride(d) != made_.stride(channel)) return {};
      stride = strides[d];
    }
    const Tensor values = to(x.view_at({made_.size(channel)}, {stride.value_or(0)}, x.offset()), DType::Float32);
    const auto is_finite = [](float value) { return std::isfinite(value); };
    return std::ranges::all_of(evaluate(values).to_vector<float>(), is_finite) ? values : Tensor();
  }

  /// A float32 tensor that pairs up with the consumer's view element by element, under the product's own shape.
  /// Undefined if there is no such view.
  Tensor like_product(const Tensor& x) const {
    if (x.dtype() != DType::Float32 || x.sizes() != seen_.sizes() || seen_.numel() != made_.numel()) return {};
    if (seen_.sizes() == made_.sizes() && lies_as(seen_.type(), made_.strides())) return x;
    // The consumer sees the result reshaped or permuted, so the two must lie in memory alike.
    return is_dense(seen_.type()) && lies_as(x.type(), seen_.strides())
               ? x.view_at(made_.sizes(), made_.strides(), x.offset())
               : Tensor();
  }

  Instruction& product_;
  Tensor made_;  // The result as the product gives it,
  Tensor seen_;  // and as the consumer views it.
  ops::Epilogue epilogue_;
};

}  // namespace

void fuse_epilogues(Dataflow& dataflow) {
  fuse_into_producers(dataflow, is_product, [](Instruction& product, const Instruction& consumer, size_t index) {
    return Fusion(product, consumer.args[index].tensor()).absorb(consumer, index);
  });
}

}  // namespace rush::compiler
