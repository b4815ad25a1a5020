#include "frontend/trace/methods.h"

#include <algorithm>

#include "core/format.h"
#include "core/value_types.h"
#include "frontend/trace/structure.h"
#include "program/ir/submodules.h"

namespace rush::tracing {
namespace {

using ir::Register;
using scripting::Builder;
using scripting::Registers;
using Paths = std::vector<const Path*>;

/// The method being written, and the registers that hold the path's values at this point of it.
struct Frame {
  Builder* builder;
  Draft* draft;
  Register self;
  std::unordered_map<Id, Register> known;
  std::vector<Id> captured;  ///< What it needs from its caller, beyond the arguments.
};

bool same_event(const Event& a, const Event& b) {
  return a.kind == b.kind && a.text == b.text && a.module == b.module && a.node.name == b.node.name &&
         a.inputs == b.inputs && a.outputs == b.outputs;
}

/// What a guard requires. In a module's own method, the error's trace names the module. Leaving it out there gives the
/// layers of a deep model the same code, which `quantize` then keeps once.
std::string requirement_of(const Event& guard, const Frame& frame) {
  return guard.module == frame.draft->module ? guard.text : fmt::format("{}, in module {}", guard.text, guard.module);
}

/// For each value, the last event that needs it.
std::vector<size_t> last_uses(const Path& path) {
  std::vector<size_t> last(path.values.size());
  for (size_t at = 0; at < path.events.size(); ++at) {
    for (const Id id : path.events[at].inputs) last[id] = at;
  }
  last[path.result] = path.events.size();
  for (Id id = last.size(); id-- > 0;) {
    for (const Id input : path.values[id].inputs) last[input] = std::max(last[input], last[id]);
  }
  return last;
}

/// For each value, a name that it also has in a path through other modes: where it first passed between modules, or
/// else where it was made.
std::vector<std::string> origins_of(const Path& path) {
  std::vector<std::string> origins(path.values.size());
  std::vector<bool> has_passed(path.values.size());
  std::vector<std::string_view> modules = {""};
  for (const Event& event : path.events) {
    if (event.kind == Event::Kind::Enter) modules.emplace_back(event.text);
    for (const Id id : event.outputs) origins[id] = fmt::format("{} in {}", path.values[id].label, modules.back());
    if (event.kind != Event::Kind::Enter && event.kind != Event::Kind::Leave) continue;
    for (size_t i = 0; i < event.inputs.size(); ++i) {
      if (has_passed[event.inputs[i]]) continue;
      has_passed[event.inputs[i]] = true;
      origins[event.inputs[i]] =
          fmt::format("{} {} of {}", event.kind == Event::Kind::Enter ? "argument" : "result", i, modules.back());
    }
    if (event.kind == Event::Kind::Leave) modules.pop_back();
  }
  return origins;
}

Value argument(const Path& path, const std::string& name) {
  const Value* given = path.events[0].expected.dict().find(name);
  return given != nullptr ? *given : Value();
}

std::set<size_t> examples_of(const Paths& paths) {
  std::set<size_t> examples;
  for (const Path* path : paths) examples.insert(path->example);
  return examples;
}

class MethodWriter {
 public:
  MethodWriter(const Mirror& mirror, const Signature& signature) : mirror_(mirror), signature_(signature) {}

  Draft write_root(const Paths& paths) {
    for (const Path* path : paths) last_uses_[path] = last_uses(*path);
    Draft draft{.signature = signature_, .examples = examples_of(paths)};
    Builder builder;
    Frame frame{&builder, &draft, builder.parameter()};
    for (size_t i = 0; i < signature_.parameters.size(); ++i) parameters_.push_back(builder.parameter());
    const Register result = write_from(frame, paths, 0);
    draft.graph = std::move(builder).finish(result);
    draft.inlined = std::move(inlined_);
    return draft;
  }

 private:
  /// The path from a module to a member of the tree, if that lies below it.
  std::optional<std::string> path_from(const std::string& module, const std::vector<std::string>& paths) const {
    for (const std::string& path : paths) {
      if (module.empty()) return path;
      if (path != module && ir::lies_within(path, module)) return path.substr(module.size() + 1);
    }
    return std::nullopt;
  }

