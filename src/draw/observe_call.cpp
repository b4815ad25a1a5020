#include <algorithm>
#include <map>
#include <utility>

#include "compiler/cache/runner.h"
#include "core/conform.h"
#include "core/format.h"
#include "core/nested.h"
#include "core/storage.h"
#include "draw/flow.h"
#include "engine/dry_run.h"
#include "engine/engine.h"
#include "frontend/trace/structure.h"
#include "ops/dispatch/dispatch.h"
#include "ops/dispatch/taping.h"
#include "program/module/tree.h"
#include "rushlight/autograd/autograd.h"

namespace rush::draw {
namespace {

using Kind = Picture::Node::Kind;

/// An interpreter that adds a node for each operator, primitive or step. It follows tensors by where they lie.
class CallObserver final : public interpret::Interpreter, compiler::PlanListener, Recorder {
 public:
  CallObserver(const ir::Instance& model, Stage stage)
      : Interpreter(Engine::of(model).operators(), model.executor.get()),
        stage_(stage),
        plans_(Engine::of(model).operators(), {.home = model.executor.get()}),
        paths_(nn::paths_by_module(model)) {
    if (stage == Stage::Fused)
      use_runner(plan_runner_.emplace(plans_, Engine::of(model).target(nullptr), static_cast<PlanListener*>(this)));
  }

  void add_ends(Kind kind, const Value& value, const std::string& name) {
    tracing::map_leaves(
        value,
        [&](const Value& leaf, const std::string& path) {
          if (leaf.is_tensor()) add(kind, path, {}, kind == Kind::Output ? ops::Args(&leaf, 1) : ops::Args(), leaf);
          return leaf;
        },
        name);
  }

  Nodes nodes;

 private:
  struct Source {
    size_t node;
    int64_t bytes;
  };

  std::string module_of(const interpret::Site& site) { return nn::join_path(paths_[site.module], site.node->module); }

  std::optional<size_t> source_at(const std::byte* address) const {
    const auto after = by_address_.upper_bound(address);
    if (after == by_address_.begin()) return std::nullopt;
    const auto& [start, source] = *std::prev(after);
    return address < start + source.bytes ? std::optional(source.node) : std::nullopt;
  }

  std::optional<size_t> source_of(const Tensor& x) const {
    const auto known = by_identity_.find(x.identity());
    return known != by_identity_.end() ? known->second.first : source_at(x.storage()->data());
  }

  void note_source(const std::byte* start, int64_t bytes, size_t node) {
    by_address_.erase(by_address_.lower_bound(start), by_address_.lower_bound(start + bytes));
    by_address_[start] = {node, bytes};
  }

  void add(Kind kind, const std::string& label, const std::string& module, ops::Args inputs, const Value& result) {
    Picture::Node node{kind, kind == Kind::Operator ? std::string(without_namespace(label)) : label, module};
    for (const Value& input : inputs) {
      for_each_tensor(input, [&](const Tensor& x) {
        if (const std::optional<size_t> source = source_of(x)) node.inputs.push_back(*source);
      });
    }
    // What is worked out from weights alone is part of them.
    if (kind == Kind::Operator && node.inputs.empty()) return;
    for_each_tensor(result, [&](const Tensor& x) {
      if (!node.type) node.type = x.type();
      if (kind == Kind::Output) return;
      if (stage_ == Stage::Source) by_identity_.insert_or_assign(x.identity(), std::pair(nodes.size(), x));
      note_source(x.storage()->data(), x.storage()->size(), nodes.size());
      kept_.push_back(x);
    });
    if (node.type) nodes.push_back(std::move(node));
  }

  Value call_operator(const ir::Node& node, CallArguments arguments) override {
    if (node.name == "aten::set_grad_enabled") return Interpreter::call_operator(node, arguments);
    if (node.name == "aten::requires_grad_" && !std::exchange(takes_gradients_, true)) set_grad_enabled(true);
    // The tape hears of an operator in the recorder's place, so one that is taped is drawn whole at every stage.
    const bool is_whole = stage_ == Stage::Source || autograd::must_tape(arguments.values);
    const ContextScope scope;
    if (!is_whole) context().recorder = this;
    Value result = Interpreter::call_operator(node, arguments);
    const bool only_fetches =
        node.name == "aten::__getitem__" || node.name.starts_with("prim::") || node.name == "aten::append";
    if (is_whole && !only_fetches) add(Kind::Operator, node.name, module_of(trace_.back()), arguments.values, result);
    return result;
  }

