#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ops/dispatch/define.h"

namespace rush::autograd {

/// The gradient of one or more parameters of an operator, written in other operators so that it has a gradient too.
///
/// Its heading names those parameters and then what its function takes, as in "self: grad other". Only that is saved,
/// and only if one of the parameters requires gradients. The function may take:
/// - a parameter by its name, or just its sizes as `name.shape`;
/// - `result` and its gradient `grad`, or `result1` and `grad1` for a second result. One that is unused is undefined;
/// - `wanted`, which has a flag for each parameter in the heading.
///
/// It returns a tensor for each of those parameters, or a list for a list. Broadcasting and promotion are undone for
/// it.
struct Formula {
  struct Read {
    enum class Kind : uint8_t { Argument, Shape, Result, Gradient, Wanted };

    Kind kind;
    std::string name;
    size_t result = 0;
  };

  Formula(std::string_view heading, auto function) : Formula(heading, ops::detail::erase(std::move(function))) {}
  Formula(std::string_view heading, ops::detail::Erased implementation);

  /// A copy that serves only the calls whose arguments pass `test`.
  Formula only_if(std::function<bool(ops::Args)> test) const;

  std::vector<std::string> parameters;
  std::vector<Read> reads;
  std::function<Value(ops::Args)> function;
  std::function<bool(ops::Args)> condition;
};

/// How gradients pass through one operator: by formulas, or through other operators that stand in for it.
struct Rule {
  std::vector<Formula> formulas;
  std::function<Value(ops::Args)> stand_in;
  bool covers_composites = false;
  bool is_constant = false;  ///< The results never require gradients.
};

/// The rules, by the name in an operator's schema, with the overload's name if that has one.
class Rules {
 public:
  /// For the primitives and readers of a name. A parameter that no formula names raises if its gradient is wanted.
  void primitive(std::string_view name, std::vector<Formula> formulas);
  /// For the composites too, where the operators that they call wouldn't give PyTorch's gradient, or not as quickly.
  /// Each result must be a new tensor.
  void composite(std::string_view name, std::vector<Formula> formulas);
  /// A function of the operator's parameters that runs in its place when gradients are needed.
  void stand_in(std::string_view name, auto function) {
    rules_[std::string(name)] = {{}, ops::detail::erase(std::move(function)).body, true};
  }
  /// For the primitives that PyTorch cuts off from the tape without an error.
  void constant(std::string_view name) { rules_[std::string(name)] = {.is_constant = true}; }

  const Rule* find(const ops::Operator& op) const;

 private:
  std::map<std::string, Rule, std::less<>> rules_;
};

// The files in `formulas`.
void define_activation_formulas(Rules& rules);
void define_arithmetic_formulas(Rules& rules);
void define_elementary_formulas(Rules& rules);
void define_factor_formulas(Rules& rules);
void define_indexing_formulas(Rules& rules);
void define_linalg_formulas(Rules& rules);
void define_movement_formulas(Rules& rules);
void define_norm_formulas(Rules& rules);
void define_product_formulas(Rules& rules);
void define_reduction_formulas(Rules& rules);
void define_resampling_formulas(Rules& rules);
void define_sequence_formulas(Rules& rules);
void define_signal_formulas(Rules& rules);
void define_special_formulas(Rules& rules);

// Some of them also offer their formulas as PyTorch's backward operators, for graphs that hold their own gradient.
void define_activation_backwards(ops::Definitions& ops);
void define_indexing_backwards(ops::Definitions& ops);
void define_norm_backwards(ops::Definitions& ops);
void define_pool_backwards(ops::Definitions& ops);

}  // namespace rush::autograd