  Register value(Frame& frame, const Path& path, Id id) {
    if (const auto found = frame.known.find(id); found != frame.known.end()) return found->second;
    const TracedValue& operand = path.values[id];
    // A constant that some path writes to has since become an attribute.
    const std::vector<std::string>& members = mirror_.paths_of(operand.node.constant.identity());
    if (operand.kind == TracedValue::Kind::Constant && members.empty())
      return frame.builder->constant(operand.node.constant);
    if (operand.kind == TracedValue::Kind::Expression) return typed_value(frame, path, id, operand.type);
    if (const auto below = path_from(frame.draft->module, members))
      return member_at(*frame.builder, frame.self, *below);
    frame.captured.push_back(id);
    return frame.known[id] = frame.builder->parameter();
  }

  /// The value as one of a type that may be wider than its own.
  Register typed_value(Frame& frame, const Path& path, Id id, const Type& wanted) {
    const TracedValue& operand = path.values[id];
    const bool is_made = operand.kind == TracedValue::Kind::Expression;
    if (is_made && operand.node.kind == ir::Node::Kind::Operator && same_type(wanted, operand.type)) {
      const Register result =
          frame.builder->op(operand.node.name, values(frame, path, operand.inputs), operand.node.keywords);
      return operand.node.name == "aten::size" ? frame.known[id] = result : result;
    }
    if (!is_made || operand.node.kind == ir::Node::Kind::Operator) return value(frame, path, id);
    const Type& declared = wanted.kind == Type::Kind::Optional ? wanted.arguments[0] : wanted;
    ir::Node node{.kind = operand.node.kind, .type = declared.kind == operand.type.kind ? declared : operand.type};
    for (size_t i = 0; i < operand.inputs.size(); ++i) {
      node.inputs.push_back(
          typed_value(frame, path, operand.inputs[i], node.type.arguments[i % node.type.arguments.size()]));
    }
    return frame.builder->add(std::move(node));
  }

  Registers values(Frame& frame, const Path& path, const std::vector<Id>& ids) {
    Registers registers(ids.size());
    std::ranges::transform(ids, registers.begin(), [&](Id id) { return value(frame, path, id); });
    return registers;
  }

  /// What a guard looks at, and what it expects there.
  std::vector<std::pair<Typed, Value>> subjects(Frame& frame, const Path& path, const Event& guard) {
    if (!guard.inputs.empty())
      return {{{value(frame, path, guard.inputs[0]), path.values[guard.inputs[0]].type}, guard.expected}};
    std::vector<std::pair<Typed, Value>> pairs;
    pairs.reserve(parameters_.size());
    for (const Parameter& parameter : signature_.parameters) {
      pairs.emplace_back(Typed{parameters_[pairs.size()], parameter.type}, argument(path, parameter.name));
    }
    return pairs;
  }

  void take_outputs(Frame& frame, const Path& path, const Event& guard) {
    if (guard.outputs.empty()) return;
    Registers tensors;
    for (const auto& [subject, outline] : subjects(frame, path, guard))
      extract_tensors(*frame.builder, subject, outline, tensors);
    for (size_t i = 0; i < tensors.size(); ++i) frame.known[guard.outputs[i]] = tensors[i];
  }

  /// `requirement` is for the message.
  void write_guard(Frame& frame, const Path& path, const Event& guard, const std::string& requirement) {
    Builder& builder = *frame.builder;
    if (const std::optional<Register> holds = test_alike(builder, subjects(frame, path, guard))) {
      ir::Node node{.kind = ir::Node::Kind::If, .inputs = {*holds}, .blocks = {{}}};
      node.blocks.push_back(builder.block([&] {
        builder.op("prim::RaiseException",
                   {builder.constant(fmt::format("{}. Its guard is that {}", kGuardFailure, requirement))});
        return Registers();
      }));
      builder.add(std::move(node), 0);
    }
    take_outputs(frame, path, guard);
  }

  /// The event that leaves the module entered at `enter`, if that is before `end` and its call can be a method.
  std::optional<size_t> end_of_call(const Path& path, size_t enter, size_t end) const {
    const std::string& module = path.events[enter].text;
    for (size_t at = enter + 1, depth = 1; at < end && !module.empty(); ++at) {
      const Event& event = path.events[at];
      if (event.kind == Event::Kind::Leave && --depth == 0) return at;
      if (event.kind == Event::Kind::Enter && (++depth, !path_from(module, {event.text}))) break;
      const bool calls_method = event.kind == Event::Kind::Compute && event.node.kind == ir::Node::Kind::CallMethod;
      if (calls_method && !path_from(module, mirror_.paths_of(path.values[event.inputs[0]].node.constant.identity())))
        break;
    }
    return std::nullopt;
  }

