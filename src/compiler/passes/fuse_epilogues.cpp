#include <algorithm>
#include <cmath>
#include <utility>

#include "compiler/passes/passes.h"
#include "compiler/passes/uses.h"
#include "core/layout.h"
#include "ops/dispatch/arguments.h"
#include "ops/dispatch/promotion.h"
#include "rushlight/ops/functions.h"

namespace rush::passes {
namespace {

using convert::is_constant;

bool is(const Instruction& instruction, std::string_view name) { return instruction.op->name() == name; }

bool is_product(const Instruction& instruction) {
  return (is(instruction, "rush::convolution") || is(instruction, "rush::linear") ||
          is(instruction, "rush::dynamic_linear")) &&
         instruction.results[0].dtype() == DType::Float32;
}

/// Tries to move the work of one consumer into the epilogue of the product whose result it reads.
class Fusion {
 public:
  Fusion(Instruction& product, const Tensor& seen)
      : product_(product), made_(product.results[0]), seen_(seen), epilogue_(ops::Unbox<ops::Epilogue>::from(tail())) {}

  /// `position` is the argument of `consumer` that is the product's result. If it succeeds, the product gives the
  /// consumer's result.
  bool absorb(const Instruction& consumer, size_t position) {
    const Tensor result = like_product(consumer.results[0]);
    if (!result.defined() || !like_product(seen_).defined() ||
        epilogue_.activation.function != kernels::Unary::Identity)
      return false;
    if (!absorb_work(consumer, position)) return false;
    ops::box(epilogue_, tail());
    product_.prefers_other_layout |= !lies_as(result.type(), made_.strides());
    product_.results[0] = result;
    product_.label += "+" + consumer.label;
    return true;
  }

 private:
  Value* tail() const { return product_.args.data() + product_.args.size() - ops::kWidth<ops::Epilogue>; }

  bool absorb_work(const Instruction& consumer, size_t position) {
    const std::vector<Value>& args = consumer.args;
    if (consumer.activation) {
      epilogue_.activation = *consumer.activation;
      return true;
    }
    if (epilogue_.residual.defined() || position > 1) return false;
    if (is(consumer, "rush::multiply_add")) return position == 0 && absorb_affine(args[1], args[2]);
    if (is(consumer, "aten::mul")) return absorb_affine(args[1 - position], {});
    if (!is(consumer, "aten::add") || !equal(args[2], 1)) return false;
    const Value& other = args[1 - position];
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

  /// A constant operand as one finite float for each channel of the product. Undefined if it is anything else.
  Tensor per_channel(const Value& operand) const {
    if (operand.is_none()) return {};
    const Tensor x = ops::as_tensor(operand, DType::Float32);
    const int64_t channel = is(product_, "rush::convolution") ? 1 : made_.dim() - 1;
    if (!is_constant(x) || x.numel() == 0) return {};
    std::optional<int64_t> stride;
    const Dims strides = broadcast_strides(x.type(), seen_.sizes());
    for (int64_t d = 0; d < strides.size(); ++d) {
      if (strides[d] == 0 || seen_.size(d) == 1) continue;
      if (seen_.size(d) != made_.size(channel) || seen_.stride(d) != made_.stride(channel)) return {};
      stride = strides[d];
    }
    const Tensor values = x.view_at({made_.size(channel)}, {stride.value_or(0)}, x.offset()).dense_copy(DType::Float32);
    const float* first = values.data<float>();
    return std::all_of(first, first + values.numel(), [](float v) { return std::isfinite(v); }) ? values : Tensor();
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
  fuse_into_producers(dataflow, is_product, [](Instruction& product, const Instruction& consumer, size_t position) {
    return Fusion(product, consumer.args[position].tensor()).absorb(consumer, position);
  });
}

}  // namespace rush::passes
