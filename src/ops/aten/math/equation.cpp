#include "ops/aten/math/equation.h"

#include <algorithm>
#include <string>

#include "base/ascii.h"
#include "base/check.h"
#include "core/format.h"

namespace rush::ops {
namespace {

constexpr std::string_view kEllipsis = "...";

/// A label for each dimension of a term. A letter's is its code. Those of an ellipsis count up to -1, so that they
/// line up from the right, as in broadcasting.
Dims labels_of(std::string_view term, int64_t ellipsis_rank) {
  const size_t ellipsis = term.find(kEllipsis);
  Dims labels;
  for (size_t i = 0; i < term.size(); ++i) {
    if (i == ellipsis) {
      for (int64_t label = -ellipsis_rank; label < 0; ++label) labels.push_back(label);
      i += kEllipsis.size() - 1;
    } else {
      check(is_letter(term[i]), "the subscripts '{}' must be letters, with at most one ellipsis", term);
      labels.push_back(term[i]);
    }
  }
  return labels;
}

/// Without an arrow, the result has the ellipsis and then the letters that occur once, in alphabetical order.
std::string implicit_result(std::string_view inputs) {
  std::string result(kEllipsis);
  for (char c = 'A'; c <= 'z'; ++c) {
    if (is_letter(c) && std::count(inputs.begin(), inputs.end(), c) == 1) result += c;
  }
  return result;
}

}  // namespace

Equation::Equation(std::string_view text, const std::vector<Tensor>& operands) {
  std::string compact(text);
  std::erase(compact, ' ');
  const size_t arrow = compact.find("->");
  const std::string_view inputs = std::string_view(compact).substr(0, arrow);
  const size_t terms = std::count(inputs.begin(), inputs.end(), ',') + 1;
  check(terms == operands.size(), "the equation '{}' takes {} operands, but got {}", text, terms, operands.size());

  int64_t ellipsis_rank = 0;
  size_t start = 0;
  for (const Tensor& x : operands) {
    const std::string_view term = inputs.substr(start, inputs.find(',', start) - start);
    start += term.size() + 1;
    const int64_t unnamed = x.dim() - std::count_if(term.begin(), term.end(), is_letter);
    subscripts.push_back(labels_of(term, unnamed));
    check(subscripts.back().size() == x.dim(), "the subscripts '{}' don't fit the operand {}", term, x.sizes());
    ellipsis_rank = std::max(ellipsis_rank, unnamed);
  }

  Dims order =
      labels_of(arrow == std::string::npos ? implicit_result(inputs) : compact.substr(arrow + 2), ellipsis_rank);
  kept = order.size();
  Dims used = Dims::filled(kept, 0);
  for (Dims& labels : subscripts) {
    for (int64_t& label : labels) {
      if (!order.contains(label)) order.push_back(label);
      label = std::find(order.begin(), order.end(), label) - order.begin();
      if (label < kept) used[label] = 1;
    }
  }
  check(!used.contains(0), "the result of '{}' repeats a subscript, or has one that no operand has", text);
  count = order.size();
}

}  // namespace rush::ops
