#include "frontend/exported/module_tree.h"

#include <algorithm>
#include <map>

#include "base/budget.h"
#include "base/check.h"
#include "formats/pickle_globals.h"
#include "frontend/exported/origin.h"
#include "frontend/exported/schema.h"
#include "program/module/persistence.h"

namespace rush::archive::exported {
namespace {

using Role = ir::Field::Role;

constexpr std::string_view kUnknownClass = "torch.nn.Module";

/// A module while its members are being collected.
struct Draft {
  std::string class_name{kUnknownClass};
  std::vector<std::pair<ir::Field, Value>> tensors;
  std::vector<Value> non_persistent;  // Names of buffers.
  std::map<std::string, std::unique_ptr<Draft>> children;
  std::vector<std::string> child_order;

  Draft& descendant(std::span<const std::string> path) {
    if (path.empty()) return *this;
    std::unique_ptr<Draft>& child = children[path[0]];
    if (!child) {
      child = std::make_unique<Draft>();
      child_order.push_back(path[0]);
    }
    return child->descendant(path.subspan(1));
  }

  /// A tensor subclass becomes a child. Its tensors are buffers, since no optimizer could step them one by one.
  void add(const std::string& name, const Value& tensor, Role role) {
    if (!io::is_subclass(tensor))
      return void(tensors.emplace_back(ir::Field{name, {Type::Kind::Tensor}, role}, tensor.tensor()));
    Draft& holder = descendant(std::span(&name, 1));
    holder.class_name = tensor[io::kClassKey].string();
    for (const auto& [key, inner] : tensor.dict().entries()) {
      if (inner.is_tensor() || io::is_subclass(inner)) holder.add(key.string(), inner, Role::Buffer);
    }
  }

  std::shared_ptr<ir::Instance> instantiate(std::vector<const ir::Function*> methods = {}) const {
    const auto cls = std::make_shared<ir::Class>();
    cls->name = class_name;
    cls->is_module = cls->is_flattened = true;
    cls->methods = std::move(methods);
    std::vector<Value> slots;
    for (const auto& [field, tensor] : tensors) {
      cls->add_field(field);
      slots.push_back(tensor);
    }
    if (!non_persistent.empty()) {
      cls->add_field({std::string(nn::kNonPersistentBuffers), {Type::Kind::List, {Type{Type::Kind::String}}}});
      slots.emplace_back(List(non_persistent));
    }
    for (const std::string& name : child_order) {
      const Draft& child = *children.at(name);
      cls->add_field({name, {Type::Kind::Class, {}, std::make_shared<const TupleNames>(TupleNames{child.class_name})}});
      slots.emplace_back(std::shared_ptr<Object>(child.instantiate()));
    }
    auto instance = std::make_shared<ir::Instance>(cls);
    for (size_t slot = 0; slot < slots.size(); ++slot) instance->set(slot, std::move(slots[slot]));
    return instance;
  }
};

}  // namespace

std::optional<LiftedTensor> lifted_tensor(const Value& input_spec) {
  const auto [tag, spec] = untag(input_spec);
  if (tag == "parameter") return LiftedTensor{spec["parameter_name"].string(), Role::Parameter};
  if (tag == "buffer") return LiftedTensor{spec["buffer_name"].string(), Role::Buffer, spec["persistent"].to_bool()};
  if (tag == "tensor_constant") return LiftedTensor{spec["tensor_constant_name"].string(), Role::Attribute};
  check<UnsupportedError>(tag == "user_input" || tag == "constant_input" || tag == "token",
                          "programs with an input of the kind '{}' are unsupported", tag);
  return std::nullopt;
}

std::vector<std::string> split_path(std::string_view path) {
  std::vector<std::string> names;
  for (size_t start = 0; start < path.size();) {
    check_limit(&Limits::nesting, names.size() + 1, "its modules are nested too deeply");
    start += names.emplace_back(path.substr(start, path.find('.', start) - start)).size() + 1;
  }
  return names;
}

std::string root_class_name(const Value& graph_module) {
  for (const Value& node : graph_module["graph"]["nodes"].items()) {
    const std::vector<ModuleCall> calls = module_stack(node);
    // Nodes that export adds on its own name a placeholder, "_empty_nn_module_stack_from_metadata_hook".
    if (!calls.empty() && calls[0].path.empty()) return std::string(calls[0].class_name);
  }
  return std::string(kUnknownClass);
}

std::shared_ptr<ir::Instance> build_module_tree(const Value& graph_module, const Dict& tensors,
                                                const ir::Function& forward) {
  Draft root;
  std::map<std::string_view, Draft*> by_path;
  for (const Value& entry : graph_module["module_call_graph"].items()) {
    const std::string& path = entry["fqn"].string();
    // A module that is called again is listed again, as "fc@1".
    if (path.find('@') == path.npos) by_path[path] = &root.descendant(split_path(path));
  }
  for (const Value& node : graph_module["graph"]["nodes"].items()) {
    for (const ModuleCall& call : module_stack(node)) {
      if (const auto known = by_path.find(call.path); known != by_path.end())
        known->second->class_name = call.class_name;
    }
  }
  for (const Value& spec : graph_module["signature"]["input_specs"].items()) {
    const std::optional<LiftedTensor> lifted = lifted_tensor(spec);
    if (!lifted) continue;
    const Value* tensor = tensors.find(lifted->path);
    const std::vector<std::string> path = split_path(lifted->path);
    check<FileError>(tensor != nullptr && !path.empty(), "its tensor '{}' is missing", lifted->path);
    Draft& owner = root.descendant(std::span(path).first(path.size() - 1));
    owner.add(path.back(), *tensor, lifted->role);
    if (!lifted->is_persistent && tensor->is_tensor()) owner.non_persistent.emplace_back(path.back());
  }
  root.class_name = root_class_name(graph_module);
  return root.instantiate({&forward});
}

}  // namespace rush::archive::exported
