#include <ostream>

#include "core/format.h"
#include "program/module/access.h"
#include "program/module/persistence.h"
#include "rushlight/module/module.h"

namespace rush::nn {
namespace {

void print_module(std::string& out, const Module& module, size_t depth) {
  constexpr size_t kDeepest = 64;
  const std::string extra = module.extra_repr();
  const Named<Ref<>> children = module.named_children();
  out += module.type_name() + "(";
  if (children.empty() || depth == kDeepest) {
    out += (children.empty() ? extra : "...") + ")";
    return;
  }
  const std::string margin = "\n" + std::string(2 * depth, ' ');
  if (!extra.empty()) out += margin + "  " + extra;
  for (const auto& [name, child] : children) {
    out += fmt::format("{}  ({}): ", margin, name);
    print_module(out, *child, depth + 1);
  }
  out += margin + ")";
}

}  // namespace

std::string Module::extra_repr() const {
  std::vector<std::string> parts;
  for (const Member& member : members()) {
    const Value value = member.get();
    if (member.role == Member::Role::Attribute && !value.is_tensor() && member.name != kNonPersistentBuffers) {
      const bool is_sizes = std::holds_alternative<Dims*>(member.place);
      parts.push_back(member.name + "=" + repr(is_sizes ? Tuple(value.items()) : value));
    } else if (member.role == Member::Role::Parameter && member.name == "bias") {
      parts.push_back("bias=" + repr(value.is_tensor()));
    }
  }
  return join(parts);
}

std::string to_string(const Module& module) {
  const Use use(module);
  std::string text;
  print_module(text, module, 0);
  return text;
}

std::ostream& operator<<(std::ostream& out, const Module& module) { return out << to_string(module); }
std::ostream& operator<<(std::ostream& out, const Ref<>& module) { return module ? out << *module : out << "None"; }

}  // namespace rush::nn
