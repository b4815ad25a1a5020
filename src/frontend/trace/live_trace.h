#pragma once

#include <list>

#include "frontend/trace/mirror.h"
#include "frontend/trace/path.h"
#include "rushlight/jit/trace.h"
#include "rushlight/module/extension.h"

namespace rush::tracing {

/// Stands before the `forward` of a trace for as long as its function is at hand. It traces again when a guard fails,
/// and turns TensorDicts into the dicts that the recorded code takes and gives.
class LiveTrace final : public nn::Extension {
 public:
  explicit LiveTrace(Traceable traceable) : traceable_(std::move(traceable)), mirror_(traceable_.module) {}

  Mirror& mirror() { return mirror_; }
  /// A path that the user didn't ask for may be dropped again.
  void add_path(const Arguments& example, bool is_asked_for);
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
  };

  Dict by_name(const Arguments& arguments) const;
  std::optional<Value> try_paths(nn::Module& module, const Dict& named) const;

  Traceable traceable_;
  Mirror mirror_;
  std::vector<std::string> names_;
  std::list<Recorded> recorded_;
  Value example_;
  std::string no_name_;
};

}  // namespace rush::tracing
