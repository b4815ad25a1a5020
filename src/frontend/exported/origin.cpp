#include "frontend/exported/origin.h"

#include <algorithm>
#include <charconv>
#include <map>

#include "frontend/exported/schema.h"

namespace rush::archive::exported {
namespace {

std::string_view metadata(const Value& node, std::string_view key) {
  const Value* text = optional_field(node["metadata"], key);
  return text == nullptr ? std::string_view() : text->string();
}

/// Takes the text before the next `separator` off `rest`, and the separator too.
std::string_view take_until(std::string_view& rest, std::string_view separator) {
  const std::string_view part = rest.substr(0, rest.find(separator));
  rest.remove_prefix(std::min(rest.size(), part.size() + separator.size()));
  return part;
}

}  // namespace

std::vector<ModuleCall> module_stack(const Value& node) {
  std::vector<ModuleCall> calls;
  // Each call is "key,path,class". A slice of a container has commas in its path, and is no submodule.
  for (std::string_view rest = metadata(node, "nn_module_stack"); !rest.empty();) {
    std::string_view call = take_until(rest, ";");
    if (std::count(call.begin(), call.end(), ',') != 2) continue;
    const std::string_view key = take_until(call, ",");
    const std::string_view path = take_until(call, ",");
    calls.push_back({key, path, call});
  }
  return calls;
}

SourceLine source_line(const Value& node) {
  std::string_view rest = metadata(node, "stack_trace");
  take_until(rest, "File \"");
  const std::string_view path = take_until(rest, "\", line ");
  SourceLine source = {.file = path.substr(path.find_last_of("/\\") + 1)};
  std::from_chars(rest.data(), rest.data() + rest.size(), source.line);
  return source;
}

std::string source_file(const Value& graph) {
  std::map<std::string_view, int64_t> counts = {{"model.json", 0}};
  for (const Value& node : graph["nodes"].items()) {
    if (const SourceLine source = source_line(node); source.file.ends_with(".py")) ++counts[source.file];
  }
  return std::string(std::ranges::max_element(counts, {}, [](const auto& count) { return count.second; })->first);
}

}  // namespace rush::archive::exported
