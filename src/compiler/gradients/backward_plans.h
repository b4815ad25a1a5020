#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/mutex.h"
#include "compiler/cache/resources.h"
#include "compiler/capture/converter.h"
#include "compiler/gradients/pattern_walk.h"

namespace rush::compiler {

/// The plans for the backward passes through one forward plan. Each is made when it is first needed, and is for one
/// kind of request: which results have gradients, how those are laid out, and which inputs want theirs.
class BackwardPlans {
 public:
  BackwardPlans(const TapeEffects& effects, const Target& target, Resources& resources)
      : effects_(effects), target_(target), resources_(resources) {}

  /// Serves the request, and returns the steps that are spent afterwards. Nothing if no plan can serve it.
  std::optional<std::vector<bool>> run(const autograd::GradFn::Request& request, std::span<const Tensor> saved,
                                       const std::vector<bool>& is_released);

 private:
  struct Entry;

  std::shared_ptr<const Entry> find(const interpret::Registers& registers, Found& found);
  std::shared_ptr<const Entry> make(const autograd::GradFn::Request& request, const interpret::Registers& registers,
                                    const std::vector<bool>& is_released);
  Conversion convert(const autograd::GradFn::Request& request, const interpret::Registers& registers,
                     std::vector<bool>& is_released) const;

  const TapeEffects& effects_;
  Target target_;
  Resources& resources_;
  Mutex mutex_;
  std::vector<std::shared_ptr<const Entry>> entries_;  // The oldest first.
};

}  // namespace rush::compiler
