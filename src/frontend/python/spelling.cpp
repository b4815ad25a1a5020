#include "frontend/python/spelling.h"

#include <algorithm>
#include <cmath>

#include "base/ascii.h"
#include "core/format.h"

namespace rush::scripting::staged {
namespace {

bool is_among(std::string_view words, std::string_view word) {
  return words.find(fmt::format(" {} ", word)) != words.npos;
}

}  // namespace

std::string identifier(std::string_view name) {
  if (is_identifier(name)) return std::string(name);
  std::string word = "u_";
  for (const char c : name)
    word += is_word_character(c) ? std::string(1, c) : fmt::format("{:x}", static_cast<uint8_t>(c));
  return word;
}

std::string parameter_name(std::string_view name) {
  constexpr std::string_view kTaken =
      " annotate bool complex CONSTANTS float getattr inf infj int isinstance nan nanj ops print range self str torch "
      "unchecked_cast uninitialized __torch__ ";
  const bool is_temporary = name.size() > 1 && name[0] == '_' && std::ranges::all_of(name.substr(1), is_digit);
  return is_temporary || is_among(kTaken, name) ? fmt::format("{}__", name) : identifier(name);
}

std::string spell(const Type& type) {
  if (type.names) return type.names->type;
  if (type.kind == Type::Kind::None) return "NoneType";
  std::string head = to_string(Type{type.kind});
  if (type.kind < Type::Kind::Optional) return head;
  return fmt::format(
      "{}{}]", head.substr(0, head.size() - 1),
      type.arguments.empty() ? "()" : join(type.arguments, [](const Type& part) { return spell(part); }));
}

std::string spell_scalar(const Value& value) {
  if (!value.is_complex()) return scalar_literal(value).value();
  const std::complex<double> z = value.to_complex();
  return fmt::format("({}{}{}j)", spell_scalar(z.real()), z.imag() < 0 ? '-' : '+', spell_scalar(std::abs(z.imag())));
}

std::string spell_container(const Type& type, std::string_view items) {
  const std::string display = type.kind == Type::Kind::List ? fmt::format("[{}]", items) : fmt::format("{{{}}}", items);
  const Type::Kind item = type.arguments.back().kind;
  const bool evident =
      !items.empty() && item >= Type::Kind::Bool && item <= Type::Kind::Tensor && item != Type::Kind::Number;
  return evident ? display : fmt::format("annotate({}, {})", spell(type), display);
}

std::string spell_operator(std::string_view name) {
  const size_t colons = name.find("::");
  const std::string_view space = name.substr(0, colons);
  return fmt::format("{}{}.{}", space == "aten" ? "" : "ops.", space == "aten" ? "torch" : space,
                     name.substr(colons + 2));
}

}  // namespace rush::scripting::staged
