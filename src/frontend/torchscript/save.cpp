#include <algorithm>
#include <deque>
#include <set>

#include "base/check.h"
#include "core/value_types.h"
#include "engine/engine.h"
#include "frontend/torchscript/property_reads.h"
#include "frontend/torchscript/writer.h"
#include "frontend/trace/live_trace.h"
#include "frontend/trace/structure.h"
#include "program/ir/submodules.h"
#include "program/module/access.h"
#include "program/source/layer_code.h"
#include "rushlight/ops/functions.h"

namespace rush {
namespace {

/// What an archive would hold for a built-in layer.
Value instance_of_layer(const nn::Module& layer) {
  using Role = nn::Member::Role;
  const auto cls = std::make_shared<ir::Class>();
  cls->name = layer.class_name();
  cls->is_module = true;
  if (!layer.code().empty()) cls->methods = scripting::methods_of(layer);
  std::erase_if(cls->methods, [&](const ir::Function* method) { return !layer.has_method(method->signature().name); });
  std::vector<Value> slots;
  for (const nn::Member& member : layer.members()) {
    const Value& value = slots.emplace_back(member.get());
    ir::Field field{member.name, member.role == Role::Child ? Type() : type_of(value)};
    if (value.is_none() && member.role != Role::Child) field.type = {Type::Kind::Optional, {{Type::Kind::Tensor}}};
    if (std::holds_alternative<Dims*>(member.place)) field.type = {Type::Kind::List, {{Type::Kind::Int}}};
    if (value.is_tensor() && member.role != Role::Attribute) {
      field.role = member.role == Role::Parameter ? ir::Field::Role::Parameter : ir::Field::Role::Buffer;
    }
    cls->add_field(std::move(field));
  }
  cls->add_field({"training", {Type::Kind::Bool}});
  slots.emplace_back(layer.is_training());
  const auto instance = std::make_shared<ir::Instance>(cls);
  for (size_t slot = 0; slot < slots.size(); ++slot) instance->set(slot, std::move(slots[slot]));
  return std::shared_ptr<Object>(instance);
}

/// Gives each object the Instance that is saved for it.
class StandIns {
 public:
  StandIns(const nn::Module& root, bool has_all_modes) : has_all_modes_(has_all_modes) {
    for (const auto& [path, module] : root.named_modules()) {
      if (const auto* instance = module.as<ir::Instance>()) note_calls(*instance);
    }
  }

  Value operator()(const Value& object, const std::string& path) try {
    const nn::Module* module = nn::as_module(object);
    if (module == nullptr && ir::Instance::find(object) == nullptr)
      fail<UnsupportedError>("TorchScript can't express {}", describe(object));
    if (module == nullptr) return object;
    check<UnsupportedError>(!module->has_hooks(), "it has a hook, which can't be saved. Remove it first");
    if (const auto* live = dynamic_cast<const tracing::LiveTrace*>(module->extension().get()))
      live->require_no_cycles();
    const Value saved = ir::Instance::find(object) != nullptr ? object
                        : module->is_opaque()                 ? traced(*module)
                                                              : instance_of_layer(*module);
    return with_forms_of_forward(archive::with_property_reads_fitted(saved, functions_), called_[module]);
  } catch (Error& error) {
    if (!path.empty()) error.name_subject("the module " + path);
    throw;
  }

 private:
  void note_calls(const ir::Instance& caller) {
    for (const ir::Function* method : caller.cls()->methods) {
      const auto paths = ir::attribute_paths(method->graph());
      ir::for_each_node(method->graph().body, [&](const ir::Node& node) {
        if (node.kind != ir::Node::Kind::CallMethod || !nn::is_forward(node.name) || !paths.contains(node.inputs[0]))
          return;
        const std::string& path = paths.at(node.inputs[0]);
        if (!path.empty() && caller.has_attr(path)) called_[nn::as_module(caller.attr(path))].insert(node.name);
      });
    }
  }

