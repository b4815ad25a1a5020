// What modules tell a trace about train and eval mode.
#pragma once

#include "rushlight/module/module.h"

namespace rush::nn {

/// A tracer that decides what the traced code learns of its modules' modes.
class ModeListener {
 public:
  /// `own` is the flag that the module holds.
  virtual bool read_mode(const Module& module, bool own) = 0;
  /// Whether the listener keeps the new mode for this run, so that the module must stay as it is.
  virtual bool takes_mode(const Module& module, bool mode) = 0;

 protected:
  ~ModeListener() = default;
};

/// These ask the thread's tracer, if there is one.
bool read_mode(const Module& module, bool own);
bool tracer_takes_mode(const Module& module, bool mode);

/// An extension that puts off recording the code of the other modes, since most traces never leave their first.
class LazyModes {
 public:
  virtual void record_other_modes() = 0;

 protected:
  ~LazyModes() = default;
};

/// Has each trace in the tree do that now, before it is switched, converted, copied or saved. Those that are in the
/// `wanted` mode already are left alone.
void record_other_modes(const Module& root, std::optional<bool> wanted = std::nullopt);

}  // namespace rush::nn
