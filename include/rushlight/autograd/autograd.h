#pragma once

#include <functional>
#include <memory>
#include <optional>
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

/// The gradient of the outputs with respect to each input. No tensor's `grad()` changes.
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

}  // namespace autograd
}  // namespace rush
