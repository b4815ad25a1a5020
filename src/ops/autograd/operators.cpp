// The operators through which model code controls gradients. Those that only ask whether a tensor requires them are
// composites, since a plan's guards cover that.

#include "core/storage.h"
#include "ops/autograd/rules.h"
#include "ops/autograd/variable.h"
#include "ops/dispatch/define.h"
#include "ops/dispatch/taping.h"
#include "rushlight/autograd/autograd.h"

namespace rush::autograd {
namespace {

using Tensors = std::vector<Tensor>;
using Flag = std::optional<bool>;

void detach_in_place(const Tensor& x) {
  check(!x.variable() || !x.variable()->is_view, "a view can't be detached in place. Use detach()");
  x.storage()->invalidate_plans();
  if (x.is_leaf()) return void(x.requires_grad_(false));
  start_family(x, {});
}

void define_flags(ops::Definitions& ops) {
  ops.composite("aten::detach(Tensor(a) self) -> Tensor(a)", [](const Tensor& x) { return with_edge(x, {}); });
  ops.composite("prim::data(Tensor(a) self) -> Tensor(a)", [](const Tensor& x) {
    Tensor alias = with_edge(x, {});
    history_of(alias)->is_data = true;
    return alias;
  });
  ops.composite("prim::requires_grad(Tensor self) -> bool", [](const Tensor& x) { return x.requires_grad(); });
  ops.effect("rush::require_grad(Tensor self, bool required) -> ()",
             [](const Tensor& x, bool required) { x.requires_grad_(required); });
  ops.composite("aten::requires_grad_(Tensor(a!) self, bool requires_grad=True) -> Tensor(a!)",
                [](const Tensor& x, bool required) {
                  if (x.requires_grad() != required) ops::call("rush::require_grad", x, required);
                  return x;
                });
  ops.effect("rush::detach(Tensor self) -> ()", detach_in_place);
  ops.composite("aten::detach_(Tensor(a!) self) -> Tensor(a!)", [](const Tensor& x) {
    if (x.requires_grad()) ops::call("rush::detach", x);
    return x;
  });
  ops.effect("aten::is_leaf(Tensor self) -> bool", [](const Tensor& x) { return x.is_leaf(); });
  ops.effect("prim::grad(Tensor self) -> Tensor?", [](const Tensor& x) { return x.grad(); });
  ops.effect("aten::retain_grad(Tensor(a!) self) -> ()", retain_grad);
  ops.effect("aten::retains_grad(Tensor self) -> bool",
             [](const Tensor& x) { return x.variable() && x.variable()->retains_grad; });
}

void define_passes(ops::Definitions& ops) {
  ops.effect(
      "aten::grad(Tensor[] outputs, Tensor[] inputs, Tensor?[]? grad_outputs=None, bool? retain_graph=None, "
      "bool create_graph=False, bool allow_unused=False) -> Tensor?[]",
      [](const Tensors& outputs, const Tensors& inputs, const std::optional<Tensors>& gradients, Flag retain,
         bool create, bool allow_unused) -> Value {
        return grad(outputs, inputs, {gradients.value_or(Tensors()), retain, create, allow_unused});
      });
  ops.effect(
      "aten::backward(Tensor self, Tensor? gradient=None, bool? retain_graph=None, bool create_graph=False) -> ()",
      [](const Tensor& output, const Tensor& gradient, Flag retain, bool create) {
        backward({output}, {}, {{gradient}, retain, create});
      });
  ops.effect(
      "aten::backward.TensorList(Tensor[] tensors, Tensor?[]? grad_tensors=None, bool? retain_graph=None, "
      "bool create_graph=False) -> ()",
      [](const Tensors& outputs, const std::optional<Tensors>& gradients, Flag retain, bool create) {
        backward(outputs, {}, {gradients.value_or(Tensors()), retain, create});
      });
}

}  // namespace

void define_operators(ops::Definitions& ops) {
  define_flags(ops);
  define_passes(ops);
  define_activation_backwards(ops);
  define_indexing_backwards(ops);
  define_norm_backwards(ops);
  define_pool_backwards(ops);
}

}  // namespace rush::autograd
