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
#include "program/source/intrinsics.h"
#include "program/source/source_writer.h"
#include "program/source/spelling.h"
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

ir::Function::Source::Replacement replacement_for(const Weight::Read& read, const StoredWeight& stored) {
  return {read.span, [&read, &stored](scripting::SourceWriter& writer) {
            std::vector<std::string> parts;
            parts.reserve(stored.parts.size());
            for (const auto& [part, tensor] : stored.parts) {
              parts.push_back(read.owner.empty() ? writer.literal(tensor, nullptr)
                                                 : scripting::spell_attribute(read.owner, field_for(read.field, part)));
            }
            return stored.spell(parts, writer);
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

std::string StoredWeight::spell(const std::vector<std::string>& spelled, scripting::SourceWriter& writer) const {
  if (intrinsic.empty()) {
    const std::string values = fmt::format("torch.to({}, {})", spelled[0], static_cast<int>(DType::Float32));
    return spelled.size() > 1 ? fmt::format("torch.mul({}, {})", values, spelled[1]) : values;
  }
  const std::string matrix = fmt::format("{}({}, {})", writer.function_name(scripting::intrinsic(intrinsic)),
                                         join(spelled), fmt::join(numbers, ", "));
  if (!sizes.empty()) return fmt::format("torch.view({}, {})", matrix, sizes);
  return is_transposed ? fmt::format("torch.t({})", matrix) : matrix;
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
    for (const auto& [module, field] : weight->holders) changes[module].insert(fmt::format("{} as {}", field, form));
    for (const auto& [module, field] : weight->holders) replace_field(module_at(module), field, *weight, *stored);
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
      copy->source.replacements.push_back(replacement_for(read, *stored));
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
