#include "rushlight/nn/merge_lora.h"

#include <algorithm>
#include <ranges>

#include "base/check.h"
#include "core/layout.h"
#include "core/storage.h"
#include "engine/dry_run.h"
#include "nn/lora.h"
#include "ops/dispatch/dispatch.h"
#include "program/module/access.h"
#include "program/module/tree.h"
#include "rushlight/autograd/autograd.h"
#include "rushlight/ops/functions.h"

namespace rush::nn {
namespace {

/// A LoRA is known by its members, since one that has been saved and loaded is of another C++ type.
bool is_adapter(const Module& module) {
  return module.has_attr("base") && module.has_attr("scaling") && module.has_attr("lora_B") &&
         (module.has_attr("lora_A") || module.has_attr("lora_down"));
}

Ref<> layer_in(const Ref<>& adapter) { return adapter->get_submodule("base"); }

Tensor down_of(const Module& adapter) {
  return adapter.attr(adapter.has_attr("lora_A") ? "lora_A" : "lora_down.weight").tensor();
}

/// Adds the scaled product of `lora_B` and `down` to a tensor of the layer. The sum is taken in float64, so that it is
/// rounded once.
void add_product(const Ref<>& adapter, const Tensor& down, const char* name) {
  const Ref<> layer = layer_in(adapter);
  const Tensor target = layer->attr(name).tensor();
  const auto as_matrix = [](const Tensor& x) {
    return reshape(rush::to(x, DType::Float64), {x.size(0), x.sizes().slice(1).product()});
  };
  Tensor product = ops::call("aten::mm", as_matrix(adapter->attr("lora_B").tensor()), as_matrix(down));
  if (has_transposed_weight(*layer)) product = ops::call("aten::t", product);
  const Tensor sum = reshape(product, target.sizes()) * adapter->attr("scaling").to_float() + target;
  if (!target.storage()->shared_by_streams) return void(copy_(target, sum));
  // The other streams keep their adapters, so they must keep the tensor as it is.
  layer->set_attr(name, Parameter(rush::to(sum, target.dtype()), target.requires_grad()));
}

void add_correction(const Ref<>& adapter) {
  add_product(adapter, down_of(*adapter), "weight");
  // It starts as zeros, and stays so unless the whole model is unfrozen.
  const Value bias = adapter->has_attr("lora_down.bias") ? adapter->attr("lora_down.bias") : Value();
  if (bias.is_tensor()) add_product(adapter, bias.tensor(), "bias");
}

bool share_memory(const Tensor& a, const Tensor& b) {
  const auto begin = [](const Tensor& x) { return x.offset() * size_of(x.dtype()); };
  const auto end = [&](const Tensor& x) { return begin(x) + extent(x.type()) * size_of(x.dtype()); };
  return a.storage() == b.storage() && begin(a) < end(b) && begin(b) < end(a);
}

/// An adapter may stand in several places, but all ways to its weight must lead through it.
void require_own_weight(const Named<Ref<>>& modules, const Named<Tensor>& tensors, const Ref<>& adapter) {
  const Ref<> layer = layer_in(adapter);
  check<UnsupportedError>(
      !layer->has_attr("weight_values"),
      "its layer is quantized. Keep the adapter, or merge it into the float32 model and quantize that");
  const std::optional<Member> weight = find_member(*layer, "weight");
  check<UnsupportedError>(weight && weight->role != Member::Role::Attribute,
                          "the weight of the {} is no parameter, so it must be computed from others",
                          layer->type_name());
  for (const auto& [name, tensor] : tensors) {
    const auto leads_to_it = [&](const auto& entry) {
      return entry.second.get() == adapter.get() && name.starts_with(join_path(entry.first, "base."));
    };
    check<UnsupportedError>(!share_memory(tensor, weight->get().tensor()) || std::ranges::any_of(modules, leads_to_it),
                            "its weight is tied to '{}', which would change too", name);
  }
}

/// A layer may standardise or quantize its weight, or apply an activation. Only running it shows that.
void require_same_result(const Ref<>& original) {
  check<UnsupportedError>(!has_groups_that_exclude(*layer_in(original), 1),
                          "its convolution is grouped, and the adapter mixes the groups");
  const Ref<> adapter = original->clone();
  const DType dtype = down_of(*adapter).dtype();
  const Value roots[] = {as_value(adapter)};
  for (const Dims& sizes : probe_sizes(down_of(*adapter))) {
    const DryRun dry_run(roots);
    const Tensor x = rush::to(ops::call("aten::randn", sizes), dtype);
    Tensor wanted;
    try {
      wanted = rush::to(adapter->call_base(Arguments::of(x.dense_copy(dtype))).tensor(), DType::Float64);
    } catch (const Error&) {
      continue;
    }
    add_correction(adapter);
    const Tensor merged = layer_in(adapter).call(Arguments::of(x)).tensor();
    const auto norm = [](const Tensor& y) { return ops::call("aten::linalg_vector_norm", y).item<double>(); };
    const double tolerance = size_of(dtype) < 4 ? 0.03 : 1e-4;
    check<UnsupportedError>(!(norm(merged - wanted) > tolerance * norm(wanted)),
                            "the result of the {} isn't linear in its weight", layer_in(adapter)->type_name());
    return;
  }
}

}  // namespace

Ref<> merge_lora(const Ref<>& model) {
  const Edit edit(*model, Reach::Weights, Edit::Forks::Proceed);
  const NoGrad no_grad;
  const Named<Ref<>> modules = all_paths(*model);
  Named<Tensor> tensors;
  for (const auto& [path, module] : modules) {
    for (const Member& member : module->members()) {
      if (member.get().is_tensor()) tensors.emplace_back(join_path(path, member.name), member.get().tensor());
    }
  }
  Named<Ref<>> adapters = model->named_modules();
  std::erase_if(adapters, [](const auto& entry) { return !is_adapter(*entry.second); });
  for (const auto& [path, adapter] : adapters) {
    try {
      require_own_weight(modules, tensors, adapter);
      require_same_result(adapter);
    } catch (Error& error) {
      error.name_subject(fmt::format("merging the adapter '{}'", path));
      throw;
    }
  }

  for (const auto& [path, adapter] : adapters) add_correction(adapter);
  for (const auto& [path, module] : std::views::reverse(modules)) {
    if (!path.empty() && is_adapter(*module)) model->replace_module(path, layer_in(module));
  }
  return is_adapter(*model) ? layer_in(model) : model;
}

}  // namespace rush::nn
