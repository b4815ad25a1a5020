#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "rushlight/core/tensor.h"

namespace rush::autograd {

class GradientSum;
class Node;

/// Where a tensor's gradient goes: to one result of the node that made it. With no node, it goes nowhere.
struct Edge {
  std::shared_ptr<Node> node;
  size_t result = 0;
};

/// One entry of the tape. Nodes own those that made their inputs, so a tape lives as long as a tensor that ends it.
/// As it stands, this class is a leaf.
class Node : public std::enable_shared_from_this<Node> {
 public:
  /// A tensor that wants the gradient of one of the results in its `grad()`.
  struct Keeper {
    std::weak_ptr<Variable> variable;
    size_t result;
  };

  explicit Node(std::vector<Edge> inputs = {}, size_t result_count = 1);
  virtual ~Node();
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  /// Takes a gradient for each result, of which at least one is defined, and adds to the sum of each input that has
  /// one.
  virtual void backward(std::span<Tensor> /*gradients*/, std::span<GradientSum* const> /*sums*/) {}
  /// Lets go of the tensors that `backward` reads.
  virtual void release() {}

  /// Nodes are numbered as they are made, so each comes after all that it depends on.
  static uint64_t next_number();
  uint64_t number() const { return number_; }

  const std::vector<Edge>& inputs() const { return inputs_; }
  size_t result_count() const { return result_count_; }
  std::vector<Keeper>& keepers() { return keepers_; }

  /// The settings under which the node was made, which hold for its backward step too.
  int threads() const { return threads_; }
  bool winograd() const { return winograd_; }

 private:
  std::vector<Edge> inputs_;
  std::vector<Keeper> keepers_;
  size_t result_count_;
  uint64_t number_;
  int threads_;
  bool winograd_;
};

}  // namespace rush::autograd
