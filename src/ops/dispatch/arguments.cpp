#include "ops/dispatch/arguments.h"

#include <algorithm>

#include "base/check.h"
#include "base/fork.h"

namespace rush::ops {
namespace {

// In the order of `kernels::Unary`.
constexpr std::string_view kActivationNames[] = {"identity", "clamp", "leaky_relu", "elu",         "sigmoid",   "tanh",
                                                 "silu",     "gelu",  "gelu_tanh",  "hardsigmoid", "hardswish", "exp",
                                                 "log",      "sin",   "cos",        "erf",         "sqrt",      "rsqrt",
                                                 "abs",      "neg",   "mish",       "softplus"};
static_assert(std::size(kActivationNames) == static_cast<size_t>(kernels::Unary::Softplus) + 1);

}  // namespace

const Tensor& Unbox<Tensor>::from(const Value* v) {
  return v->is_none() ? made_once([] { return Tensor(); }) : v->tensor();
}

Dims Unbox<Dims>::from(const Value* v) {
  Dims dims;
  for (const Value& item : v->items()) dims.push_back(item.to_int());
  return dims;
}

TensorOptions Unbox<TensorOptions>::from(const Value* v) {
  check<UnsupportedError>(v[1].is_none() || v[1].to_int() == 0, "layouts other than torch.strided are unsupported");
  return {unbox<std::optional<DType>>(v[0])};
}

Epilogue Unbox<Epilogue>::from(const Value* v) {
  const auto* name = std::ranges::find(kActivationNames, v[3].string());
  check(name != std::end(kActivationNames), "there is no activation '{}'", v[3].string());
  return {unbox<Tensor>(v[0]),
          unbox<Tensor>(v[1]),
          unbox<Tensor>(v[2]),
          {static_cast<kernels::Unary>(name - kActivationNames), static_cast<float>(v[4].to_float()),
           static_cast<float>(v[5].to_float())}};
}

void box(const Epilogue& epilogue, Value* values) {
  values[0] = epilogue.bias;
  values[1] = epilogue.scale;
  values[2] = epilogue.residual;
  values[3] = kActivationNames[static_cast<size_t>(epilogue.activation.function)];
  values[4] = epilogue.activation.alpha;
  values[5] = epilogue.activation.beta;
}

}  // namespace rush::ops
