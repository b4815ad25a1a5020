#include "program/source/operator_names.h"

#include <fmt/format.h>

#include <utility>

namespace rush::scripting {
namespace {

constexpr std::pair<std::string_view, std::string_view> kSpecialNames[] = {
    {"int", "aten::Int"},
    {"float", "aten::Float"},
    {"bool", "aten::Bool"},
    {"str", "aten::str"},
    {"complex", "aten::Complex"},
    {"len", "aten::len"},
    {"sorted", "aten::sorted"},
    {"print", "prim::Print"},
    {"torch.autograd.backward", "aten::backward"},
    {"torch.autograd.grad", "aten::grad"},
    // Deferred work runs at once, as forked work does.
    {"ops.prim.awaitable_wait", "aten::wait"},
    {"ops.prim.awaitable_nowait", "aten::wait"},
};

/// The last version of the format in which each operator had its old meaning. PyTorch changed stft and istft without
/// a new version, but only by making the old forms errors, so every archive may keep them.
constexpr std::pair<std::string_view, int64_t> kOldMeanings[] = {
    {"div", 3}, {"div_", 3}, {"full", 4}, {"linspace", 7}, {"logspace", 8}, {"stft", 10}, {"istft", 10},
};

std::string_view namespace_of(std::string_view name, int64_t version) {
  for (const auto& [changed, last_version] : kOldMeanings) {
    if (changed == name && version <= last_version) return "legacy";
  }
  return "aten";
}

}  // namespace

std::optional<std::string> operator_called(std::string_view callee, int64_t version) {
  for (const auto& [spelling, name] : kSpecialNames) {
    if (spelling == callee) return std::string(name);
  }
  const size_t dot = callee.rfind('.');
  if (dot == callee.npos) return std::nullopt;
  const std::string_view owner = callee.substr(0, dot);
  const std::string_view name = callee.substr(dot + 1);
  if (owner == "torch" || owner == "ops.aten") return fmt::format("{}::{}", namespace_of(name, version), name);
  constexpr std::string_view kOps = "ops.";
  // Our own primitives trust their callers, so no file may name them.
  if (owner.starts_with(kOps) && owner != "ops.rush") return fmt::format("{}::{}", owner.substr(kOps.size()), name);
  return std::nullopt;
}

}  // namespace rush::scripting
