#pragma once

#include <memory>
#include <string>
#include <vector>

#include "autograd/node.h"
#include "autograd/rules.h"
#include "autograd/saved.h"

namespace rush::autograd {

/// An argument that requires gradients.
struct Input {
  size_t parameter;
  size_t item;  ///< Its place, if the parameter is a list.
  Dims sizes;
  DType dtype;
};

/// The inputs of one call, and the edge of each.
struct Inputs {
  explicit Inputs(ops::Args args);

  std::vector<Input> tensors;
  std::vector<Edge> edges;
};

/// One call of an operator, with what its formulas will read.
class OperatorNode final : public Node {
 public:
  /// With no formulas, it raises in a backward pass.
  OperatorNode(std::string name, Inputs inputs, size_t result_count);

  /// Takes up those of the operator's formulas that an input needs.
  void prepare(const ops::Operator& op, ops::Args args, std::span<const Value> results);

  void backward(std::span<Tensor> gradients, std::span<GradientSum* const> sums) override;
  void release() override;

 private:
  /// What one read of a formula gives: a tensor in `saved_`, or else `value`.
  struct Operand {
    Value value;
    const Saved* saved = nullptr;
    size_t parameter = 0;
  };

  struct Use {
    const Formula* formula;
    std::vector<size_t> parameters;
    std::vector<Operand> operands;
  };

  Operand operand_for(const Formula::Read& read, const Signature& signature, ops::Args args,
                      std::span<const Value> results);
  Tensor restore(const Formula::Read& read, const Operand& operand);
  void apply(const Use& use, std::span<const Tensor> gradients, std::span<GradientSum* const> sums);

  std::string name_;
  std::vector<Input> tensors_;
  std::vector<Use> uses_;
  std::vector<std::unique_ptr<Saved>> saved_;  // By parameter, and then by result.
  bool released_ = false;
};

}  // namespace rush::autograd
