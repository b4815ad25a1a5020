#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "frontend/python/sources.h"
#include "program/source/ast.h"
#include "rushlight/script/host.h"

namespace rush::scripting {

/// Shows the compiler a file of functions that no Python has run.
class SourceHost final : public Host {
 public:
  SourceHost(std::string text, std::string file, const Dict& attributes);

  /// The instance that has the functions for methods.
  const Entity& module() const { return module_; }

  const Entity* member(const Entity& owner, std::string_view name) override;
  const Entity* global(const Entity& definition, std::string_view name) override;
  const Entity* annotation(const Entity& /*definition*/, std::string_view /*name*/) override { return nullptr; }
  const Entity* default_value(const Entity& /*definition*/, std::string_view /*name*/) override { return nullptr; }
  const Entity* class_named(std::string_view /*name*/) override { return nullptr; }
  Source source(const Entity& definition) override { return *static_cast<const Source*>(definition.handle); }
  Value call(const Entity& function, const Entity* self, std::span<const Value> arguments) override;

 private:
  struct File {
    std::string text;
    std::string name;
    std::map<std::string, const Entity*, std::less<>> globals;
  };

  void read(File& file);
  void define(File& file, const Stmt& def);
  const Entity* imported(const std::string& path);

  File own_;
  File functional_;  // What `torch.nn.functional` writes in Python.
  staged::Sources constants_{*this};
  std::deque<Source> sources_;
  std::map<std::string, const Entity*> imports_;
  Entity helpers_;  // A base of the class, with the methods that aren't exported.
  Entity class_;
  Entity module_;
};

}  // namespace rush::scripting
