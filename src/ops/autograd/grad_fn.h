#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/context.h"
#include "base/function_ref.h"
#include "rushlight/core/tensor.h"

namespace rush::autograd {

class GradientSum;
class GradFn;

/// Where a tensor's gradient goes: to one result of the grad_fn that made it. With no grad_fn, it goes nowhere.
struct Edge {
  std::shared_ptr<GradFn> grad_fn;
  size_t result = 0;
};

/// One entry of the tape. GradFns own those that made their inputs, so a tape lives as long as a tensor that ends it.
/// As it stands, this class is a leaf.
class GradFn : public std::enable_shared_from_this<GradFn> {
 public:
  /// A tensor that wants the gradient of one of the results in its `grad()`.
  struct Keeper {
    std::weak_ptr<Variable> variable;
    size_t result;
    Tensor orphaned_grad;  ///< The `grad()` of a leaf that has gone, which someone may still hold.
  };

  /// Code that sees, and may replace, the gradient of one of the results. The function is empty once it is removed.
  struct Hook {
    std::shared_ptr<std::function<Tensor(const Tensor&)>> function;
    size_t result;
  };

  /// What a backward pass asks of it.
  struct Request {
    std::span<Tensor> gradients;         ///< By result. At least one is defined.
    std::span<GradientSum* const> sums;  ///< By input. Null where no gradient is wanted.
    std::span<const size_t> observed;    ///< The results whose gradients the pass itself wants,
    std::span<Tensor> totals;            ///< and where they go.
    bool retain_graph;
    /// If set, someone is waiting for the gradients of inputs, and may be told of each as soon as it is complete.
    std::optional<FunctionRef<void(size_t input)>> finish;
    std::span<const Hook> hooks;  ///< They come before the results' totals are read.
  };

  explicit GradFn(std::vector<Edge> inputs = {}, size_t result_count = 1, uint64_t number = take_number());
  virtual ~GradFn();
  GradFn(const GradFn&) = delete;
  GradFn& operator=(const GradFn&) = delete;

  /// Only a grad_fn that stands for many calls overrides this. Some of its results may be computed from others, so
  /// their totals are more than the gradients that it is given.
  virtual void serve(const Request& request);
  /// Several grad_fns with one number are parts of a whole, which a pass visits in their place. Null for all others.
  virtual std::shared_ptr<GradFn> whole() { return nullptr; }

  /// The tensors that `backward` reads. One that has been overwritten is undefined.
  virtual std::vector<Tensor> saved() const { return {}; }
  /// Lets go of them.
  virtual void release() {}
  /// Whether it has, so that `backward` would raise.
  virtual bool is_released() const { return false; }
  /// The same step, with other inputs and other saved tensors. Null if it can't be copied.
  // NOLINTNEXTLINE(performance-unnecessary-value-param): the overrides keep the inputs.
  virtual std::shared_ptr<GradFn> copy(std::vector<Edge> /*inputs*/, std::span<const Tensor> /*saved*/) const {
    return nullptr;
  }

  /// GradFns are numbered as they are made, so each comes after all that it depends on.
  static uint64_t next_number();
  static uint64_t take_number();
  uint64_t number() const { return number_; }

  const std::vector<Edge>& inputs() const { return inputs_; }
  size_t result_count() const { return result_count_; }
  std::vector<Keeper>& keepers() { return keepers_; }
  std::vector<Hook>& hooks() { return hooks_; }

  /// Has later passes send the gradient of a result along an older edge, and not here.
  void redirect(size_t result, Edge edge);
  /// Where the gradient that is sent along an edge arrives.
  static const Edge& destination(const Edge& edge);

  /// The settings under which the grad_fn was made, which hold for its backward step too.
  int threads() const { return threads_; }
  bool winograd() const { return winograd_; }
  Tf32 tf32() const { return tf32_; }

 private:
  /// Takes a gradient for each result, and adds to the sum of each input that has one.
  virtual void backward(std::span<Tensor> /*gradients*/, std::span<GradientSum* const> /*sums*/) {}

  std::vector<Edge> inputs_;
  std::vector<Keeper> keepers_;
  std::vector<Hook> hooks_;
  std::vector<Edge> redirections_;  // By result, or empty.
  size_t result_count_;
  uint64_t number_;
  int threads_;
  bool winograd_;
  Tf32 tf32_;
};

}  // namespace rush::autograd
