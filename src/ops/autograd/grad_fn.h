#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/context.h"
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
  };

  explicit GradFn(std::vector<Edge> inputs = {}, size_t result_count = 1);
  virtual ~GradFn();
  GradFn(const GradFn&) = delete;
  GradFn& operator=(const GradFn&) = delete;

  /// Takes a gradient for each result, of which at least one is defined, and adds to the sum of each input that has
  /// one.
  virtual void backward(std::span<Tensor> /*gradients*/, std::span<GradientSum* const> /*sums*/) {}
  /// Lets go of the tensors that `backward` reads.
  virtual void release() {}

  /// GradFns are numbered as they are made, so each comes after all that it depends on.
  static uint64_t next_number();
  uint64_t number() const { return number_; }

  const std::vector<Edge>& inputs() const { return inputs_; }
  size_t result_count() const { return result_count_; }
  std::vector<Keeper>& keepers() { return keepers_; }

  /// The settings under which the grad_fn was made, which hold for its backward step too.
  int threads() const { return threads_; }
  bool winograd() const { return winograd_; }
  Tf32 tf32() const { return tf32_; }

 private:
  std::vector<Edge> inputs_;
  std::vector<Keeper> keepers_;
  size_t result_count_;
  uint64_t number_;
  int threads_;
  bool winograd_;
  Tf32 tf32_;
};

}  // namespace rush::autograd
