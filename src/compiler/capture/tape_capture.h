#pragma once

#include <optional>

#include "compiler/capture/exporter.h"
#include "compiler/capture/tape_effects.h"

namespace rush::compiler {

/// Lets the tape run over the symbolic tensors of a conversion. A backward pass that stays inside the region then gives
/// ordinary instructions. What is left of the tape at the end becomes the plan's `TapeEffects`.
///
/// The tape of a conversion starts at placeholders. Whatever would reach past them, or change a real tensor's
/// gradients, ends the plan.
class TapeCapture {
 public:
  TapeCapture(Importer& importer, Emitter& emitter, Exporter& exporter)
      : importer_(importer), emitter_(emitter), exporter_(exporter) {}

  void before_taping(const Tensor& x, Recorder::Taping use);
  /// Whether the tape has heard of anything.
  bool is_active() const { return is_active_; }

  /// Whether it is one of the effects through which a model controls gradients. If so, it may then run, or this throws.
  bool admits(const ops::Operator& op, ops::Args args);

  /// Comes after all other values have been exported. Nothing if gradients concern none of them.
  std::optional<TapeEffects> finish();

 private:
  bool is_outside(const Tensor& x) const;
  Tracking tracking_on_entry(const Tensor& x) const;
  void require_own_gradient(const Tensor& x);
  std::vector<Tensor> inputs_before(const Value& outputs) const;
  void require_paths_inside(const Value& outputs, const Value& targets) const;
  void require_unwatched(const Value& outputs);

  void export_leaves(TapeEffects& effects);
  void export_results(TapeEffects& effects, std::vector<autograd::Edge>& roots);
  void export_saved(TapeEffects& effects, const std::vector<Tensor>& saved);

  Importer& importer_;
  Emitter& emitter_;
  Exporter& exporter_;
  bool is_active_ = false;
};

}  // namespace rush::compiler
