#include "program/source/source_writer.h"

#include <algorithm>

#include "base/budget.h"
#include "base/check.h"
#include "core/format.h"
#include "core/value_types.h"
#include "program/source/operator_names.h"
#include "program/source/plain_forms.h"
#include "program/source/print_function.h"
#include "program/source/spelling.h"
#include "program/source/types.h"

namespace rush::scripting {
namespace {

/// The package that a name should be saved in.
std::string package_for(std::string_view name) {
  std::string package = "__torch__";
  for (size_t dot = name.find('.'); dot != name.npos; dot = name.find('.')) {
    if (name.substr(0, dot) != "__torch__") package += "." + as_identifier(name.substr(0, dot));
    name.remove_prefix(dot + 1);
  }
  return package;
}

bool can_be_a_key(const Type& type) {
  return type.kind >= Type::Kind::Bool && type.kind <= Type::Kind::Tensor && type.kind != Type::Kind::Number;
}

}  // namespace

SourceWriter::SourceWriter() {
  constexpr int64_t kFirstWithTypeTags = 3;
  for (int64_t version = kFirstWithTypeTags; version <= Library::kLatestVersion; ++version) versions_.insert(version);
}

std::string SourceWriter::define(const Key& key, std::string_view wanted_name, Body body) {
  std::string& name = names_[key];
  if (!name.empty()) return name;
  const std::string package = package_for(wanted_name);
  const std::string last = as_identifier(unqualified(wanted_name));
  name = package + "." + last;
  for (size_t n = taken_.size(); !taken_.insert(name).second; ++n) {
    name = fmt::format("{}.___torch_mangle_{}.{}", package, n, last);
  }
  pending_.emplace_back(name, std::move(body));
  return name;
}

std::string SourceWriter::class_name(const ir::Class& cls, std::vector<std::string> field_types) {
  check<FileError>(++open_classes_ < limits().nesting, "the class {} contains itself", cls.name);
  if (cls.library != nullptr) libraries_.insert(cls.library);
  field_types.resize(cls.fields().size());
  for (size_t i = 0; i < field_types.size(); ++i) {
    if (field_types[i].empty()) field_types[i] = annotation(cls.fields()[i].type, cls.library);
  }
  --open_classes_;
  return define({&cls, field_types}, cls.name,
                [this, &cls, field_types](const std::string& name) { return class_text(cls, name, field_types); });
}

std::string SourceWriter::function_name(const ir::Function& function) {
  const ir::Function::Source& source = function.source;
  return define({&function, {}}, source.def != nullptr ? source.owner->name : function.signature().name,
                [this, &function, &source](const std::string& name) {
                  return source.def != nullptr ? copy(source, name) : print_function(function, "", *this);
                });
}

std::string SourceWriter::definition_name(const Definition& definition) {
  using enum Definition::Kind;
  Library& library = *definition.library;
  if (definition.kind == Function) return function_name(library.function_named(definition.name));
  if (definition.kind == NamedTuple) return named_tuple(defined_type(definition), &library);
  if (definition.kind == Module || definition.kind == Class) return class_name(*library.class_named(definition.name));
  return define({&definition, {}}, definition.name, [this, &library, &definition](const std::string& name) {
    return copy({&library, &definition, definition.source}, name);
  });
}

std::string SourceWriter::named_tuple(const Type& type, Library* library) {
  std::string fields;
  for (size_t i = 0; i < type.arguments.size(); ++i) {
    const std::string& field = type.names->fields[i];
    check<UnsupportedError>(!holds_any(type.arguments[i]),
                            "the field '{}' of the named tuple {} is of type {}, and TorchScript allows no Any in a "
                            "named tuple. Use a dict or a plain tuple, or give its values one type",
                            field, to_string(type), to_string(type.arguments[i]));
    check<UnsupportedError>(is_identifier(field), "TorchScript allows no field called '{}', which {} has", field,
                            to_string(type));
    fields += fmt::format("  {} : {}\n", field, annotation(type.arguments[i], library));
  }
  return define({nullptr, {type.names->type, fields}}, type.names->type, [fields](const std::string& name) {
    return fmt::format("class {}(NamedTuple):\n{}", unqualified(name), fields.empty() ? "  pass\n" : fields);
  });
}

std::string SourceWriter::annotation(const Type& type, Library* library) {
  using enum Type::Kind;
  if (type.kind == None) return "NoneType";
  if (type.kind < Optional) return to_string(type);
  if (type.kind == Tuple && type.names) return named_tuple(type, library);
  if (type.names) {
    const std::string& name = type.names->type;
    if (!name.starts_with("__torch__.") || name.starts_with("__torch__.torch.classes.")) return name;
    if (library != nullptr) return definition_name(library->definition(name));
    for (Library* other : libraries_) {
      if (const Definition* found = other->find(name)) return definition_name(*found);
    }
    fail<UnsupportedError>("its code uses the type {}, whose definition isn't at hand", name);
  }
  check<UnsupportedError>(
      type.kind != Dict || can_be_a_key(type.arguments[0]),
      "it uses a {}, but TorchScript can't express a dict with mixed key types, nor with keys other "
      "than strings, numbers and tensors",
      to_string(type));
  const std::string generic = to_string(Type{type.kind});
  const std::string parts = join(type.arguments, [&](const Type& part) { return annotation(part, library); });
  return fmt::format("{}{}]", generic.substr(0, generic.size() - 1), parts.empty() ? "()" : parts);
}

std::string SourceWriter::table_entry(const Value& constant) {
  size_t number = constants_.size();
  if (constant.identity() != nullptr) number = constant_numbers_.try_emplace(constant.identity(), number).first->second;
  if (number == constants_.size()) constants_.push_back(constant);
  return fmt::format("CONSTANTS.c{}", number);
}

std::string SourceWriter::literal(const Value& value, Library* library) {
  if (std::optional<std::string> text = scalar_literal(value)) return std::move(*text);
  if (value.is_tensor() || value.is_complex() || value.is_object()) return table_entry(value);
  const auto spell = [&](const Value& item) { return literal(item, library); };
  if (value.is_tuple()) {
    const std::shared_ptr<const TupleNames>& names = value.tuple().names();
    const Definition* defined = names && library != nullptr ? library->find(names->type) : nullptr;
    if (defined != nullptr && defined->kind == Definition::Kind::Enum) {
      return fmt::format("{}.{}", definition_name(*defined), value[0].string());
    }
    return fmt::format("{}({}{})", names ? annotation(type_of(value), library) : "", join(value.items(), spell),
                       value.items().size() == 1 ? "," : "");
  }
  const auto entry = [&](const Dict::Entry& e) { return fmt::format("{}: {}", spell(e.first), spell(e.second)); };
  const std::string items =
      value.is_list() ? "[" + join(value.items(), spell) + "]" : "{" + join(value.dict().entries(), entry) + "}";
  // An operator's empty list is one of sizes or dimensions.
  const Type type = items == "[]" ? Type{Type::Kind::List, {{Type::Kind::Int}}} : type_of(value);
  const bool is_evident = value.is_list() && items != "[]" && type.arguments[0].kind > Type::Kind::None &&
                          type.arguments[0].kind < Type::Kind::Optional;
  return is_evident ? items : fmt::format("annotate({}, {})", annotation(type, library), items);
}

void SourceWriter::require_meaning(std::string_view callee, std::string_view meant) {
  check<UnsupportedError>(
      meant != "python::call",
      "the model calls a function that is ignored, which only Python can run. Mark it as unused instead");
  std::erase_if(versions_, [&](int64_t version) { return operator_called(callee, version) != meant; });
  check<UnsupportedError>(!versions_.empty(),
                          "its parts were written for versions of TorchScript that disagree on what {} means. Load "
                          "the older part in PyTorch and save it again first",
                          callee);
}

std::string SourceWriter::view_as_dtype() {
  views_as_dtype_ = true;
  return "torch.view_copy";
}

std::optional<std::string> SourceWriter::in_place_of(std::string_view operator_name) {
  const std::optional<std::string_view> form = plain_form(operator_name);
  if (!form) return std::nullopt;
  const std::string wanted = fmt::format("plain.{}", without_namespace(operator_name));
  return define({form->data(), {}}, wanted, [this, form](const std::string& name) {
    std::string text = fmt::format("def {}{}", unqualified(name), *form);
    for (size_t at = text.find('$'); at != text.npos; at = text.find('$', at)) {
      const size_t length = text.find('(', at) - at;
      text.replace(at, length, in_place_of("plain::" + text.substr(at + 1, length - 1)).value());
    }
    return text;
  });
}

void SourceWriter::note_writes(std::string_view name, bool has_out) {
  const bool is_in_place =
      name.ends_with("__") ? name.starts_with("aten::__i") && !name.starts_with("aten::__is") : name.ends_with('_');
  writes_ = writes_ || is_in_place || has_out;
}

std::map<std::string, std::string> SourceWriter::finish() {
  std::map<std::string, std::string> files;
  while (!pending_.empty()) {
    const auto [name, body] = std::move(pending_.front());
    pending_.pop_front();
    files[file_defining(name)] += body(name);
  }
  check<UnsupportedError>(!views_as_dtype_ || !writes_,
                          "its code both views a tensor as another dtype and writes in place. TorchScript can express "
                          "such a view only as a copy, which would miss the writes");
  return files;
}

}  // namespace rush::scripting
