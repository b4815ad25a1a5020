#include "frontend/torchscript/property_reads.h"

#include <algorithm>
#include <ranges>

#include "program/ir/submodules.h"
#include "program/module/properties.h"
#include "program/source/ast.h"
#include "program/source/spelling.h"

namespace rush::archive {
namespace {

using NodeKind = ir::Node::Kind;

/// Turns each read in a method's graph that its submodule doesn't take into the other form.
class ReadFitter {
 public:
  ReadFitter(const ir::Instance& caller, const ir::Function& method)
      : caller_(caller), paths_(ir::attribute_paths(method.graph())) {}

  bool is_misfit(const ir::Node& node) const {
    const std::string_view name = ir::attribute_read_by(node);
    const auto path = name.empty() ? paths_.end() : paths_.find(node.inputs[0]);
    if (path == paths_.end() || path->second.empty() || !caller_.has_attr(path->second)) return false;
    const nn::Module* subject = nn::as_module(caller_.attr(path->second));
    if (subject == nullptr) return false;
    return node.kind == NodeKind::GetAttr ? nn::has_property(*subject, name)
                                          : !subject->has_method(node.name) && subject->has_attr(name);
  }

  void fit(ir::Block& block, ir::Function::Source& source) const {
    for (ir::Node& node : block.nodes) {
      for (ir::Block& inner : node.blocks) fit(inner, source);
      if (!is_misfit(node)) continue;
      const bool calls = node.kind == NodeKind::GetAttr;
      node.name = calls ? nn::getter_of(node.name) : std::string(nn::attribute_of_getter(node.name));
      node.kind = calls ? NodeKind::CallMethod : NodeKind::GetAttr;
      if (source.def == nullptr) continue;
      std::string text = scripting::spell_attribute(subject_of(node, source), node.name) + (calls ? "()" : "");
      source.replacements.push_back({node.span, [text = std::move(text)](scripting::SourceWriter&) { return text; }});
    }
  }

 private:
  std::string subject_of(const ir::Node& node, const ir::Function::Source& source) const {
    std::string text(source.def->parameters.at(0).name);
    for (const auto part : std::views::split(paths_.at(node.inputs[0]), '.'))
      text = scripting::spell_attribute(text, std::string(part.begin(), part.end()));
    return text;
  }

  const ir::Instance& caller_;
  std::unordered_map<ir::Register, std::string> paths_;
};

}  // namespace

Value with_property_reads_fitted(const Value& saved, std::deque<ir::Function>& functions) {
  const ir::Instance& caller = ir::Instance::of(saved);
  std::shared_ptr<ir::Instance> copy;
  for (const ir::Function* method : caller.cls()->methods) {
    const ReadFitter fitter(caller, *method);
    bool fits = true;
    ir::for_each_node(method->graph().body, [&](const ir::Node& node) { fits = fits && !fitter.is_misfit(node); });
    if (fits) continue;

    ir::Graph graph = method->graph();
    ir::Function::Source source = method->source;
    fitter.fit(graph.body, source);
    ir::Function& fitted = functions.emplace_back(method->qualified_name(), method->file(), method->signature(),
                                                  [graph] { return graph; });
    fitted.source = std::move(source);
    if (copy == nullptr) copy = std::make_shared<ir::Instance>(caller);
    copy->edit_class([&](ir::Class& cls) { std::ranges::replace(cls.methods, method, &fitted); });
  }
  return copy != nullptr ? std::shared_ptr<Object>(copy) : saved;
}

}  // namespace rush::archive
