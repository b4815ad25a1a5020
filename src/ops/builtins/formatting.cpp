#include "ops/builtins/semantics.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

/// TorchScript knows only the bare `{}`, and ignores spare arguments.
Value format_braces(Args args) {
  std::string_view rest = args[0].string();
  std::string text;
  for (size_t next = 1, brace = 0; (brace = rest.find("{}")) != std::string_view::npos; ++next) {
    if (next == args.size()) fail("{} has more places than the {} values given", repr(args[0]), args.size() - 1);
    text.append(rest.substr(0, brace)).append(script_text(args[next]));
    rest.remove_prefix(brace + 2);
  }
  return text.append(rest);
}

std::string convert(char specifier, const Value& value) {
  const auto rounded = [&] { return static_cast<float>(value.to_float()); };  // As PyTorch does.
  switch (specifier) {
    case 'd':
    case 'i':
      return script_text(call<Value>("aten::Int", value));
    case 'e':
      return fmt::format("{:e}", rounded());
    case 'E':
      return fmt::format("{:E}", rounded());
    case 'f':
    case 'F':
      return fmt::format("{:f}", rounded());
    case 'c':
      return value.is_string() ? value.string() : call<std::string>("aten::chr", value);
    case 's':
      return script_text(value);
    default:
      fail("TorchScript has no format specifier %{}", specifier);
  }
}

Value format_percents(Args args) {
  const std::string& pattern = args[0].string();
  const Args values = args.size() == 2 && args[1].is_tuple() ? Args(args[1].items()) : args.subspan(1);
  std::string text;
  size_t used = 0;
  for (size_t i = 0; i < pattern.size(); ++i) {
    const bool is_plain = pattern[i] != '%';
    if (!is_plain) ++i;
    if (is_plain || pattern[i] == '%') {
      text += pattern[i];
      continue;
    }
    if (i == pattern.size()) fail("{} ends in the middle of a specifier", repr(pattern));
    if (used == values.size()) fail("{} has more places than the {} values given", repr(pattern), values.size());
    text += convert(pattern[i], values[used++]);
  }
  if (used != values.size()) fail("{} takes {} values, but got {}", repr(pattern), used, values.size());
  return text;
}

}  // namespace

void define_formatting(Definitions& ops) {
  ops.reader("aten::str(t elem) -> str", script_text);
  ops.untyped(Operator::Kind::Reader, "aten::format(str self, ...) -> str", format_braces);
  ops.untyped(Operator::Kind::Reader, "aten::percentFormat(str self, ...) -> str", format_percents);
  ops.composite("aten::bin(int i) -> str", [](int64_t i) { return fmt::format("{:#b}", i); });
  ops.composite("aten::hex(int i) -> str", [](int64_t i) { return fmt::format("{:#x}", i); });
  ops.composite("aten::oct(int i) -> str", [](int64_t i) {
    std::string digits = fmt::format("{:o}", i);
    return digits.insert(i < 0 ? 1 : 0, "0o");
  });
  ops.composite("aten::chr(int i) -> str", [](int64_t i) {
    check<UnsupportedError>(i >= 0 && i < 128, "{} isn't the code of an ASCII character", i);
    return std::string(1, static_cast<char>(i));
  });
  ops.composite("aten::ord(str string) -> int", [](const std::string& text) {
    check(text.size() == 1, "the string must have one character, but has {}", text.size());
    return static_cast<uint8_t>(text[0]);
  });
}

}  // namespace rush::ops
