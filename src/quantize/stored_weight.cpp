#include "quantize/stored_weight.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/check.h"
#include "core/format.h"
#include "core/nested.h"
#include "ops/dispatch/dispatch.h"
#include "program/module/cloner.h"
#include "program/module/properties.h"
#include "program/source/intrinsics.h"
#include "program/source/source_writer.h"
#include "rushlight/ops/functions.h"

namespace rush::quantization {
namespace {

std::string field_for(const std::string& weight, std::string_view part) { return fmt::format("{}_{}", weight, part); }

/// Puts the parts in the place of a field. The values are a parameter, so that streams share them.
void replace_field(ir::Instance& holder, const std::string& name, const Weight& weight, const StoredWeight& stored) {
  nn::Named<Value> added(stored.parts.begin(), stored.parts.end());
  added.emplace_back("shape", weight.tensor.sizes());
  const ir::Class& old = *holder.cls();
  const auto cls = std::make_shared<ir::Class>(old.without_fields());
  for (const ir::Field& field : old.fields()) {
    if (field.name != name) {
      cls->add_field(field);
      continue;
    }
    for (const auto& [part, value] : added) {
      using enum ir::Field::Role;
      const Type type = value.is_tensor() ? Type{Type::Kind::Tensor} : Type{Type::Kind::List, {{Type::Kind::Int}}};
      cls->add_field({field_for(name, part), type,
                      part == added[0].first ? Parameter
                      : value.is_tensor()    ? Buffer
                                             : Attribute});
    }
  }
  holder.set_class(cls);
  for (const auto& [part, value] : added) holder.set(holder.slot_of(field_for(name, part)), value);
}

Signature giving_a_tensor(std::string name) { return {.name = std::move(name), .result = {Type::Kind::Tensor}}; }

/// The method that makes a property of the field that the parts have replaced.
const ir::Function& add_getter(const std::string& field, const StoredWeight& stored,
                               std::deque<ir::Function>& functions) {
  return functions.emplace_back(field, "", giving_a_tensor(nn::getter_of(field)), [field, &stored] {
    scripting::Builder builder;
    const ir::Register self = builder.parameter();
    scripting::Registers parts;
    for (const auto& [part, tensor] : stored.parts) parts.push_back(builder.attribute(self, field_for(field, part)));
    const ir::Register weight = stored.expand(builder, parts);
    return std::move(builder).finish(weight);
  });
}

/// The function that takes the place of a constant.
const ir::Function& add_expander(const StoredWeight& stored, std::deque<ir::Function>& functions) {
  const std::string name = fmt::format("weight_{}", functions.size());
  return functions.emplace_back(name, "", giving_a_tensor(name), [&stored] {
    scripting::Builder builder;
    scripting::Registers parts;
    for (const auto& [part, tensor] : stored.parts) parts.push_back(builder.constant(tensor));
    const ir::Register weight = stored.expand(builder, parts);
    return std::move(builder).finish(weight);
  });
}

ir::Function::Source::Replacement replacement_for(const Weight::Read& read, const StoredWeight& stored,
                                                  std::deque<ir::Function>& functions) {
  const ir::Function* expander = read.owner.empty() ? &add_expander(stored, functions) : nullptr;
  return {read.span, [&read, expander](scripting::SourceWriter& writer) {
            return expander != nullptr ? writer.function_name(*expander) + "()"
                                       : fmt::format("{}.{}()", read.owner, nn::getter_of(read.field));
          }};
}

bool names_a_class(const Type& type) { return type.names || std::ranges::any_of(type.arguments, names_a_class); }

/// Equal for modules whose classes differ only in their own qualified names, and in those of their children's.
std::string definition_of(const ir::Instance& module) {
  const ir::Class& cls = *module.cls();
  bool is_plain = cls.pre_hooks.empty() && cls.hooks.empty();  // Whether this text says all there is to it.
  std::string text = fmt::format("{} {}\n", unqualified(cls.name), fmt::ptr(cls.library));
  for (size_t slot = 0; slot < cls.fields().size(); ++slot) {
    const ir::Field& field = cls.fields()[slot];
    const bool is_child = field.type.kind == Type::Kind::Class && nn::as_module(module.slots()[slot]) != nullptr;
    text += fmt::format("{} {} {}\n", field.name, static_cast<int>(field.role), is_child ? "" : to_string(field.type));
    is_plain = is_plain && (is_child || !names_a_class(field.type));
  }
  for (const auto& [name, value] : cls.constants) {
    text += fmt::format("{} = {}\n", name, repr(value));
    for_each_tensor(value, [&](const Tensor&) { is_plain = false; });
  }
  for (const ir::Function* method : cls.methods) {
    const ir::Function::Source& source = method->source;
    std::string code(source.def != nullptr ? source.library->text_of(*source.owner, *source.def) : "");
    if (const size_t at = code.find(cls.name); at != code.npos) code.erase(at, cls.name.size());
    text += code;
  }
  return is_plain ? text : text + cls.name;
}

}  // namespace

Tensor StoredWeight::expand() const {
  if (intrinsic.empty()) {
    const Tensor values = to(parts[0].second, DType::Float32);
    return parts.size() > 1 ? values * parts[1].second : values;
  }
  std::vector<Value> arguments;
  for (const auto& [name, tensor] : parts) arguments.emplace_back(tensor);
  arguments.insert(arguments.end(), numbers.begin(), numbers.end());
  const Tensor matrix = ops::call_builtin("rush::" + intrinsic, Arguments(arguments)).tensor();
  return is_transposed ? transpose(matrix, 0, 1) : sizes.empty() ? matrix : view(matrix, sizes);
}

ir::Register StoredWeight::expand(scripting::Builder& builder, scripting::Registers given) const {
  if (intrinsic.empty()) {
    const ir::Register values = builder.op("aten::to", {given[0], builder.constant(static_cast<int>(DType::Float32))});
    return given.size() > 1 ? builder.op("aten::mul", {values, given[1]}) : values;
  }
  for (const int64_t number : numbers) given.push_back(builder.constant(number));
  const ir::Register matrix = builder.add(
      {.kind = ir::Node::Kind::Call, .inputs = std::move(given), .function = &scripting::intrinsic(intrinsic)});
  if (!sizes.empty()) return builder.op("aten::view", {matrix, builder.constant(sizes)});
  return is_transposed ? builder.op("aten::t", {matrix}) : matrix;
}

Rewritten with_stored_weights(const ir::Instance& root,
                              const std::vector<std::pair<const Weight*, const StoredWeight*>>& weights) {
  Rewritten result{
      ir::Instance::of(nn::Cloner(nn::Cloner::Parameters::Shared).clone(nn::as_value(root.self()))).handle()};
  const auto module_at = [&](const std::string& path) -> ir::Instance& {
    return path.empty() ? *result.root : *result.root->get_submodule(path).as<ir::Instance>();
  };
  std::map<std::pair<std::string, const ir::Function*>, ir::Function*> copies;
  std::map<std::string, std::set<std::string>> changes;  // For each module.
  for (const auto& [weight, stored] : weights) {
    const std::string form =
        fmt::format("{} {} {} {}", stored->format, stored->numbers, stored->sizes, stored->is_transposed);
    for (const auto& [module, field] : weight->holders) {
      changes[module].insert(fmt::format("{} as {}", field, form));
      replace_field(module_at(module), field, *weight, *stored);
      module_at(module).set_method(add_getter(field, *stored, result.functions));
    }
    for (const Weight::Read& read : weight->reads) {
      const ir::Function* method = read.method;
      ir::Function*& copy = copies[{read.module, method}];
      if (copy == nullptr) {
        copy = &result.functions.emplace_back(method->qualified_name(), method->file(), method->signature(),
                                              [method] { return method->graph(); });
        copy->source = method->source;
        module_at(read.module).edit_class([&](ir::Class& cls) {
          for (auto* functions : {&cls.methods, &cls.pre_hooks, &cls.hooks})
            std::ranges::replace(*functions, method, copy);
        });
      }
      changes[read.module].insert(fmt::format("{} {} {} as {}", read.owner, read.field, read.span, form));
      copy->source.replacements.push_back(replacement_for(read, *stored, result.functions));
    }
  }
  // A trace gives each module a class of its own. Sharing the equal ones saves a deep model most of its code.
  std::map<std::pair<std::string, std::set<std::string>>, std::shared_ptr<const ir::Class>> classes;
  for (const auto& [path, ref] : result.root->named_modules()) {
    ir::Instance& module = *ref.as<ir::Instance>();
    module.set_class(classes.try_emplace({definition_of(module), changes[path]}, module.cls()).first->second);
  }
  return result;
}

}  // namespace rush::quantization
