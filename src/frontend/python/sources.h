#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "program/source/ast.h"
#include "rushlight/script/host.h"

namespace rush::scripting::staged {

/// The source of a function or a class, parsed.
struct Parsed {
  const Entity* entity;
  Host::Source source;
  Stmt stmt;
};

/// A member of a class, and the class among its bases that defines it.
struct Inherited {
  const Entity* entity = nullptr;
  const Entity* owner = nullptr;
};

/// What the compiler can learn of a Python program without typing it. It parses each definition once.
class Sources {
 public:
  explicit Sources(Host& host) : host_(host) {}

  Host& host() const { return host_; }
  /// Keeps an entity of the compiler's own making.
  const Entity* keep(Entity entity) { return &entities_.emplace_back(std::move(entity)); }

  /// Null if its source can't be had.
  const Parsed* find(const Entity& definition);
  const Parsed& function(const Entity& function);

  /// Looks through the bases of a class, or through those that follow `after`.
  Inherited inherited(const Entity& cls, std::string_view name, const Entity* after = nullptr) const;
  /// An attribute of a namespace, a class or an enum, or null.
  const Entity* member(const Entity& owner, std::string_view name);

  /// The value of an annotation or another expression that needs no run: it has only names, literals and arithmetic.
  /// What can't be evaluated is Opaque.
  const Entity* evaluate(const Expr& expr, const Entity& scope);
  /// The same for the text of a string annotation.
  const Entity* evaluate_text(std::string_view text, const Entity& scope);

 private:
  const Entity* evaluate_data(const Expr& expr, const Entity& scope);
  const Entity* evaluate_generic(const Expr& subscript, const Entity& scope);

  Host& host_;
  std::deque<Entity> entities_;
  std::map<const Entity*, std::optional<Parsed>> parsed_;
};

/// The Builtin that a name such as `List` or `Tensor` stands for where it was never imported, or null.
const Entity* well_known(std::string_view name);

/// The function that an entity wraps, however deeply.
const Entity& unwrapped(const Entity& function);

/// Whether a class has a base with this name, which is qualified.
bool derives_from(const Entity& cls, std::string_view base);

/// The name of a Python operator's counterpart for numbers, such as "aten::add" for "+".
std::string_view number_operator(std::string_view symbol);

}  // namespace rush::scripting::staged
