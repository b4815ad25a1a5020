#include "program/interpreter/trace.h"

#include <fmt/format.h>

#include "program/module/tree.h"

namespace rush::interpret {

std::string describe(const Site& site) {
  const std::string line = site.node != nullptr && site.node->line > 0 ? fmt::format(":{}", site.node->line) : "";
  return fmt::format("{} ({}{})", site.function->qualified_name(), site.function->file(), line);
}

std::string module_path(const nn::Module& root, const Site& site) {
  std::string path;
  for (const auto& [candidate, module] : root.named_modules()) {
    if (module.get() == site.module) path = candidate;
  }
  return site.node != nullptr ? nn::join_path(path, site.node->module) : path;
}

void explain(Error& error, const nn::Module& root, const Trace& trace) {
  constexpr size_t kMostCalls = 12;
  if (trace.empty()) return;
  const std::string path = module_path(root, trace.back());
  error.add_note(fmt::format("in {}{}", path.empty() ? "" : "module " + path + ", at ", describe(trace.back())));
  for (size_t depth = 1; depth < trace.size(); ++depth) {
    if (depth == kMostCalls) return error.add_note(fmt::format("and {} more calls", trace.size() - depth));
    error.add_note("called from " + describe(trace.rbegin()[depth]));
  }
}

}  // namespace rush::interpret
