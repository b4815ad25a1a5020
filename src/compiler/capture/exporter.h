#pragma once

#include <unordered_map>

#include "compiler/capture/effects.h"
#include "compiler/capture/emitter.h"
#include "compiler/capture/importer.h"

namespace rush::compiler {

/// Builds the effects of a conversion, through which values leave it.
class Exporter {
 public:
  Exporter(Importer& importer, Emitter& emitter) : importer_(importer), emitter_(emitter) {}

  /// Has the effects make the value after a run, and returns its position among their values.
  size_t export_value(const Value& value, int depth = 0);
  /// Whether it is a container that the region has made and handed out.
  bool has_assembled(const Value& value) const;

  /// Each value leaves the plan here and now, since it must be in its place even if a later instruction fails.
  void assign(const Value& object, size_t slot, const Value& value);
  void edit(const ops::Operator& op, ops::Args args);

  Effects& effects() { return effects_; }
  /// The effects, with tensors that know nothing of gradients.
  Effects take_effects();

 private:
  Importer& importer_;
  Emitter& emitter_;
  Effects effects_;
  std::unordered_map<const void*, size_t> positions_;  // By identity.
};

}  // namespace rush::compiler
