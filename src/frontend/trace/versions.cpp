// The paths of each set of modes make a tree of drafts. This merges those trees from the leaves up: the versions of one
// call become one method if they are alike, or if the flags that they read tell them apart. Otherwise they stay
// separate methods, and choosing between them falls to their callers.

#include "frontend/trace/versions.h"

#include <algorithm>
#include <list>

#include "base/check.h"
#include "core/format.h"
#include "frontend/trace/methods.h"
#include "frontend/trace/structure.h"
#include "ops/dispatch/dispatch.h"
#include "program/module/tree.h"
#include "program/source/builder.h"

namespace rush::tracing {
namespace {

using ir::Register;
using scripting::Builder;
using scripting::Registers;

/// A draft on its way to being a method.
struct Version {
  Draft* draft;
  Version* caller;
  Modes modes;
  Flags implied;  ///< What it relies on through methods that some other version doesn't call.
};

using Versions = std::vector<Version*>;

bool same_constant(const Value& a, const Value& b) {
  if (a.kind() != b.kind()) return false;
  if (a.is_tensor()) {
    return a.identity() == b.identity() ||
           (a.tensor().type() == b.tensor().type() && ops::call_builtin("aten::equal", Arguments::of(a, b)).to_bool());
  }
  // A guard's message names the operator that made a value, which may lie in another module.
  const auto is_message = [](const Value& x) { return x.is_string() && x.string().starts_with(kGuardFailure); };
  return (is_message(a) && is_message(b)) || repr(a) == repr(b);
}

/// What a draft calls goes by the name that the callee has been given.
const std::string& name_in(const Draft& draft, const ir::Node& node) {
  return node.name.starts_with(Draft::kCallMark) ? draft.calls[std::stoul(node.name.substr(1))].signature.name
                                                 : node.name;
}

bool same_code(const Draft& a, const ir::Block& in_a, const Draft& b, const ir::Block& in_b) {
  const auto same_block = [&](const ir::Block& x, const ir::Block& y) { return same_code(a, x, b, y); };
  const auto same_node = [&](const ir::Node& x, const ir::Node& y) {
    return x.kind == y.kind && x.inputs == y.inputs && x.outputs == y.outputs && x.keywords == y.keywords &&
           name_in(a, x) == name_in(b, y) && same_constant(x.constant, y.constant) &&
           std::ranges::equal(x.blocks, y.blocks, same_block);
  };
  return in_a.results == in_b.results && std::ranges::equal(in_a.nodes, in_b.nodes, same_node);
}

bool same_code(const Version& a, const Version& b) {
  return same_code(*a.draft, a.draft->graph.body, *b.draft, b.draft->graph.body);
}

/// The paths of the modules that are in one mode here and in the other there.
std::vector<std::string> opposed(const Flags& a, const Flags& b) {
  std::vector<std::string> paths;
  for (const auto& [path, flag] : a) {
    if (const auto other = b.find(path); other != b.end() && other->second != flag) paths.push_back(path);
  }
  return paths;
}

void add_flags_below(const Draft& draft, Flags& flags) {
  flags.insert(draft.flags.begin(), draft.flags.end());
  for (const Draft& call : draft.calls) add_flags_below(call, flags);
}

/// Whether one method can hold both. They may have to test a callee's flag for that.
bool tell_apart(Version& a, Version& b) {
  if (!opposed(a.draft->flags, b.draft->flags).empty() || same_code(a, b)) return true;
  const std::vector<std::string> paths = opposed(a.implied, b.implied);
  if (paths.empty()) return false;
  for (Version* each : {&a, &b}) each->draft->flags.emplace(paths[0], each->implied.at(paths[0]));
  return true;
}

/// Adds the nodes of one of a draft's blocks. `registers` maps the draft's to the builder's.
Registers replay(Builder& builder, const Draft& draft, const ir::Block& block, Registers& registers) {
  const auto mapped = [&](Registers old) {
    for (Register& r : old) r = registers[r];
    return old;
  };
  for (const ir::Node& node : block.nodes) {
    ir::Node copy{.kind = node.kind,
                  .inputs = mapped(node.inputs),
                  .name = name_in(draft, node),
                  .keywords = node.keywords,
                  .constant = node.constant,
                  .type = node.type};
    for (const ir::Block& inner : node.blocks)
      copy.blocks.push_back(builder.block([&] { return replay(builder, draft, inner, registers); }));
    const Registers& outputs = builder.add(std::move(copy), node.outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) registers[node.outputs[i]] = outputs[i];
  }
  return mapped(block.results);
}

/// Writes the method that chooses among some drafts by their flags.
class Chooser {
 public:
  Chooser(const Versions& versions, const std::string& obstacle) : obstacle_(obstacle) {
    for (const Version* version : versions) {
      const auto repeats = [&](const Draft* other) { return other->flags == version->draft->flags; };
      if (std::ranges::none_of(drafts_, repeats)) drafts_.push_back(version->draft);
    }
    const Flags& first = drafts_[0]->flags;
    is_exhaustive_ = drafts_.size() == 2 && first.size() == 1 && drafts_[1]->flags.size() == 1 &&
                     !opposed(first, drafts_[1]->flags).empty();
    if (is_exhaustive_ && same_code(*drafts_[0], drafts_[0]->graph.body, *drafts_[1], drafts_[1]->graph.body))
      drafts_.pop_back();
    for (size_t i = 0; i < drafts_[0]->graph.body.parameters.size(); ++i) parameters_.push_back(builder_.parameter());
  }

