// The half of SourceWriter that makes the text of classes, and carries over that of loaded functions.

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "core/format.h"
#include "core/value_types.h"
#include "program/source/constants.h"
#include "program/source/lexer.h"
#include "program/source/operator_names.h"
#include "program/source/print_function.h"
#include "program/source/source_writer.h"
#include "program/source/spelling.h"

namespace rush::scripting {
namespace {

/// A definition whose statements start `margin` spaces in, and two more for each block. The source may have had tabs,
/// or comments at the margin. The further lines of a statement stay as they are, since they may be in a string.
std::string indented(std::string_view text, size_t margin) {
  Comments comments;
  std::string result;
  const char* start = nullptr;
  const char* end = nullptr;
  for (const Token& token : tokenize({.text = text, .is_within_limits = true}, comments)) {
    if (token.is(Token::Kind::Indent)) margin += 2;
    if (token.is(Token::Kind::Dedent)) margin -= 2;
    if (token.is(Token::Kind::Newline) && start != nullptr)
      result.append(margin, ' ').append(std::exchange(start, nullptr), end).append("\n");
    if (token.text.empty()) continue;
    if (start == nullptr) start = token.text.data();
    end = token.text.data() + token.text.size();
  }
  return result;
}

std::string quoted_names(const auto& items, const auto& name_of) {
  return "[" + join(items, [&](const auto& item) { return string_literal(name_of(item)); }) + "]";
}

/// Whether the call whose opening bracket is the first token passes an argument of that name.
bool passes_keyword(std::span<const Token> tokens, std::string_view keyword) {
  for (size_t i = 1, depth = 1; depth > 0 && i + 1 < tokens.size(); ++i) {
    if (depth == 1 && tokens[i].text == keyword && tokens[i + 1].text == "=") return true;
    if (tokens[i].text == "(") ++depth;
    if (tokens[i].text == ")") --depth;
  }
  return false;
}

/// PyTorch indexes containers of modules itself. The method that loading adds for that has no place in an archive.
bool is_added_by_loading(const ir::Function& method) {
  return method.source.def == nullptr && method.signature().name == "__getitem__";
}

}  // namespace

std::string SourceWriter::copy(const ir::Function::Source& source, const std::string& own_name, size_t margin) {
  Library& library = *source.library;
  const Definition& owner = *source.owner;
  const std::string_view text = library.text_of(owner, *source.def);
  Comments comments;
  const std::vector<Token> tokens = tokenize({.text = text, .file = owner.file}, comments);
  std::string result;
  const char* copied = text.data();
  const auto replace = [&](size_t first, size_t last, const std::string& with) {
    result.append(copied, tokens[first].text.data()).append(with);
    copied = tokens[last].text.data() + tokens[last].text.size();
  };

  std::map<const char*, const ir::Function::Source::Replacement*> replacements;
  for (const auto& replacement : source.replacements) replacements.emplace(replacement.span.data(), &replacement);

  for (size_t first = 0, last = 0; first < tokens.size(); first = ++last) {
    if (auto found = replacements.extract(tokens[first].text.data())) {
      const std::string_view span = found.mapped()->span;
      while (tokens[last].text.end() < span.end()) ++last;
      replace(first, last, found.mapped()->spell(*this));
      continue;
    }
    if (tokens[first].kind != Token::Kind::Name || (first > 0 && tokens[first - 1].text == ".")) continue;
    std::string name(tokens[first].text);
    const bool is_global = name == "__torch__";
    const Definition* definition = nullptr;
    while (tokens[last + 1].text == "." && tokens[last + 2].kind == Token::Kind::Name) {
      const std::string longer = fmt::format("{}.{}", name, tokens[last + 2].text);
      // A hook is a function whose name goes on from that of its class.
      const Definition* inner = is_global ? library.find(longer) : nullptr;
      if (definition != nullptr && inner == nullptr) break;
      last += 2;
      name = longer;
      definition = inner;
    }
    if (definition != nullptr) {
      replace(first, last, definition == &owner ? own_name : definition_name(*definition));
    } else if (tokens[first].text == "CONSTANTS" && last == first + 2) {
      const Expr table = {.kind = Expr::Kind::Name, .text = tokens[first].text};
      const Value constant =
          evaluate_constant(library, {.kind = Expr::Kind::Attribute, .text = tokens[last].text, .operands = {table}});
      replace(first, last, table_entry(constant));
    } else if (const auto meant = operator_called(name, library.version()); meant && tokens[last + 1].text == "(") {
      const std::span<const Token> call = std::span(tokens).subspan(last + 1);
      require_meaning(name, *meant);
      note_writes(*meant, passes_keyword(call, "out"));
      if (*meant == "aten::view" && passes_keyword(call, "dtype")) replace(first, last, view_as_dtype());
      if (const std::optional<std::string> function = in_place_of(*meant)) replace(first, last, *function);
    }
  }
  return indented(result.append(copied, text.data() + text.size()), margin);
}

std::string SourceWriter::class_text(const ir::Class& cls, const std::string& name,
                                     const std::vector<std::string>& field_types) {
  std::string body;
  const auto list_fields = [&](std::string_view list, ir::Field::Role role) {
    std::vector<ir::Field> fields = cls.fields();
    std::erase_if(fields, [&](const ir::Field& field) { return field.role != role; });
    body += fmt::format("  {} = {}\n", list, quoted_names(fields, [](const ir::Field& field) { return field.name; }));
  };
  const auto list_hooks = [&](std::string_view list, const std::vector<const ir::Function*>& hooks) {
    if (hooks.empty()) return;
    body += fmt::format("  {} = {}\n", list, quoted_names(hooks, [](auto* hook) { return hook->signature().name; }));
  };
  if (cls.is_module) {
    list_fields("__parameters__", ir::Field::Role::Parameter);
    list_fields("__buffers__", ir::Field::Role::Buffer);
    list_hooks("__forward_pre_hooks__", cls.pre_hooks);
    list_hooks("__forward_hooks__", cls.hooks);
  }

  if (!std::ranges::all_of(cls.fields(), is_identifier, &ir::Field::name)) body += "  __annotations__ = []\n";
  for (size_t i = 0; i < field_types.size(); ++i) {
    const std::string& field = cls.fields()[i].name;
    body += is_identifier(field) ? fmt::format("  {} : {}\n", field, field_types[i])
                                 : fmt::format("  __annotations__[{}] = {}\n", string_literal(field), field_types[i]);
  }
  if (lacks_training_flag(cls)) body += "  training : bool\n";
  for (const auto& [constant, value] : cls.constants) {
    body += fmt::format("  {} : Final[{}] = {}\n", constant, constant_type(value, cls.library),
                        literal(value, cls.library));
  }

  std::set<const ir::Function*> written;
  for (const auto* functions : {&cls.methods, &cls.pre_hooks, &cls.hooks}) {
    for (const ir::Function* method : *functions) {
      if (is_added_by_loading(*method) || !written.insert(method).second) continue;
      const bool has_text = method->source.def != nullptr;
      body += has_text ? copy(method->source, name, 2) : indented(print_function(*method, name, *this), 2);
    }
  }
  return fmt::format("class {}{}:\n{}", unqualified(name), cls.is_module ? "(Module)" : "",
                     body.empty() ? "  pass\n" : body);
}

std::string SourceWriter::constant_type(const Value& value, Library* library) {
  Type type = type_of(value);
  const Definition* defined = type.names && library != nullptr ? library->find(type.names->type) : nullptr;
  return defined != nullptr ? definition_name(*defined) : annotation(type, library);
}

bool lacks_training_flag(const ir::Class& cls) {
  return cls.is_module && !cls.find_field("training") && !cls.constants.contains("training");
}

}  // namespace rush::scripting