  Value traced(const nn::Module& module) {
    const std::optional<Arguments> call = module.last_call();
    check<UnsupportedError>(call.has_value(),
                            "{} is hand-written, so saving traces it. Call it once first, or trace it yourself",
                            module.type_name());
    const Value given = tracing::map_leaves(List(call->to_vector()), [](const Value& leaf, const std::string&) {
      return leaf.is_tensor() ? zeros(leaf.tensor().sizes(), leaf.tensor().dtype()) : leaf;
    });
    Arguments example(std::vector(given.items().begin(), given.items().end() - call->keywords().size()));
    for (const std::string& name : call->keywords()) example.add(kw(name, given.items()[example.values().size()]));
    const nn::Ref<> self = module.self();
    const ScriptModule& trace = traces_.emplace_back(
        trace_call({[self](const Arguments& arguments) { return self.call(arguments); }, self}, example));
    if (has_all_modes_) nn::record_other_modes(*trace);
    return nn::as_value(trace);
  }

  /// A trace calls a module's second call `forward1`. PyTorch wants that of the module that has replaced it too.
  Value with_forms_of_forward(const Value& saved, const std::set<std::string>& names) {
    const ir::Class& cls = *ir::Instance::of(saved).cls();
    const ir::Function* forward = cls.find_method("forward");
    if (forward == nullptr ||
        std::ranges::all_of(names, [&](const std::string& name) { return cls.find_method(name) != nullptr; }))
      return saved;
    const auto copy = std::make_shared<ir::Instance>(ir::Instance::of(saved));
    for (const std::string& name : names) {
      if (cls.find_method(name) != nullptr) continue;
      Signature signature = forward->signature();
      signature.name = name;
      copy->set_method(functions_.emplace_back(name, forward->file(), signature, [count = signature.parameters.size()] {
        scripting::Builder builder;
        ir::Node call{.kind = ir::Node::Kind::CallMethod, .name = "forward"};
        while (call.inputs.size() <= count) call.inputs.push_back(builder.parameter());
        const ir::Register result = builder.add(std::move(call));
        return std::move(builder).finish(result);
      }));
    }
    return std::shared_ptr<Object>(copy);
  }

  bool has_all_modes_;
  std::map<const nn::Module*, std::set<std::string>> called_;
  std::vector<ScriptModule> traces_;
  std::deque<ir::Function> functions_;
};

Value run_for_saving(const ir::Function& function, Values arguments) {
  const std::shared_ptr<ir::Executor>& executor = ir::Instance::of(arguments[0]).executor;
  if (executor) return Engine::of(ir::Instance::of(arguments[0])).run(function, std::move(arguments));
  return interpret::Interpreter(ops::OperatorTable::builtin()).call(function, std::move(arguments));
}

void write_module(const nn::Module& root, const std::string& path,
                  const std::map<std::string, std::string>& extra_files, bool has_all_modes) {
  const nn::Use use(root);
  StandIns stand_ins(root, has_all_modes);
  archive::SavedModel model{.root = nn::as_value(root.self()),
                            .extra_files = extra_files,
                            .invoke = run_for_saving,
                            .instance_for = std::ref(stand_ins)};
  if (const std::optional<ScriptModule> script = ScriptModule::of(root.self())) {
    model.extra_files.insert(script->extra_files().begin(), script->extra_files().end());
    if (root.has_method("forward")) model.example_inputs = script->method("forward").example_inputs();
  }
  archive::write_torchscript(path, model);
}

}  // namespace

void nn::Module::save(const std::string& path, const std::map<std::string, std::string>& extra_files) const try {
  record_other_modes(*this);
  try {
    write_module(*this, path, extra_files, /*has_all_modes=*/true);
  } catch (const UnsupportedError& error) {
    // The fault may lie in the code for a mode that nobody has asked for.
    for (const auto& [name, module] : named_modules()) {
      if (auto* live = dynamic_cast<tracing::LiveTrace*>(module->extension().get()))
        live->forget_other_modes(fmt::format("Its other modes couldn't be saved: {}", error.what()));
    }
    write_module(*this, path, extra_files, /*has_all_modes=*/false);
  }
} catch (Error& error) {
  error.name_subject("saving " + path);
  throw;
}

}  // namespace rush
