#include "frontend/exported/structure.h"

#include <algorithm>

#include "base/check.h"
#include "core/format.h"
#include "core/value_types.h"
#include "formats/json.h"
#include "frontend/exported/input_checks.h"
#include "frontend/exported/schema.h"

namespace rush::archive::exported {
namespace {

constexpr std::string_view kWhat = "the structure of the inputs or outputs";

/// The keys of a dict or the fields of a class. Each class writes its own context, most as a list in a string.
std::optional<std::vector<Value>> keys_in(const Value& context, size_t count) {
  const bool is_json = context.is_string() && context.string().starts_with('[');
  Value keys = is_json ? io::parse_json(context.string(), kWhat) : context;
  if (keys.is_dict() && keys.dict().find("dict_context") != nullptr) keys = keys["dict_context"];  // A defaultdict.
  if (!keys.is_list()) return std::nullopt;
  if (!keys.items().empty() && keys[0].is_list()) keys = keys[0];  // A dataclass, whose None fields follow.
  const bool fit = keys.items().size() == count &&
                   std::ranges::all_of(keys.items(), [](const Value& key) { return key.identity() == nullptr; });
  return fit ? std::optional(keys.items()) : std::nullopt;
}

std::shared_ptr<const TupleNames> tuple_names(const Value& graph_module, const std::string& type, size_t count) {
  const Value* definitions = optional_field(graph_module, "treespec_namedtuple_fields");
  const Value* definition = definitions == nullptr ? nullptr : definitions->dict().find(type);
  if (definition == nullptr) return nullptr;
  TupleNames names = {type};
  for (const Value& field : (*definition)["field_names"].items()) names.fields.push_back(field.string());
  check<FileError>(names.fields.size() == count, "{} has {} fields but {} values", type, names.fields.size(), count);
  return std::make_shared<const TupleNames>(std::move(names));
}

Structure read_structure(const Value& graph_module, const Value& json) {
  Structure structure;
  if (json["type"].is_none()) return structure;
  for (const Value& child : json["children_spec"].items()) {
    structure.children.push_back(read_structure(graph_module, child));
  }
  const std::string& type = json["type"].string();
  const size_t count = structure.children.size();
  if (type == "collections.namedtuple") {
    structure.kind = Structure::Kind::Tuple;
    structure.names = tuple_names(graph_module, json["context"].string(), count);
  } else if (std::optional<std::vector<Value>> keys = keys_in(json["context"], count)) {
    structure.kind = Structure::Kind::Dict;
    structure.keys = std::move(*keys);
  } else {
    check<UnsupportedError>(!type.ends_with("dict") && !type.ends_with("Dict"),
                            "dicts whose keys aren't strings or numbers are unsupported");
    structure.kind =
        type.ends_with("list") || type == "collections.deque" ? Structure::Kind::List : Structure::Kind::Tuple;
  }
  return structure;
}

/// The type that all have, or Any.
Type common_type(const std::vector<Type>& types) {
  if (types.empty()) return {};
  const std::string first = to_string(types[0]);
  return std::ranges::all_of(types, [&](const Type& type) { return to_string(type) == first; }) ? types[0] : Type();
}

}  // namespace

Structure Structure::of_root(const Value& graph_module, std::string_view spec) {
  const Value versioned = io::parse_json(graph_module["module_call_graph"][0]["signature"][spec].string(), kWhat);
  check<UnsupportedError>(versioned[0].to_int() == 1, "{} has the unknown version {}", kWhat, versioned[0].to_int());
  return read_structure(graph_module, versioned[1]);
}

const Type& Structure::set_types(FunctionRef<Type()> next_leaf) {
  if (kind == Kind::Leaf) return type = next_leaf();
  std::vector<Type> parts;
  parts.reserve(children.size());
  for (Structure& child : children) parts.push_back(child.set_types(next_leaf));
  if (kind == Kind::Tuple) return type = {Type::Kind::Tuple, std::move(parts), names};
  if (kind == Kind::List) return type = {Type::Kind::List, {common_type(parts)}};
  const Type key = keys.empty() ? Type{Type::Kind::String} : type_of(List(keys)).arguments[0];
  return type = {Type::Kind::Dict, {key, common_type(parts)}};
}

ir::Register Structure::assemble(scripting::Builder& builder, FunctionRef<ir::Register()> next_leaf) const {
  using NodeKind = ir::Node::Kind;
  if (kind == Structure::Kind::Leaf) return next_leaf();
  ir::Node node = {.kind = kind == Structure::Kind::Tuple  ? NodeKind::MakeTuple
                           : kind == Structure::Kind::List ? NodeKind::MakeList
                                                           : NodeKind::MakeDict};
  node.type = type;
  for (size_t i = 0; i < children.size(); ++i) {
    if (kind == Structure::Kind::Dict) node.inputs.push_back(builder.constant(keys[i]));
    node.inputs.push_back(children[i].assemble(builder, next_leaf));
  }
  return builder.add(std::move(node));
}

void Structure::flatten(scripting::Builder& builder, const Leaf& whole, std::vector<Leaf>& leaves) const {
  if (kind == Structure::Kind::Leaf) return leaves.push_back(whole);
  // A missing key is the likelier mistake, and has the better message, so the items are fetched first.
  scripting::Registers items;
  for (const Value& key : keys) items.push_back(builder.op("aten::__getitem__", {whole.value, builder.constant(key)}));
  // A tuple's length is part of its type.
  if (kind != Kind::Tuple) {
    require_equal(builder, "the length of " + whole.path, builder.op("aten::len", {whole.value}),
                  builder.constant(children.size()));
  }
  if (kind != Structure::Kind::Dict) items = builder.unpack(whole.value, children.size());

  for (size_t i = 0; i < children.size(); ++i) {
    if (kind != Kind::Tuple && type.arguments.back().kind == Type::Kind::Any) {
      items[i] = builder.cast(items[i], children[i].type);
    }
    const Value step = names ? Value(names->fields[i]) : kind == Structure::Kind::Dict ? keys[i] : Value(i);
    Leaf part = {whole.path + (names ? "." + step.string() : "[" + repr(step) + "]"), whole.steps, items[i]};
    part.steps.push_back(step);
    children[i].flatten(builder, part, leaves);
  }
}

}  // namespace rush::archive::exported