  ir::Graph finish() && {
    const Register result = choose_from(0);
    return std::move(builder_).finish(result);
  }

 private:
  Register choose_from(size_t position) {
    const Draft& draft = *drafts_[position];
    const bool is_last = position + 1 == drafts_.size();
    if (draft.flags.empty() || (is_last && is_exhaustive_)) return body_of(draft);
    ir::Node node{.kind = ir::Node::Kind::If, .inputs = {test(draft)}};
    node.blocks.push_back(builder_.block([&] { return is_last ? Registers() : Registers{body_of(draft)}; }));
    node.blocks.push_back(builder_.block([&] {
      if (!is_last) return Registers{choose_from(position + 1)};
      builder_.op("prim::RaiseException", {builder_.constant(message())});
      return Registers();
    }));
    if (!is_last) return builder_.add(std::move(node));
    builder_.add(std::move(node), 0);
    return body_of(draft);
  }

  Register body_of(const Draft& draft) {
    Registers registers(draft.graph.register_count);
    for (size_t i = 0; i < parameters_.size(); ++i) registers[draft.graph.body.parameters[i]] = parameters_[i];
    return replay(builder_, draft, draft.graph.body, registers)[0];
  }

  Register test(const Draft& draft) {
    std::optional<Register> all;
    for (const auto& [path, flag] : draft.flags) {
      const std::string whole = nn::join_path(path, "training");
      Register holds = member_at(builder_, parameters_[0], whole.substr(draft.module.size() + !draft.module.empty()));
      if (!flag) holds = builder_.op("aten::__not__", {holds});
      all = all ? builder_.op("aten::__and__", {*all, holds}) : holds;
    }
    return all.value();
  }

  std::string message() const {
    const auto requirement = [](const Flags::value_type& flag) {
      return fmt::format("{} is in {} mode", flag.first.empty() ? "the model" : "module " + flag.first,
                         flag.second ? "train" : "eval");
    };
    const auto requirements = [&](const Draft* draft) { return join(draft->flags, requirement, " and "); };
    return fmt::format("{}. Its guard is that {}{}{}", kGuardFailure, join(drafts_, requirements, ", or that "),
                       obstacle_.empty() ? "" : ". ", obstacle_);
  }

  const std::string& obstacle_;
  std::vector<const Draft*> drafts_;
  bool is_exhaustive_;  // The drafts are for the two values of one flag.
  Builder builder_;
  Registers parameters_;
};

class Merger {
 public:
  Merger(Mirror& mirror, const std::string& obstacle) : mirror_(mirror), obstacle_(obstacle) {}

  /// The oldest comes first.
  void merge_root(const Versions& versions) {
    merge_calls(versions);
    Versions kept;
    for (Version* version : versions) {
      std::erase_if(kept, [&](Version* older) { return !tell_apart(*older, *version) && !part(*older, *version); });
      kept.push_back(version);
    }
    install(kept);
  }

 private:
  /// The versions of each call that some versions of a method make.
  static std::vector<Versions> align(const Versions& callers, std::list<Version>& storage) {
    std::vector<Versions> calls;
    std::multimap<std::string, size_t> by_module;
    for (Version* caller : callers) {
      for (Draft& draft : caller->draft->calls) {
        const auto fits = [&](const auto& entry) {
          const Version& other = *calls[entry.second].back();
          return other.caller != caller && other.draft->interface == draft.interface &&
                 std::ranges::find_first_of(other.draft->examples, draft.examples) != other.draft->examples.end();
        };
        const auto [first, last] = by_module.equal_range(draft.module);
        auto found = std::find_if(first, last, fits);
        if (found == last) {
          found = by_module.emplace(draft.module, calls.size());
          calls.emplace_back();
        }
        calls[found->second].push_back(&storage.emplace_back(Version{&draft, caller}));
      }
    }
    return calls;
  }

