#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ops/autograd/grad_fn.h"
#include "ops/autograd/rules.h"
#include "ops/autograd/saved.h"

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
  explicit Inputs(ops::Args args = {});

  std::vector<Input> tensors;
  std::vector<Edge> edges;
  Accelerator* device = context().device;  ///< Where the call runs, and so where its gradients are computed.
};

/// One call of an operator, with what its formulas will read.
class OperatorGradFn final : public GradFn {
 public:
  /// With no formulas, it raises in a backward pass.
  OperatorGradFn(std::string name, Inputs inputs, size_t result_count);

  /// Takes up those of the operator's formulas that an input needs.
  void prepare(const Rule& rule, const Signature& signature, ops::Args args, std::span<const Value> results);

  std::vector<Tensor> saved() const override;
  void release() override;
  bool is_released() const override { return released_; }
  std::shared_ptr<GradFn> copy(std::vector<Edge> inputs, std::span<const Tensor> saved) const override;

 private:
  /// What one read of a formula gives: a tensor in `saved_`, or else `value`.
  struct ReadValue {
    Value value;
    std::optional<size_t> position;
  };

  struct Use {
    const Formula* formula;
    std::vector<size_t> parameters;
    std::vector<ReadValue> values;
  };

  void backward(std::span<Tensor> gradients, std::span<GradientSum* const> sums) override;
  ReadValue value_for(const Formula::Read& read, const Signature& signature, ops::Args args,
                      std::span<const Value> results);
  Tensor restore(const Formula::Read& read, const ReadValue& read_value);
  void apply(const Use& use, std::span<const Tensor> gradients, std::span<GradientSum* const> sums);

  std::string name_;
  std::vector<Input> tensors_;
  Accelerator* device_;
  std::vector<Use> uses_;
  std::vector<std::unique_ptr<Saved>> saved_;  // By parameter, and then by result.
  bool released_ = false;
};

}  // namespace rush::autograd
