#pragma once

#include <atomic>
#include <list>

#include "frontend/trace/mirror.h"
#include "frontend/trace/path.h"
#include "program/module/modes.h"
#include "rushlight/jit/trace.h"
#include "rushlight/module/extension.h"

namespace rush::tracing {

/// Stands before the `forward` of a trace for as long as its function is at hand. It traces again when a guard fails,
/// and turns TensorDicts into the dicts that the recorded code takes and gives.
class LiveTrace final : public nn::Extension, public nn::LazyModes, public std::enable_shared_from_this<LiveTrace> {
 public:
  explicit LiveTrace(Traceable traceable) : traceable_(std::move(traceable)), mirror_(traceable_.module) {}

  Mirror& mirror() { return mirror_; }
  /// A path that the user didn't ask for may be dropped again.
  void add_path(const Arguments& example, bool is_asked_for);
  /// Traces each example in train mode, in eval mode, and in each mixture that has been met. What fails is left out.
  void record_other_modes() override;
  /// Takes that back until it is next needed. `obstacle` is for the error of a call that meanwhile wants those paths.
  void forget_other_modes(const std::string& obstacle);
  /// Throws if a path took or gave a TensorDict that contains itself.
  void require_no_cycles() const;
  /// The first example, with zeros for its tensors.
  std::vector<Value> example_inputs() const;

  const std::string& class_name() const override { return no_name_; }
  bool overrides_forward() const override { return true; }
  Value forward(nn::Module& module, const Arguments& arguments) override;
  nn::Arity arity() const override { return {}; }
  /// A clone has the recorded paths alone, since the function works on the original's tensors.
  std::shared_ptr<Extension> copy() const override { return nullptr; }

 private:
  struct Recorded {
    Path path;
    Value result;  // With TensorDicts, if it has any. Else None.
    std::string dict_shapes;
    bool has_cycle;
    bool is_asked_for;
    bool is_of_another_mode;  // No call was made in its modes.
  };

  /// Arguments on which the function has read a mode.
  struct Example {
    size_t number;
    Arguments arguments;
    bool is_asked_for;
    bool grad_enabled;
    std::vector<Modes> tried;
  };

  Dict by_name(const Arguments& arguments) const;
  /// Adds a path, but doesn't write it yet. `modes` is null for the present ones.
  void record(const Example& example, const Modes* modes);
  void write();

  /// Keeps what `record_other_modes` will need.
  void put_off_other_modes(Example example);
  Modes with_extras_in_eval(size_t example) const;
  void try_recording(const Example& example, const Modes& modes);
  /// How many of the flags that a path relies on are as it needs them.
  size_t count_flags_held(const Path& path) const;
  bool has_path_for_modes() const;
  bool needs_undo() const;
  std::optional<Value> try_paths(nn::Module& module, const Dict& named) const;

  Traceable traceable_;
  Mirror mirror_;
  std::vector<std::string> names_;
  std::list<Recorded> recorded_;
  Value example_;
  std::list<Example> examples_;
  size_t example_count_ = 0;
  std::atomic<bool> has_all_modes_ = true;
  /// Why some mode has no path.
  std::string obstacle_ = "The other modes are recorded only while the whole trace is alive";
  std::string no_name_;
};

}  // namespace rush::tracing
