#include "nn/lora.h"

#include <algorithm>

#include "base/check.h"
#include "engine/dry_run.h"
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

bool takes(const Ref<>& layer, const Tensor& x) try {
  const Value roots[] = {as_value(layer)};
  const DryRun dry_run(roots);
  layer->call_base(Arguments::of(x));
  return true;
} catch (const Error&) {
  return false;
}

/// A layer's code may count on its number of outputs, as when it standardises its filters or has a norm of its own.
bool needs_its_outputs(const Ref<>& layer, const Ref<>& narrowed, const Tensor& down) {
  return std::ranges::any_of(probe_sizes(down), [&](const Dims& sizes) {
    return !takes(narrowed, zeros(sizes, down.dtype())) && takes(layer, zeros(sizes, down.dtype()));
  });
}

/// The same convolution with the weight `down`, and a bias of zeros.
Ref<> narrowed(const Ref<>& layer, const Tensor& down, bool is_quantized) {
  const int64_t rank = down.size(0);
  const auto* loaded = layer.as<ir::Instance>();
  check<UnsupportedError>(layer->has_method("forward") || (loaded != nullptr && !loaded->cls()->is_flattened),
                          "LoRA doesn't wrap a convolution that export has flattened. Trace or script the model");
  check<UnsupportedError>(layer->type_name().find("Transpose") == std::string::npos &&
                              (!layer->has_attr("groups") || layer->attr("groups").to_int() == 1),
                          "LoRA doesn't wrap a convolution that is grouped or transposed");
  check<UnsupportedError>(!has_groups_that_exclude(*layer, rank),
                          "LoRA doesn't wrap a convolution whose groups don't divide the rank, which is {}", rank);
  Ref<> copy = layer->clone();
  copy->set_attr(is_quantized ? "weight_values" : "weight", Parameter(down));
  if (is_quantized) reset_scales(*copy, rank);
  if (layer->has_attr("bias") && layer->attr("bias").is_tensor())
    copy->set_attr("bias", Parameter(zeros({rank}, down.dtype()), false));
  check<UnsupportedError>(loaded == nullptr || !needs_its_outputs(layer, copy, down),
                          "LoRA doesn't wrap this {}, whose code works only with its own number of outputs",
                          layer->type_name());
  return copy;
}

}  // namespace

bool has_transposed_weight(const Module& layer) { return layer.type_name() == "Conv1D"; }

bool has_groups_that_exclude(const Module& layer, int64_t outputs) {
  const auto* loaded = dynamic_cast<const ir::Instance*>(&layer);
  return loaded != nullptr && ir::has_groups_that_exclude(*loaded->cls(), outputs);
}

std::vector<Dims> probe_sizes(const Tensor& down) {
  if (down.dim() == 2) return {{2, down.size(1)}, {1, 2, down.size(1)}, {1, 2, 2, down.size(1)}};
  std::vector<Dims> sizes;
  for (const int64_t times : {2, 8}) {
    Dims& next = sizes.emplace_back(down.sizes().with(0, 1));
    for (int64_t dim = 2; dim < down.dim(); ++dim) next = next.with(dim, down.size(dim) * times);
  }
  return sizes;
}

LoRA::LoRA(const Ref<>& base, int64_t rank, std::optional<double> alpha)
    : base(base), scaling(alpha.value_or(rank) / rank) {
  check(rank > 0, "the rank must be positive, but it is {}", rank);
  // Of a quantized layer's weight, only the shape matters here.
  const bool is_quantized = base->has_attr("weight_values") && base->has_attr("weight_shape");
  const Value given = is_quantized               ? expand(zeros({}), ops::unbox<Dims>(base->attr("weight_shape")))
                      : base->has_attr("weight") ? base->attr("weight")
                                                 : Value();
  check(given.is_tensor() && given.tensor().dim() >= 2 && is_floating(given.tensor().dtype()),
        "LoRA wraps a linear layer or a convolution with a floating-point weight, which {} is not{}", base->type_name(),
        given.is_tensor() ? "" : ". It holds no weight, though it may compute one, as weight_norm has it do");
  const NoGrad no_grad;
  const Tensor weight = has_transposed_weight(*base) ? ops::call("aten::t", given) : given.tensor();
  const Tensor down = rush::to(
      detail::uniform_parameter(weight.sizes().with(0, rank), weight.sizes().slice(1).product()), weight.dtype());
  lora_B = zeros(Dims{weight.size(0), rank} + Dims::filled(weight.dim() - 2, 1), weight.dtype());
  if (weight.dim() == 2) {
    lora_A = down;
  } else {
    lora_down = narrowed(base, down, is_quantized);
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
                                         has_transposed_weight(*base) ? "torch.t(" + product + ")" : product);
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
  // In a grouped convolution the two factors mix the groups, which no weight does.
  if (attribute == "weight" && has_groups_that_exclude(*base, 1)) return false;
  return (attribute == "weight" || attribute == "bias") && (base->has_attr(attribute) || base->has_method(name));
}

}  // namespace rush::nn
