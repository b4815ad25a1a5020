#include "quantize/stored_weight.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/check.h"
#include "core/format.h"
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
  return is_transposed ? transpose(matrix, 0, 1) : matrix;
}

std::string StoredWeight::spell(const std::vector<std::string>& spelled, scripting::SourceWriter& writer) const {
  if (intrinsic.empty()) {
    const std::string values = fmt::format("torch.to({}, {})", spelled[0], static_cast<int>(DType::Float32));
    return spelled.size() > 1 ? fmt::format("torch.mul({}, {})", values, spelled[1]) : values;
  }
  const std::string matrix = fmt::format("{}({}, {})", writer.function_name(scripting::intrinsic(intrinsic)),
                                         join(spelled), fmt::join(numbers, ", "));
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
    const std::string form = fmt::format("{} {} {}", stored->format, stored->numbers, stored->is_transposed);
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
      const void* constant = read.owner.empty() ? weight : nullptr;
      changes[read.module].insert(fmt::format("{} {} as {}", fmt::ptr(read.span.data()), constant, form));
      copy->source.replacements.push_back(replacement_for(read, *stored));
    }
  }
  // Modules that shared a class, and have changed alike, share one again.
  std::map<std::pair<const ir::Class*, std::set<std::string>>, std::shared_ptr<const ir::Class>> classes;
  for (const auto& [path, changed] : changes) {
    const ir::Instance& original = path.empty() ? root : *root.get_submodule(path).as<ir::Instance>();
    ir::Instance& module = module_at(path);
    module.set_class(classes.try_emplace({original.cls().get(), changed}, module.cls()).first->second);
  }
  return result;
}

}  // namespace rush::quantization
