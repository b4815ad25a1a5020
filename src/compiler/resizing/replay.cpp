#include "compiler/resizing/replay.h"

#include <algorithm>
#include <unordered_set>

#include "base/context.h"
#include "compiler/constants/evaluate.h"
#include "ops/dispatch/step.h"

namespace rush::compiler {
namespace {

using Kind = ops::Operator::Kind;

/// What the first result of a primitive is.
StoragePattern::Kind kind_of_result(const CallLog::Part& part) {
  return StoragePattern::kind_of(*(part.result.is_tuple() ? part.result[0] : part.result).tensor().storage());
}

}  // namespace

/// Stands in for the emitter during one call, and holds it to the parts that it had before.
class Replay::Checker final : public Recorder {
 public:
  Checker(std::span<const Part> parts, ConstantPool& pool, Bindings& bindings)
      : parts_(parts), pool_(pool), bindings_(bindings) {}

  bool is_done() const { return parts_.empty(); }

  Value record(const ops::Operator& op, ops::Args args) override {
    require_match(!parts_.empty() && parts_[0].op == &op);
    const Part& part = parts_[0];
    parts_ = parts_.subspan(1);
    bindings_.match(part.args, args);
    if (op.is_primitive() && !part.is_derived) return declare_results(part, args);
    Value result = op.kind == Kind::Edit     ? op.body(args)
                   : op.kind == Kind::Reader ? read_constants(op, args)
                                             : pool_.derive(op, {args.begin(), args.end()});
    bindings_.match(part.result, op.kind == Kind::Edit ? Tuple{result, args[0]} : result);
    return result;
  }

  void before_taping(const Tensor& /*x*/, Taping /*use*/) override { throw Mismatch(); }

 private:
  Value declare_results(const Part& part, ops::Args args) {
    ops::Step step = ops::Step::for_types();
    part.op->prepare(step, args);
    const auto results = part.result.like.is_tensor() ? std::span(&part.result, 1) : std::span(part.result.parts);
    require_match(results.size() == step.results().size());
    for (size_t i = 0; i < results.size(); ++i) bindings_.match_type(results[i], step.results()[i].type);
    return bindings_.instantiate(part.result);
  }

  std::span<const Part> parts_;
  ConstantPool& pool_;
  Bindings& bindings_;
};

Replay::Replay(const CallLog& earlier, const CallLog& later, Generaliser& generaliser, const PatternTable& table) {
  // Branches follow from the bools that calls give, which are never variables.
  require_match(earlier.loops() == later.loops() && earlier.calls().size() == later.calls().size());
  const std::vector<Pattern> evaluated = generaliser.generalise_each(earlier.evaluated(), later.evaluated());
  require_match(std::ranges::all_of(evaluated, &Pattern::is_fixed));
  std::unordered_set<std::string> keys;
  for (size_t i = 0; i < later.calls().size(); ++i) {
    Call call = generalise(earlier.calls()[i], later.calls()[i], generaliser);
    const bool is_fixed = call.result.is_fixed && std::ranges::all_of(call.args, &Pattern::is_fixed);
    if (!is_fixed && keys.insert(key_of(call, table)).second) calls_.push_back(std::move(call));
  }
}

Replay::Call Replay::generalise(const CallLog::Call& earlier, const CallLog::Call& later, Generaliser& generaliser) {
  require_match(earlier.node == later.node && earlier.grad_enabled == later.grad_enabled &&
                earlier.parts.size() == later.parts.size());
  Call call{later.node, generaliser.generalise_each(earlier.args, later.args),
            generaliser.generalise(earlier.result, later.result), later.grad_enabled};
  for (size_t i = 0; i < later.parts.size(); ++i) {
    const CallLog::Part& a = earlier.parts[i];
    const CallLog::Part& b = later.parts[i];
    require_match(a.op == b.op);
    const bool has_results = b.op->is_primitive() && b.op->kind != Kind::Write;
    const bool reads_values =
        b.op->kind == Kind::Reader || (has_results && kind_of_result(b) == StoragePattern::Kind::Literal);
    // Only an emitter knows what has been written to a tensor.
    require_match(!reads_values || !b.reads_written);
    call.reads_values = call.reads_values || reads_values;
    call.parts.push_back({b.op, generaliser.generalise_each(a.args, b.args), generaliser.generalise(a.result, b.result),
                          has_results && !b.reads_written && kind_of_result(b) != StoragePattern::Kind::Buffer});
  }
  return call;
}

std::string Replay::key_of(const Call& call, const PatternTable& table) {
  PatternKey key(table, call.reads_values);
  key.text = call.node->name;
  for (const std::string& keyword : call.node->keywords) key.text.append(" ").append(keyword);
  key.text += call.grad_enabled ? '(' : '[';
  key.add(call.args);
  key.add(call.result);
  for (const Part& part : call.parts) {
    key.add(part.op);
    key.add(part.args);
    key.add(part.result);
  }
  return std::move(key.text);
}

void Replay::run(const ops::OperatorTable& operators, ConstantPool& pool, Bindings& bindings) const {
  const ContextScope scope;
  Values args;
  for (const Call& call : calls_) {
    args.clear();
    for (const Pattern& arg : call.args) args.push_back(bindings.instantiate_anew(arg));
    Checker checker(call.parts, pool, bindings);
    context().recorder = &checker;
    context().grad_enabled = call.grad_enabled;
    const Value result = operators.call(call.node->name, {args, call.node->keywords});
    context().recorder = nullptr;
    require_match(checker.is_done());
    bindings.match(call.result, result);
  }
}

}  // namespace rush::compiler
