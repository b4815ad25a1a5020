// The low-rank adapter of nn/layers.h.

#include "base/check.h"
#include "ops/dispatch/dispatch.h"
#include "program/ir/instance.h"
#include "program/ir/submodules.h"
#include "program/module/properties.h"
#include "rushlight/autograd/autograd.h"
#include "rushlight/nn/layers.h"
#include "rushlight/ops/functions.h"

namespace rush::nn {

namespace {

/// Makes the values of a quantized convolution, which now has `outputs` of them, its weight.
void reset_scales(Module& layer, int64_t outputs) {
  if (layer.has_attr("weight_scales"))
    layer.set_attr("weight_scales", ones(layer.attr("weight_scales").tensor().sizes().with(0, outputs)));
  if (layer.has_attr("weight_steps")) layer.set_attr("weight_steps", ones(layer.attr("weight_steps").tensor().sizes()));
}

/// Hugging Face's Conv1D is a linear layer that holds its weight transposed.
bool is_transposed(const Module& layer) { return layer.type_name() == "Conv1D"; }

}  // namespace

LoRA::LoRA(const Ref<>& base, int64_t rank, std::optional<double> alpha)
    : base(base), scaling(alpha.value_or(rank) / rank) {
  check(rank > 0, "the rank must be positive, but it is {}", rank);
  // Of a quantized layer's weight, only the shape matters here.
  const bool is_quantized = base->has_attr("weight_values") && base->has_attr("weight_shape");
  const Value given = is_quantized               ? expand(zeros({}), ops::unbox<Dims>(base->attr("weight_shape")))
                      : base->has_attr("weight") ? base->attr("weight")
                                                 : Value();
  if (!given.is_tensor() || given.tensor().dim() < 2 || !is_floating(given.tensor().dtype())) {
    fail("LoRA wraps a linear layer or a convolution with a floating-point weight, which {} is not", base->type_name());
  }
  const NoGrad no_grad;
  const Tensor weight = is_transposed(*base) ? ops::call("aten::t", given) : given.tensor();
  const Tensor down = rush::to(
      detail::uniform_parameter(weight.sizes().with(0, rank), weight.sizes().slice(1).product()), weight.dtype());
  lora_B = zeros(Dims{weight.size(0), rank} + Dims::filled(weight.dim() - 2, 1), weight.dtype());
  if (weight.dim() == 2) {
    lora_A = down;
  } else {
    check<UnsupportedError>(base->has_method("forward") && base->type_name().find("Transpose") == std::string::npos &&
                                (!base->has_attr("groups") || base->attr("groups").to_int() == 1),
                            "LoRA doesn't wrap a convolution that is grouped, transposed or flattened by export");
    const auto* loaded = base.as<ir::Instance>();
    check<UnsupportedError>(loaded == nullptr || !ir::has_groups_that_exclude(*loaded->cls(), rank),
                            "LoRA doesn't wrap a convolution whose groups don't divide the rank, which is {}", rank);
    lora_down = base->clone();
    lora_down->set_attr(is_quantized ? "weight_values" : "weight", Parameter(down));
    if (is_quantized) reset_scales(*lora_down, rank);
    if (base->has_attr("bias") && base->attr("bias").is_tensor())
      lora_down->set_attr("bias", Parameter(zeros({rank}, weight.dtype()), false));
  }
  base->requires_grad_(false);
}

void LoRA::fields(Fields& f) {
  f("base", base);
  f("scaling", scaling);
  lora_down ? f("lora_down", lora_down) : f("lora_A", lora_A);
  f("lora_B", lora_B);
}

std::string LoRA::code() const {
  const std::string correction =
      lora_down ? fmt::format("torch.conv{}d(self.lora_down.forward(input), self.lora_B)", lora_B.dim() - 2)
                : "torch.linear(torch.linear(input, self.lora_A), self.lora_B)";
  // The correction comes first, since the base may work in place.
  const std::string forward = returning("torch.add(self.base.forward(input), correction, alpha=self.scaling)",
                                        "  correction = " + correction + "\n");

  const std::string product = fmt::format("torch.mm(torch.flatten(self.lora_B, 1), torch.flatten(self.{}, 1))",
                                          lora_down ? "lora_down.weight" : "lora_A");
  const std::string weight = fmt::format("torch.add(weight, torch.reshape_as({}, weight), alpha=self.scaling)",
                                         is_transposed(*base) ? "torch.t(" + product + ")" : product);
  // A hand-written layer is saved without its members that are None.
  const bool is_unbiased = base->has_attr("bias") && base->attr("bias").is_none();
  return fmt::format(R"({}
def __weight_getter(self) -> Tensor:
  weight = self.base.weight
  return {}
def __bias_getter(self):
  return {})",
                     forward, weight, is_unbiased ? "None" : "self.base.bias");
}

bool LoRA::has_method(std::string_view name) const {
  // A traced layer whose parent only reads its weight has no `forward`.
  if (is_forward(name)) return base->has_method("forward");
  const std::string_view attribute = attribute_of_getter(name);
  return (attribute == "weight" || attribute == "bias") && (base->has_attr(attribute) || base->has_method(name));
}

}  // namespace rush::nn
