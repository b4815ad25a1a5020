#pragma once

#include <memory>
#include <vector>

#include "ops/dispatch/operator.h"
#include "ops/dispatch/row_function.h"

namespace rush::ops {

/// Elementwise functions of tensors and of each other's results, to be computed in one pass over memory. It is built
/// from the last function backwards.
class Formula {
 public:
  explicit Formula(const Elementwise& last);

  /// The tensors that it reads, each once.
  std::vector<Tensor> operands() const;

  /// Computes `operand` by `source` instead of reading it. Returns false, and changes nothing, if it would grow too
  /// large.
  bool expand(const Tensor& operand, const Elementwise& source);

  /// A primitive whose arguments are the operands.
  std::shared_ptr<const Operator> to_operator() const;

 private:
  /// A function, whose arguments and result are positions in `tensors_`.
  struct Term {
    RowFunction function;
    std::vector<size_t> arguments;
    size_t result;
  };
  class Evaluator;

  size_t position_of(const Tensor& x) const;
  bool is_computed(size_t position) const;
  void add_term(size_t result, const Elementwise& source);

  std::vector<Tensor> tensors_;  // The first stands for the result.
  std::vector<Term> terms_;      // Last to first.
};

}  // namespace rush::ops
