#include "ops/dispatch/formula.h"

#include <algorithm>
#include <array>

#include "ops/dispatch/elementwise.h"

namespace rush::ops {
namespace {

constexpr size_t kMostTerms = 12;

// Elements computed at a time. What passes between the terms then stays in the L1 cache.
constexpr int64_t kPiece = 512;

bool is_same_view(const Tensor& a, const Tensor& b) {
  return a.storage() == b.storage() && a.offset() == b.offset() && a.type() == b.type();
}

}  // namespace

/// The row function of a whole formula. Its registers are the operands' lanes, and then one for each term's result.
class Formula::Evaluator {
 public:
  explicit Evaluator(const Formula& formula) : terms_(formula.terms_.rbegin(), formula.terms_.rend()) {
    std::vector<size_t> registers(formula.tensors_.size());
    for (size_t position = 0; position < registers.size(); ++position) {
      if (!formula.is_computed(position)) registers[position] = operand_count_++;
    }
    size_t next = operand_count_;
    for (Term& term : terms_) {
      for (size_t& argument : term.arguments) argument = registers[argument];
      term.result = registers[term.result] = next++;
    }
  }

  void operator()(const Lane* operands, void* out, int64_t count) const {
    alignas(64) float results[kMostTerms][kPiece];
    std::array<Lane, kMostLanes + kMostTerms> registers;
    std::array<Lane, kMostLanes> arguments;
    for (int64_t done = 0; done < count; done += kPiece) {
      for (size_t i = 0; i < operand_count_; ++i) registers[i] = operands[i].from<float>(done);
      for (const Term& term : terms_) {
        float* result = &term == &terms_.back() ? static_cast<float*>(out) + done : results[&term - terms_.data()];
        std::ranges::transform(term.arguments, arguments.begin(), [&](size_t i) { return registers[i]; });
        term.function.apply(arguments.data(), result, std::min(kPiece, count - done));
        registers[term.result] = {result, false};
      }
    }
  }

 private:
  std::vector<Term> terms_;
  size_t operand_count_ = 0;
};

Formula::Formula(const Elementwise& last) : tensors_(1) { add_term(0, last); }

size_t Formula::position_of(const Tensor& x) const {
  const auto is_x = [&](const Tensor& known) { return is_same_view(known, x); };
  return std::find_if(tensors_.begin() + 1, tensors_.end(), is_x) - tensors_.begin();
}

bool Formula::is_computed(size_t position) const {
  return std::ranges::find(terms_, position, &Term::result) != terms_.end();
}

void Formula::add_term(size_t result, const Elementwise& source) {
  Term& term = terms_.emplace_back(Term{source.function, {}, result});
  for (const Tensor& x : source.operands) {
    if (term.arguments.emplace_back(position_of(x)) == tensors_.size()) tensors_.push_back(x);
  }
}

std::vector<Tensor> Formula::operands() const {
  std::vector<Tensor> operands;
  for (size_t position = 0; position < tensors_.size(); ++position) {
    if (!is_computed(position)) operands.push_back(tensors_[position]);
  }
  return operands;
}

bool Formula::expand(const Tensor& operand, const Elementwise& source) {
  const auto is_new = [&](const Tensor& x) { return position_of(x) == tensors_.size(); };
  const size_t lanes = tensors_.size() - terms_.size() - 1 + std::ranges::count_if(source.operands, is_new);
  if (terms_.size() == kMostTerms || lanes > kMostLanes) return false;
  add_term(position_of(operand), source);
  return true;
}

std::shared_ptr<const Operator> Formula::to_operator() const {
  RowFunction function{DType::Float32, 0, Evaluator(*this)};
  for (const Term& term : terms_) function.cost += term.function.cost;
  auto op = std::make_shared<Operator>();
  op->signature.name = "rush::formula";
  op->kind = Operator::Kind::Primitive;
  op->prepare = [function = std::move(function)](Step& step, Args args) {
    map_rows(step, DType::Float32, args, function);
  };
  return op;
}

}  // namespace rush::ops
