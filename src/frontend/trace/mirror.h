#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "frontend/trace/modes.h"
#include "program/ir/instance.h"

namespace rush::tracing {

/// The module tree of a trace. Each hand-written module has a *mirror* in it, which holds the same tensors and will get
/// the recorded methods. A module that has code of its own is in it as itself.
class Mirror {
 public:
  /// `module` is empty for a function, whose root gains a child for each module that it calls.
  explicit Mirror(const nn::Ref<>& module);

  /// The first call hands the tree over. From then on its owner keeps it alive.
  std::shared_ptr<ir::Instance> root();

  /// Whether calls of the module are recorded operator by operator.
  bool traces_through(const nn::Module& module) const;
  /// Adds the module unless it is in the tree already, and returns its first path.
  const std::string& adopt(const nn::Ref<>& module);
  /// Makes a tensor an attribute of the root, unless it is in the tree already.
  void adopt(const Tensor& state);

  /// Those of a tensor or a module of the original tree. Empty for any other.
  const std::vector<std::string>& paths_of(const void* identity) const;
  /// The mirror that was made for a path, if that is still alive.
  std::shared_ptr<ir::Instance> at(const std::string& path) const { return mirrors_.at(path).lock(); }
  /// The modules that mirrors stand for.
  const std::vector<nn::Ref<>>& originals() const { return originals_; }
  /// Whether the root stands for a module, and not for a function.
  bool is_of_module() const { return static_cast<bool>(original_); }
  /// Whether the traced module calls this one without holding it, so that it has no part in its modes or its state
  /// dict.
  bool is_outsider(const nn::Module& module) const;
  /// Whether the mirror for a path has left its place in the tree.
  bool is_replaced(const std::string& path) const;

  /// The present mode of the module at a path, unless that is gone.
  std::optional<bool> mode_at(const std::string& path) const;
  /// Those of all the mirrors.
  Flags flags() const;
  void clear_methods() const;

 private:
  Value reflect(const nn::Ref<>& module, const std::string& path);

  nn::Ref<> original_;
  std::shared_ptr<ir::Instance> unclaimed_;
  std::vector<nn::Ref<>> originals_;
  std::map<std::string, std::weak_ptr<ir::Instance>> mirrors_;
  std::unordered_map<const void*, std::vector<std::string>> paths_;
  std::optional<std::set<const void*>> insiders_;  // For a module, what its tree held. Set once that is reflected.
  std::vector<Value> listed_;                      // So that nothing else takes an address in `paths_`.
};

}  // namespace rush::tracing