  /// What a call computes and its caller uses: the result first.
  std::vector<Id> outputs_of_call(const Paths& paths, size_t enter, size_t leave) const {
    std::vector<Id> outputs = paths[0]->events[leave].inputs;
    for (size_t at = enter; at < leave; ++at) {
      for (const Id id : paths[0]->events[at].outputs) {
        const auto needs = [&](const Path* path) { return last_uses_.at(path)[id] > leave; };
        if (std::ranges::any_of(paths, needs) && std::ranges::count(outputs, id) == 0) outputs.push_back(id);
      }
    }
    return outputs;
  }

  /// The outlines of a call's arguments and result, which of its values are one, and those that pass unannounced.
  std::string interface_of(const Path& path, const Event& enter, const Event& leave, std::vector<Id> passed,
                           const std::vector<Id>& outputs) {
    std::string text = enter.expected.string() + leave.expected.string();
    const size_t first_output = passed.size();
    passed.insert(passed.end(), outputs.begin(), outputs.end());
    for (size_t i = 0; i < passed.size(); ++i) {
      text += fmt::format(";{}", std::ranges::find(passed, passed[i]) - passed.begin());
      if (i < enter.inputs.size() || (i >= first_output && i - first_output < leave.inputs.size())) continue;
      if (!origins_.contains(&path)) origins_[&path] = origins_of(path);
      const std::string& origin = origins_[&path][passed[i]];
      text += fmt::format("{}{}", i < first_output ? '<' : '>', origin.empty() ? path.values[passed[i]].label : origin);
    }
    return text;
  }

  void write_call(Frame& caller, const Paths& paths, size_t enter, size_t leave) {
    const Path& path = *paths[0];
    const Event& call = path.events[enter];
    Builder builder;
    Draft draft{.module = call.text, .examples = examples_of(paths)};
    Frame frame{&builder, &draft, builder.parameter(), {}, call.inputs};
    for (const Id id : call.inputs) frame.known[id] = builder.parameter();
    write_events(frame, paths, enter + 1, leave);
    const std::vector<Id> outputs = outputs_of_call(paths, enter, leave);
    const Registers results = values(frame, path, outputs);

    Signature& signature = draft.signature;
    signature.result = {outputs.empty() ? Type::Kind::None : Type::Kind::Tuple};
    for (const Id id : frame.captured) {
      const size_t n = signature.parameters.size();
      signature.parameters.push_back({n == 0 ? "input" : fmt::format("input{}", n), path.values[id].type});
    }
    for (const Id id : outputs) signature.result.arguments.push_back(path.values[id].type);
    if (outputs.size() == 1) signature.result = Type(signature.result.arguments[0]);
    const Register result = outputs.empty()       ? builder.constant({})
                            : outputs.size() == 1 ? results[0]
                                                  : builder.add({.kind = ir::Node::Kind::MakeTuple, .inputs = results});
    draft.graph = std::move(builder).finish(result);
    draft.interface = interface_of(path, call, path.events[leave], frame.captured, outputs);
    // A method can't reach the flag of a module above or beside its own, so its caller tests that.
    std::erase_if(draft.flags, [&](const Flags::value_type& flag) {
      if (ir::lies_within(flag.first, draft.module)) return false;
      caller.draft->flags.insert(flag);
      draft.interface += fmt::format(";{}={}", flag.first, flag.second);
      return true;
    });

    Registers inputs = values(caller, path, frame.captured);
    inputs.insert(inputs.begin(),
                  member_at(*caller.builder, caller.self, *path_from(caller.draft->module, {call.text})));
    const Register returned =
        caller.builder->add({.kind = ir::Node::Kind::CallMethod,
                             .inputs = inputs,
                             .name = fmt::format("{}{}", Draft::kCallMark, caller.draft->calls.size())});
    caller.draft->calls.push_back(std::move(draft));
    const Registers parts = outputs.size() > 1 ? caller.builder->unpack(returned, outputs.size()) : Registers{returned};
    for (size_t i = 0; i < outputs.size(); ++i) caller.known.emplace(outputs[i], parts[i]);
  }

