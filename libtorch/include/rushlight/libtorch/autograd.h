#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "rushlight/libtorch/containers.h"

namespace rush::libtorch {

/// Whether this thread records operators for gradients.
struct GradMode {
  static bool is_enabled();
  static void set_enabled(bool enabled);
};

/// Sets that until the end of a scope.
class AutoGradMode {
 public:
  explicit AutoGradMode(bool enabled) : was_enabled_(GradMode::is_enabled()) { GradMode::set_enabled(enabled); }
  ~AutoGradMode() { GradMode::set_enabled(was_enabled_); }
  AutoGradMode(const AutoGradMode&) = delete;
  AutoGradMode& operator=(const AutoGradMode&) = delete;

 private:
  bool was_enabled_;
};

struct NoGradGuard : AutoGradMode {
  NoGradGuard() : AutoGradMode(false) {}
};

struct AutoNonVariableTypeMode : NoGradGuard {
  explicit AutoNonVariableTypeMode(bool /*enabled*/ = true) {}
};

/// It turns gradients off. The tensors that are made meanwhile are ordinary ones, without libtorch's restrictions.
class InferenceMode {
 public:
  explicit InferenceMode(bool enabled = true);
  ~InferenceMode();
  InferenceMode(const InferenceMode&) = delete;
  InferenceMode& operator=(const InferenceMode&) = delete;

  static bool is_enabled();

 private:
  AutoGradMode gradients_;
  bool was_enabled_;
};

namespace autograd {

using libtorch::AutoGradMode;
using libtorch::GradMode;
using Variable = Tensor;
using variable_list = std::vector<Tensor>;
using tensor_list = variable_list;

variable_list grad(const variable_list& outputs, const variable_list& inputs, const variable_list& grad_outputs = {},
                   std::optional<bool> retain_graph = std::nullopt, bool create_graph = false,
                   bool allow_unused = false);
void backward(const variable_list& tensors, const variable_list& grad_tensors = {},
              std::optional<bool> retain_graph = std::nullopt, bool create_graph = false,
              const variable_list& inputs = {});

inline Variable make_variable(const Tensor& data, bool requires_grad = false) {
  return data.detach().requires_grad_(requires_grad);
}

/// What a custom function's `forward` leaves for its `backward`.
class AutogradContext {
 public:
  std::unordered_map<std::string, IValue> saved_data;

  void save_for_backward(variable_list tensors) { saved_ = std::move(tensors); }
  variable_list get_saved_variables() const { return saved_; }
  void mark_dirty(const variable_list& inputs) { dirty_ = inputs; }
  void mark_non_differentiable(const variable_list& outputs) { non_differentiable_ = outputs; }
  void set_materialize_grads(bool materializes) { materializes_ = materializes; }
  /// It counts the tensors among the arguments.
  bool needs_input_grad(size_t position) const { return wanted_.at(position); }

 private:
  template <typename>
  friend struct Function;
  using Backward = variable_list (*)(AutogradContext*, variable_list);

  /// Enters the call in the tape. `inputs` has an undefined tensor for each argument that is none.
  static variable_list record(const std::shared_ptr<AutogradContext>& context, const variable_list& inputs,
                              const variable_list& outputs, Backward backward);

  variable_list saved_, dirty_, non_differentiable_;
  std::vector<bool> wanted_;
  bool materializes_ = true;
};

/// The base of a function with its own gradient. `T` has a static `forward(AutogradContext*, ...)`, and a static
/// `backward(AutogradContext*, variable_list)` that returns a gradient for each argument.
template <typename T>
struct Function {
  template <typename... Args>
  static auto apply(Args&&... arguments) {
    variable_list inputs;
    (collect(inputs, arguments), ...);
    const auto context = std::make_shared<AutogradContext>();
    const auto outputs = [&] {
      const NoGradGuard no_grad;
      return T::forward(context.get(), std::forward<Args>(arguments)...);
    }();
    const auto backward = [](AutogradContext* held, variable_list gradients) {
      return T::backward(held, std::move(gradients));
    };
    if constexpr (std::is_same_v<decltype(outputs), const Tensor>) {
      return AutogradContext::record(context, inputs, {outputs}, backward)[0];
    } else {
      return AutogradContext::record(context, inputs, outputs, backward);
    }
  }

 private:
  template <typename Arg>
  static void collect(variable_list& inputs, const Arg& argument) {
    if constexpr (std::is_convertible_v<Arg, std::optional<Tensor>>) {
      inputs.push_back(std::optional<Tensor>(argument).value_or(Tensor()));
    } else if constexpr (std::is_same_v<Arg, TensorList>) {
      inputs.insert(inputs.end(), argument.begin(), argument.end());
    } else {
      inputs.emplace_back();
    }
  }
};

}  // namespace autograd
}  // namespace rush::libtorch
