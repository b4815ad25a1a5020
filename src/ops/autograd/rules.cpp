#include "ops/autograd/rules.h"

#include <algorithm>
#include <utility>

#include "base/fork.h"
#include "ops/dispatch/taping.h"

namespace rush::autograd {
namespace {

std::vector<std::string> words_of(std::string_view text) {
  std::vector<std::string> words;
  for (size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
    end = std::min(text.find(' ', begin), text.size());
    if (end > begin) words.emplace_back(text.substr(begin, end - begin));
  }
  return words;
}

Formula::Read parse_read(const std::string& word) {
  using enum Formula::Read::Kind;
  const bool numbered = word.back() >= '1' && word.back() <= '9';
  const std::string stem = word.substr(0, word.size() - (numbered ? 1 : 0));
  const size_t result = numbered ? word.back() - '0' : 0;
  if (stem == "grad") return {Gradient, stem, result};
  if (stem == "result") return {Result, stem, result};
  if (word.ends_with(".shape")) return {Shape, word.substr(0, word.find('.'))};
  return {word == "wanted" ? Wanted : Argument, word};
}

Rules all_rules() {
  Rules rules;
  define_activation_formulas(rules);
  define_arithmetic_formulas(rules);
  define_elementary_formulas(rules);
  define_factor_formulas(rules);
  define_indexing_formulas(rules);
  define_linalg_formulas(rules);
  define_movement_formulas(rules);
  define_norm_formulas(rules);
  define_product_formulas(rules);
  define_reduction_formulas(rules);
  define_resampling_formulas(rules);
  define_sequence_formulas(rules);
  define_signal_formulas(rules);
  define_special_formulas(rules);
  return rules;
}

}  // namespace

Formula::Formula(std::string_view heading, ops::detail::Erased implementation)
    : parameters(words_of(heading.substr(0, heading.find(':')))), function(std::move(implementation.body)) {
  for (const std::string& word : words_of(heading.substr(heading.find(':') + 1))) reads.push_back(parse_read(word));
  check(reads.size() == implementation.parameter_count, "the function given for '{}' doesn't fit it", heading);
}

Formula Formula::only_if(std::function<bool(ops::Args)> test) const {
  Formula copy = *this;
  copy.condition = std::move(test);
  return copy;
}

void Rules::primitive(std::string_view name, std::vector<Formula> formulas) {
  rules_[std::string(name)] = {std::move(formulas)};
}

void Rules::composite(std::string_view name, std::vector<Formula> formulas) {
  rules_[std::string(name)] = {std::move(formulas), nullptr, true};
}

const Rule* Rules::find(const ops::Operator& op) const {
  const auto found = rules_.find(std::string_view(op.schema).substr(0, op.schema.find('(')));
  return found != rules_.end() &&
                 (op.is_primitive() || op.kind == ops::Operator::Kind::Reader || found->second.covers_composites)
             ? &found->second
             : nullptr;
}

const Rule* rule_for(const ops::Operator& op) {
  return op.is_builtin ? made_once([] { return all_rules(); }).find(op) : nullptr;
}

}  // namespace rush::autograd