  /// For events that all the paths share.
  void write_events(Frame& frame, const Paths& paths, size_t begin, size_t end) {
    const Path& path = *paths[0];
    for (size_t at = begin; at < end; ++at) {
      const Event& event = path.events[at];
      if (event.kind == Event::Kind::Guard) write_guard(frame, path, event, requirement_of(event, frame));
      if (event.kind == Event::Kind::Mode) frame.draft->flags[event.text] = event.expected.to_bool();
      if (event.kind == Event::Kind::Compute) {
        ir::Node node = event.node;
        node.inputs = values(frame, path, event.inputs);
        frame.known[event.outputs[0]] = frame.builder->add(std::move(node));
      }
      if (event.kind != Event::Kind::Enter) continue;
      const std::optional<size_t> leave = end_of_call(path, at, end);
      leave ? write_call(frame, paths, std::exchange(at, *leave), *leave) : inlined_.push_back(event.text);
    }
  }

  /// Writes the rest of some paths that agree so far, and returns the result. The newest path is the last.
  Register write_from(Frame frame, const Paths& paths, size_t begin) {
    const Path& newest = *paths.back();
    size_t fork = begin;
    const auto agrees = [&](const Path* path) {
      return fork < path->events.size() && same_event(path->events[fork], newest.events[fork]);
    };
    while (fork < newest.events.size() && std::ranges::all_of(paths, agrees)) ++fork;
    // Paths that part without a guard come from a function that has changed since, so the newest stands.
    const auto is_guarded = [&](const Path* path) {
      return fork < path->events.size() && path->events[fork].kind == Event::Kind::Guard;
    };
    if (paths.size() > 1 && !std::ranges::all_of(paths, is_guarded)) return write_from(frame, {&newest}, begin);

    write_events(frame, paths, begin, fork);
    if (paths.size() > 1) return write_choice(frame, paths, fork, {});
    const Register result = typed_value(frame, newest, newest.result, signature_.result);
    return same_type(newest.values[newest.result].type, signature_.result)
               ? result
               : frame.builder->cast(result, signature_.result);
  }

  /// Tries the guards at `fork` in turn. `tried` tells of those that have failed.
  Register write_choice(Frame frame, const Paths& paths, size_t fork, const std::string& tried) {
    const Path& first = *paths[0];
    const Event& guard = first.events[fork];
    Paths taking;
    Paths others;
    for (const Path* path : paths) (same_event(path->events[fork], guard) ? taking : others).push_back(path);
    const std::string requirement = tried + requirement_of(guard, frame);
    if (others.empty()) {
      write_guard(frame, first, guard, requirement);
      return write_from(frame, taking, fork + 1);
    }
    Builder& builder = *frame.builder;
    Frame inside = frame;
    const std::optional<Register> holds = test_alike(builder, subjects(inside, first, guard));
    ir::Node node{.kind = ir::Node::Kind::If, .inputs = {holds ? *holds : builder.constant(true)}};
    node.blocks.push_back(builder.block([&] {
      take_outputs(inside, first, guard);
      return Registers{write_from(inside, taking, fork + 1)};
    }));
    node.blocks.push_back(
        builder.block([&] { return Registers{write_choice(frame, others, fork, requirement + ", or that ")}; }));
    return builder.add(std::move(node));
  }

  const Mirror& mirror_;
  const Signature& signature_;
  Registers parameters_;
  std::map<const Path*, std::vector<size_t>> last_uses_;
  std::map<const Path*, std::vector<std::string>> origins_;
  std::vector<std::string> inlined_;
};

}  // namespace

Signature common_signature(const Paths& paths, const std::vector<std::string>& names) {
  Signature signature{.name = "forward", .result = paths[0]->values[paths[0]->result].type};
  for (const Path* path : paths) signature.result = common_type(signature.result, path->values[path->result].type);
  for (const std::string& name : names) {
    Parameter& parameter = signature.parameters.emplace_back(Parameter{name, type_of(argument(*paths[0], name))});
    for (const Path* path : paths) parameter.type = common_type(parameter.type, type_of(argument(*path, name)));
    if (parameter.type.kind == Type::Kind::None) parameter.type = {Type::Kind::Optional, {{Type::Kind::Tensor}}};
  }
  for (auto last = signature.parameters.rbegin(); last != signature.parameters.rend() && is_instance({}, last->type);
       ++last)
    last->default_value = Value();
  return signature;
}

Draft draft_methods(const Mirror& mirror, const Paths& paths, const Signature& signature) {
  return MethodWriter(mirror, signature).write_root(paths);
}

}  // namespace rush::tracing
