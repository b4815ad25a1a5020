#include "rushlight/jit/graph_engine.h"

#include "engine/engine.h"
#include "frontend/exported/nodes.h"
#include "frontend/exported/origin.h"
#include "rushlight/jit/devices.h"

namespace rush {
namespace {

/// A module with no attributes.
std::shared_ptr<ir::Instance> bare_module(std::vector<const ir::Function*> methods) {
  const auto cls = std::make_shared<ir::Class>();
  cls->name = "torch.fx.GraphModule";
  cls->is_module = true;
  cls->methods = std::move(methods);
  return std::make_shared<ir::Instance>(cls);
}

std::shared_ptr<const ir::Function> graph_as_method(const Value& graph) {
  const size_t count = graph["inputs"].items().size();
  Signature signature = {.name = "forward"};
  for (size_t i = 0; i < count; ++i) signature.parameters.push_back({.name = fmt::format("input_{}", i)});
  const std::string file = archive::exported::source_file(graph);
  return std::make_shared<const ir::Function>("GraphModule.forward", file, std::move(signature), [=] {
    scripting::Builder builder;
    builder.parameter();  // The module.
    scripting::Registers inputs(count);
    for (ir::Register& input : inputs) input = builder.parameter();
    const ir::Register outputs = builder.add(
        {.kind = ir::Node::Kind::MakeList, .inputs = archive::exported::lower_graph(builder, graph, inputs, file)});
    return std::move(builder).finish(outputs);
  });
}

}  // namespace

GraphEngine::GraphEngine(const LoadOptions& options) {
  const std::shared_ptr<ir::Instance> root = bare_module({});
  Engine::make_module([&](const archive::Invoke&) { return archive::ModelFile{.root = root}; }, options);
  engine_ = std::static_pointer_cast<Engine>(root->executor);
}

ScriptModule GraphEngine::add(const Value& graph) {
  const std::shared_ptr<ir::Instance> module = bare_module({&engine_->adopt(graph_as_method(graph))});
  module->executor = engine_;
  to(module->self(), engine_->first_device());
  return *ScriptModule::of(module);
}

}  // namespace rush