  Value call_foreign(nn::Module& module, std::string_view method, const Arguments& arguments) override {
    Value result = module.call(arguments, method);
    add(Kind::Module, module.type_name(), paths_[&module], arguments.to_vector(), result);
    return result;
  }

  Value record(const ops::Operator& op, ops::Args args) override {
    Value result = ops::run_eagerly(op, args);
    if (op.kind == ops::Operator::Kind::Edit) return result;
    add(Kind::Operator, op.name(), module_of(trace_.back()), args,
        op.kind == ops::Operator::Kind::Write ? args[0] : result);
    return result;
  }

  void before_taping(const Tensor&, Taping) override {
    fail<UnsupportedError>("a model that takes gradients itself can be drawn only as its source");
  }

  void ran(const std::shared_ptr<const compiler::Plan>& plan, const interpret::Site&, std::span<const double> seconds,
           const compiler::Frame& frame) override {
    if (seconds.empty()) return;
    const compiler::Conversion& conversion = plan->conversion();
    const compiler::Dataflow& dataflow = conversion.dataflow;
    std::map<const Storage*, size_t> sources;
    std::map<const Storage*, const std::byte*> addresses;  // Of the buffers whose memory is the caller's.
    auto address = frame.buffers.begin();
    for (const Tensor& input : dataflow.inputs) {
      if (const std::optional<size_t> source = source_at(*address)) sources[input.storage().get()] = *source;
      addresses[input.storage().get()] = *address++;
    }
    for (const std::shared_ptr<Storage>& output : dataflow.outputs) addresses[output.get()] = *address++;

    for (const compiler::Executable::Stage& stage : plan->executable()->stages()) {
      const compiler::Instruction& instruction = *stage.instruction;
      Picture::Node node{Kind::Operator, instruction.label,
                         module_of(conversion.origins->at(instruction.origin).back()), instruction.results[0].type()};
      for_each_tensor(instruction, [&](const Tensor& x) {
        if (const auto found = sources.find(x.storage().get()); found != sources.end())
          node.inputs.push_back(found->second);
      });
      for (const Tensor& result : instruction.results) {
        const Storage* buffer = result.storage().get();
        if (instruction.is_update()) addresses[buffer] = addresses[instruction.args[0].tensor().storage().get()];
        if (addresses[buffer] != nullptr) note_source(addresses[buffer], buffer->size(), nodes.size());
        sources[buffer] = nodes.size();
      }
      nodes.push_back(std::move(node));
    }
  }

  Stage stage_;
  bool takes_gradients_ = false;
  compiler::PlanCache plans_;
  std::optional<compiler::Runner> plan_runner_;
  std::map<const nn::Module*, std::string> paths_;
  std::map<const void*, std::pair<size_t, Tensor>> by_identity_;
  std::map<const std::byte*, Source> by_address_;
  std::vector<Tensor> kept_;  // So that nothing else takes their memory.
};

}  // namespace

Nodes observe_call(ir::Instance& model, const ir::Function& method, const Arguments& example, Stage stage) {
  const Values arguments = conform_arguments(nn::as_value(model.self()), method.signature(), example);
  const DryRun dry_run(arguments);
  // A taped operator is drawn whole, so this stage has no gradients until the model's code asks for them.
  const ContextScope scope;
  if (stage == Stage::Converted) set_grad_enabled(false);
  CallObserver observer(model, stage);
  for (size_t i = 1; i < arguments.size(); ++i)
    observer.add_ends(Kind::Input, arguments[i], method.signature().parameters[i - 1].name);
  observer.add_ends(Kind::Output, Engine::of(model).run(observer, method, arguments), "output");
  return std::move(observer.nodes);
}

}  // namespace rush::draw
