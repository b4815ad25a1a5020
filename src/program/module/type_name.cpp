#include "program/module/type_name.h"

#include <cxxabi.h>

#include <cstdlib>
#include <map>
#include <memory>
#include <typeindex>

#include "base/ascii.h"
#include "base/mutex.h"

namespace rush::nn {
namespace {

std::string demangle(const std::type_info& type) {
  const std::unique_ptr<char, decltype(&std::free)> text(abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr),
                                                         &std::free);
  std::string name;
  int depth = 0;  // Template arguments, a local class's function's parameters and "(anonymous namespace)" all go.
  for (const char c : std::string_view(text ? text.get() : type.name())) {
    depth += static_cast<int>(c == '<' || c == '(' || c == '{' || c == '[');
    if (depth == 0 && is_word_character(c)) name += c;
    if (depth == 0 && c == ':' && !name.empty() && name.back() != '.') name += '.';
    depth -= static_cast<int>(c == '>' || c == ')' || c == '}' || c == ']');
  }
  return name;
}

}  // namespace

const std::string& dotted_name(const std::type_info& type) {
  static constinit Mutex mutex;
  auto& names = made_once([] { return std::map<std::type_index, std::string>(); });
  const std::lock_guard lock(mutex);
  std::string& name = names[type];
  if (name.empty()) name = demangle(type);
  return name;
}

}  // namespace rush::nn
