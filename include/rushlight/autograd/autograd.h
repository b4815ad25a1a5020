#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "rushlight/core/tensor.h"

namespace rush {

/// Whether this thread records operators on tensors that require gradients. Each thread starts out doing so.
bool is_grad_enabled();
void set_grad_enabled(bool enabled);

/// Stops this thread from recording until the end of a scope, as `torch.no_grad` does.
class NoGrad {
 public:
  [[nodiscard]] NoGrad() : was_enabled_(is_grad_enabled()) { set_grad_enabled(false); }
  ~NoGrad() { set_grad_enabled(was_enabled_); }
  NoGrad(const NoGrad&) = delete;
  NoGrad& operator=(const NoGrad&) = delete;

 private:
  bool was_enabled_;
};

namespace autograd {

/// How a backward pass runs.
struct Options {
  /// The gradient of each output. That of an output with one element may be undefined, or left out, and is then 1.
  std::vector<Tensor> gradients;
  /// Keeps the saved tensors for another pass. If unset, it follows `create_graph`.
  std::optional<bool> retain_graph;
  /// Records the pass itself, so that its results can be differentiated.
  bool create_graph = false;
  /// Makes `grad` give an undefined tensor, and not an error, for an input that no output depends on.
  bool allow_unused = false;
};

/// The gradient of the outputs with respect to each input. No leaf's `grad()` changes.
std::vector<Tensor> grad(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                         const Options& options = {});

/// Adds to the `grad()` of each of `inputs` or, if there are none, of each leaf that the outputs were computed from.
void backward(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs = {}, const Options& options = {});

/// Makes backward passes fill in the `grad()` of a tensor that isn't a leaf.
void retain_grad(const Tensor& x);

/// Has `backward` call the hook as soon as the leaf's `grad()` has received the whole gradient of a pass, which then
/// goes on with earlier layers. That lasts for as long as the result lives.
[[nodiscard]] std::shared_ptr<void> on_gradient(const Tensor& leaf, std::function<void()> hook);
/// For such a hook: has the callback run at the end of the pass.
void after_backward(std::function<void()> callback);

/// Sees the gradient of a tensor, and returns one to take its place, or an undefined tensor to leave it.
using Hook = std::function<Tensor(const Tensor& gradient)>;
/// Calling it removes a hook. Dropping it doesn't.
using RemoveHook = std::function<void()>;

/// Has each pass call the hook with the whole gradient of the tensor's present contents, before anything else reads it.
RemoveHook register_hook(const Tensor& x, Hook hook);
/// `on_gradient`, for as long as the leaf lives or until the hook is removed.
RemoveHook register_post_accumulate_grad_hook(const Tensor& leaf, std::function<void()> hook);

/// PyTorch's `x.data`: like `detach()`, but a backward pass doesn't mind writes through it, and reads the new values.
Tensor data(const Tensor& x);
/// PyTorch's `x.data = value`. The tensor then views what `value` does, and keeps its `grad()`, hooks and history.
void set_data(const Tensor& x, const Tensor& value);

/// One call of a function that has its own formula for gradients, as a `torch.autograd.Function` does.
struct CustomCall {
  /// Returns a gradient, which may be undefined, for each input. `wanted` says which of them the pass will use.
  using Backward = std::function<std::vector<Tensor>(
      const std::vector<Tensor>& gradients, const std::vector<Tensor>& saved, const std::vector<bool>& wanted)>;

  std::string name;  ///< For messages.
  /// Any of these may be undefined, to keep the place of what is no tensor.
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  Backward backward;
  std::vector<Tensor> saved;               ///< `backward` gets these back, unless one has been overwritten since.
  std::vector<Tensor> dirty;               ///< The inputs that were changed in place. Each is an output too.
  std::vector<Tensor> non_differentiable;  ///< The outputs that take no gradient.
  bool materialize_grads = true;           ///< An output that got no gradient has zeros, and not an undefined tensor.
};

/// Enters a call, which ran under `NoGrad`, in the tape. Returns the tensors to use in place of its outputs. Under
/// `create_graph`, its `backward` is recorded like any other code.
std::vector<Tensor> record(CustomCall call);

}  // namespace autograd
}  // namespace rush
