#include "frontend/exported/forward.h"

#include <map>

#include "base/check.h"
#include "core/format.h"
#include "formats/pickle_globals.h"
#include "frontend/exported/input_checks.h"
#include "frontend/exported/module_tree.h"
#include "frontend/exported/nodes.h"
#include "frontend/exported/origin.h"
#include "frontend/exported/schema.h"
#include "frontend/exported/structure.h"

namespace rush::archive::exported {
namespace {

using ir::Register;
using scripting::Registers;

/// Hands out items in turn, for a Structure that should have as many leaves.
template <typename T>
class Supply {
 public:
  explicit Supply(std::vector<T> items) : items_(std::move(items)) {}

  const T& next() {
    check<FileError>(taken_ < items_.size(), "the program's structure has more than its {} leaves", items_.size());
    return items_[taken_++];
  }

 private:
  std::vector<T> items_;
  size_t taken_ = 0;
};

Type leaf_type(const Value& argument) {
  using Kind = Type::Kind;
  const std::string& tag = untag(argument).tag;
  if (tag == "as_tensor") return {Kind::Tensor};
  if (tag == "as_int" || tag == "as_sym_int") return {Kind::Int};
  if (tag == "as_float" || tag == "as_sym_float") return {Kind::Float};
  if (tag == "as_bool" || tag == "as_sym_bool") return {Kind::Bool};
  if (tag == "as_string") return {Kind::String};
  return {tag == "as_none" ? Kind::None : Kind::Any};
}

/// A token is an input or an output that only keeps effects in order.
bool is_token(const Value& spec) { return untag(spec).tag == "token"; }

class Forward {
 public:
  Forward(Value program, const Dict& tensors)
      : program_(std::move(program)),
        module_(program_["graph_module"]),
        graph_(module_["graph"]),
        file_(source_file(graph_)),
        result_(Structure::of_root(module_, "out_spec")) {
    read_parameters();
    read_result();
    for (const auto& [path, tensor] : tensors.entries()) {
      if (io::is_subclass(tensor)) subclasses_.emplace(path.string(), Subclass{path.string(), tensor.dict()});
    }
  }

  const Signature& signature() const { return signature_; }
  const std::string& file() const { return file_; }

  ir::Graph lower() const {
    scripting::Builder builder;
    const Register self = builder.parameter();
    std::vector<Leaf> leaves;
    for (size_t i = 0; i < parameters_.size(); ++i) {
      const std::string& name = signature_.parameters[i].name;
      parameters_[i].flatten(builder, {name, {name}, builder.parameter()}, leaves);
    }
    check_inputs(builder, program_, leaves, arguments_);

    // Mutations name what they overwrite: an attribute by its path, and an argument by its name in the graph.
    std::map<std::string, Register> attributes = {{"", self}};
    std::map<std::string, Register> arguments;
    Registers inputs;
    Subclasses subclasses;
    size_t leaf = 0;
    for (const Value& spec : module_["signature"]["input_specs"].items()) {
      if (const std::optional<LiftedTensor> lifted = lifted_tensor(spec)) {
        inputs.push_back(attribute_at(builder, attributes, lifted->path));
        if (subclasses_.contains(lifted->path)) subclasses.emplace(inputs.back(), subclasses_.at(lifted->path));
      } else if (is_token(spec)) {
        inputs.push_back(builder.constant(Value()));
      } else {
        inputs.push_back(leaves[leaf].value);
        if (const std::string* name = value_name(arguments_[leaf++])) arguments[*name] = inputs.back();
      }
    }

    Supply outputs(lower_graph(builder, graph_, inputs, file_, std::move(subclasses)));
    builder.module.clear();
    Registers returned;
    for (const Value& output_spec : module_["signature"]["output_specs"].items()) {
      const auto [tag, spec] = untag(output_spec);
      const Register output = outputs.next();
      if (tag == "user_output") returned.push_back(output);
      if (!tag.ends_with("_mutation")) continue;
      const bool is_argument = tag == "user_input_mutation";
      const std::string& name = spec[is_argument                ? "user_input_name"
                                     : tag == "buffer_mutation" ? "buffer_name"
                                                                : "parameter_name"]
                                    .string();
      const std::map<std::string, Register>& targets = is_argument ? arguments : attributes;
      check<FileError>(targets.contains(name), "the program writes to '{}', which it doesn't have", name);
      builder.op("aten::copy_", {targets.at(name), output});
    }
    Supply result_leaves(std::move(returned));
    const Register result = result_.assemble(builder, [&] { return result_leaves.next(); });
    return std::move(builder).finish(result);
  }

 private:
  static Register attribute_at(scripting::Builder& builder, std::map<std::string, Register>& known,
                               const std::string& path) {
    if (const auto found = known.find(path); found != known.end()) return found->second;
    const Register owner = attribute_at(builder, known, std::string(qualifier(path)));
    return known[path] = builder.attribute(owner, std::string(unqualified(path)));
  }

  void read_parameters() {
    const std::vector<Value>& specs = module_["signature"]["input_specs"].items();
    for (size_t i = 0; i < specs.size(); ++i) {
      if (!lifted_tensor(specs[i]) && !is_token(specs[i])) arguments_.push_back(graph_["inputs"][i]);
    }

    const Structure call = Structure::of_root(module_, "in_spec");
    check<FileError>(call.children.size() == 2 && call.children[1].kind == Structure::Kind::Dict,
                     "the program's inputs aren't a pair of positional and named arguments");
    const Value* names = optional_field(module_["module_call_graph"][0]["signature"], "forward_arg_names");
    Supply arguments(arguments_);
    const auto add = [&](std::string name, Structure structure, bool keyword_only) {
      const Type type = structure.set_types([&] { return leaf_type(arguments.next()); });
      signature_.parameters.push_back({.name = std::move(name), .type = type, .keyword_only = keyword_only});
      parameters_.push_back(std::move(structure));
    };
    const Structure& positional = call.children[0];
    for (size_t i = 0; i < positional.children.size(); ++i) {
      add(names != nullptr ? (*names)[i].string() : fmt::format("args_{}", i), positional.children[i], false);
    }
    const Structure& named = call.children[1];
    for (size_t i = 0; i < named.children.size(); ++i) add(named.keys[i].string(), named.children[i], true);
  }

  void read_result() {
    std::vector<Type> types;
    for (const Value& output_spec : module_["signature"]["output_specs"].items()) {
      const auto [tag, spec] = untag(output_spec);
      check<UnsupportedError>(tag == "user_output" || is_token(output_spec) || tag.ends_with("_mutation"),
                              "programs with an output of the kind '{}' are unsupported", tag);
      if (tag == "user_output") types.push_back(leaf_type(spec["arg"]));
    }
    Supply leaves(std::move(types));
    signature_.result = result_.set_types([&] { return leaves.next(); });
  }

  Value program_;
  Value module_;
  Value graph_;
  std::string file_;
  Signature signature_ = {.name = "forward"};
  std::vector<Structure> parameters_;
  std::vector<Value> arguments_;  // The graph's inputs that are leaves of the parameters.
  Structure result_;
  std::map<std::string, Subclass> subclasses_;  // By path.
};

}  // namespace

std::shared_ptr<const ir::Function> make_forward(const Value& program, const Dict& tensors) {
  const auto forward = std::make_shared<const Forward>(program, tensors);
  const std::string name = fmt::format("{}.forward", unqualified(root_class_name(program["graph_module"])));
  return std::make_shared<const ir::Function>(name, forward->file(), forward->signature(),
                                              [forward] { return forward->lower(); });
}

}  // namespace rush::archive::exported
