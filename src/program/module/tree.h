#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "rushlight/module/module.h"

namespace rush::nn {

/// "a.b" from "a" and "b". Either may be empty.
std::string join_path(std::string_view parent, std::string_view child);

/// Whether a method is `forward` or one of its forms: `__call__`, `forward1` for a trace's second call, `forward__0`
/// for an overload.
bool is_forward(std::string_view method);

std::optional<Member> find_member(const Module& module, std::string_view name);

/// `root` and the modules below it, parents first, each under every path that it has.
Named<Ref<>> all_paths(const Module& root);

/// The first path of `root` and of each module below it.
std::map<const Module*, std::string> paths_by_module(const Module& root);

/// Advances whenever any module gets another child or other hooks. A `Child` doesn't know the modules above its owner,
/// so this is how they learn that their trees are worth another look.
uint64_t rearrangements();
void note_rearrangement();

/// What the code above a submodule does with it.
struct Uses {
  std::set<size_t> calls;       ///< The numbers of arguments that it is called with.
  std::set<std::string> reads;  ///< The attributes that are read from it.
  std::string_view erased_by;   ///< What copied its code into its caller's, if anything did.
};

/// Throws unless `replacement` can stand in for `old`, which may be null, as the child `name` of `owner`.
void check_replacement(const Module* owner, std::string_view name, const Module* old, const Ref<>& replacement,
                       const Uses& uses = {});

/// The same module in a value that doesn't keep it alive.
inline Value unowned(const Value& module) {
  return std::shared_ptr<Object>(std::shared_ptr<void>(), module.object().get());
}

/// The hand-written module that a `Child` at this address is a member of, or null.
const Module* owner_of(const void* address);

}  // namespace rush::nn
