#include "rushlight/nn/containers.h"

#include "program/source/spelling.h"

namespace rush::nn {

std::string Sequential::code() const {
  std::string statements;
  for (const auto& [name, child] : named_children()) {
    statements += "  input = getattr(self, " + scripting::string_literal(name) + ").forward(input)\n";
  }
  return returning("input", statements);
}

}  // namespace rush::nn