  void merge_calls(const Versions& callers) {
    std::list<Version> storage;
    for (const Versions& call : align(callers, storage)) {
      merge_calls(call);
      for (Versions left = call; !left.empty();) {
        Versions method;
        std::erase_if(left, [&](Version* version) {
          if (!std::ranges::all_of(method, [&](Version* other) { return tell_apart(*other, *version); })) return false;
          method.push_back(version);
          return true;
        });
        install(method);
        for (Version* version : method.size() < callers.size() ? method : Versions()) {
          for (const Flags* flags : {&version->draft->flags, &version->implied})
            version->caller->implied.insert(flags->begin(), flags->end());
        }
      }
    }
  }

  /// For versions of the root that differ for no reason that shows. If they hold the same examples, a mode has had its
  /// effect by some way round, as through an attribute, so all flags count. Otherwise any one will do.
  bool part(Version& a, Version& b) const {
    Flags read[2];
    add_flags_below(*a.draft, read[0]);
    add_flags_below(*b.draft, read[1]);
    std::vector<std::string> paths = opposed(read[0], read[1]);
    const bool takes_all = a.draft->examples == b.draft->examples && !paths.empty();
    if (!takes_all) {
      if (mirror_.is_of_module()) paths.emplace(paths.begin());
      for (const Version* each : {&a, &b})
        paths.insert(paths.end(), each->modes.exceptions.begin(), each->modes.exceptions.end());
      for (const auto& [path, flag] : mirror_.flags()) paths.push_back(path);
    }
    std::erase_if(paths, [&](const std::string& path) {
      return a.modes.at(path) == b.modes.at(path) || !mirror_.at("")->has_attr(nn::join_path(path, "training"));
    });
    if (!takes_all && !paths.empty()) paths.resize(1);
    for (const std::string& path : paths) {
      for (Version* each : {&a, &b}) each->draft->flags.emplace(path, each->modes.at(path));
    }
    return !paths.empty();
  }

  void install(const Versions& versions) {
    const std::shared_ptr<ir::Instance> module = mirror_.at(versions[0]->draft->module);
    const int number = calls_[module.get()]++;
    for (Version* version : versions)
      version->draft->signature.name = number == 0 || !module ? "forward" : fmt::format("forward{}", number);
    if (module == nullptr) return;  // It has been replaced.
    const Signature& signature = versions[0]->draft->signature;
    module->executor = mirror_.at("")->executor;
    module->set_method(module->executor->adopt(
        std::make_shared<ir::Function>(module->type_name() + "." + signature.name, "trace", signature,
                                       [graph = Chooser(versions, obstacle_).finish()] { return graph; })));
  }

  Mirror& mirror_;
  const std::string& obstacle_;
  std::map<const ir::Instance*, int> calls_;
};

}  // namespace

void write_methods(Mirror& mirror, const std::vector<const Path*>& paths, const std::vector<std::string>& names,
                   const std::string& obstacle) {
  std::vector<Modes> all_modes;
  for (const Path* path : paths) {
    if (!path->flags.empty() && std::ranges::count(all_modes, path->modes) == 0) all_modes.push_back(path->modes);
  }
  if (all_modes.empty()) all_modes.emplace_back();

  const Signature signature = common_signature(paths, names);
  std::list<Draft> drafts;
  std::list<Version> storage;
  Versions versions;
  std::vector<std::string> inlined;
  for (const Modes& modes : all_modes) {
    std::vector<const Path*> own = paths;
    std::erase_if(own, [&](const Path* path) { return !path->flags.empty() && path->modes != modes; });
    Draft& draft = drafts.emplace_back(draft_methods(mirror, own, signature));
    versions.push_back(&storage.emplace_back(Version{&draft, nullptr, modes}));
    inlined.insert(inlined.end(), draft.inlined.begin(), draft.inlined.end());
  }
  for (const std::string& path : inlined) {
    check<UnsupportedError>(!mirror.is_replaced(path),
                            "'{}' has been replaced, but this call takes a new path through the code of the old one. "
                            "Call the trace this way before replacing it",
                            path);
  }
  mirror.clear_methods();
  Merger(mirror, obstacle).merge_root(versions);
  mirror.at("")->edit_class([&](ir::Class& cls) { cls.inlined = inlined; });
}

}  // namespace rush::tracing
