#include "rushlight/draw/picture.h"

#include <algorithm>
#include <map>

#include "base/check.h"
#include "draw/flow.h"
#include "engine/engine.h"
#include "program/module/access.h"

namespace rush::draw {
namespace {

/// The first `depth` names of a path, if it has that many.
std::optional<std::string> ancestor_at(const std::string& path, int depth) {
  size_t end = 0;
  for (; depth > 0 && end < path.size(); --depth) end = std::min(path.find('.', end + 1), path.size());
  return depth == 0 ? std::optional(path.substr(0, end)) : std::nullopt;
}

/// Makes one node of each call of a module at that depth.
Nodes collapsed(const Nodes& nodes, const nn::Module& model, int depth) {
  Nodes fewer;
  std::vector<size_t> places;
  std::optional<std::string> open;
  for (Picture::Node node : nodes) {
    const std::optional<std::string> box = depth > 0 ? ancestor_at(node.module, depth) : std::nullopt;
    const std::vector<size_t> inputs = std::exchange(node.inputs, {});
    if (box && box == open) {
      fewer.back().type = node.type;
    } else if (box) {
      const nn::Module* module = model.has_attr(*box) ? nn::as_module(model.attr(*box)) : nullptr;
      fewer.push_back(
          {Picture::Node::Kind::Module, module != nullptr ? module->type_name() : "Module", *box, node.type});
    } else {
      fewer.push_back(std::move(node));
    }
    open = box;
    places.push_back(fewer.size() - 1);
    for (const size_t input : inputs) {
      if (places[input] != places.back() && std::ranges::count(fewer.back().inputs, places[input]) == 0)
        fewer.back().inputs.push_back(places[input]);
    }
  }
  return fewer;
}

}  // namespace

Picture::Picture(const ScriptModule& model, const Options& options) : title_(model->type_name()) {
  check(options.depth >= 0, "the depth can't be {}", options.depth);
  const nn::Use use(*model);
  ir::Instance& root = *model.as<ir::Instance>();
  const ir::Function& method = method_named(root, options.method);
  std::optional<Arguments> example = options.example;
  if (const auto own = example ? std::nullopt : model.method(options.method).example_inputs()) {
    example.emplace();
    for (const Parameter& parameter :
         std::span(method.signature().parameters).first(std::min(own->size(), method.signature().parameters.size()))) {
      example->add(kw(parameter.name, (*own)[example->values().size()]));
    }
  }
  check(example || options.stage == Stage::Source,
        "conversion depends on the inputs' shapes, and the model has no example. Give one");
  nodes_ = collapsed(example ? observe_call(root, method, *example, options.stage) : read_code(root, method), root,
                     options.depth);
}

}  // namespace rush::draw
