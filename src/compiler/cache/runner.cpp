#include "compiler/cache/runner.h"

#include <algorithm>

#include "base/check.h"
#include "compiler/cache/supplied_outputs.h"

namespace rush::compiler {

Runner::Progress Runner::run(const ir::Block& block, size_t begin, interpret::Registers& registers,
                             interpret::Trace& trace) {
  trace.back().node = &block.nodes[begin];
  const Region region{block, begin, registers, trace.back()};
  std::shared_ptr<const Plan> plan = plans_.find(region, target_, workspace_);
  if (!plan && was_compiled) {
    excuse_miss(region);
    return {begin};
  }
  if (!plan) plan = plans_.make(region, target_, workspace_);

  const Conversion& conversion = plan->conversion();
  if (conversion.obstacle && conversion.obstacle->cause == PlanEnd::Cause::DynamicValue) has_read_dynamic_value_ = true;
  // Where an input is read-only, the interpreter does what comes before the write, and then reports it.
  if (conversion.end == begin || plan->executable() == nullptr || !plan->claim_inputs(workspace_)) {
    if (listener_ != nullptr && conversion.has_failed()) listener_->ran(plan, trace.back(), {}, {});
    return {begin, std::max(conversion.end, conversion.plain_until)};
  }
  workspace_.outputs.assign(conversion.dataflow.outputs.size(), nullptr);
  if (&block == offer.body && trace.size() == 1 && begin == 0 && conversion.end == block.nodes.size()) {
    adopt_outputs(conversion, block.results[0], *offer.outputs, target_.backend->device(), workspace_);
  }
  std::vector<double> seconds(listener_ != nullptr ? plan->executable()->stages().size() : 0);
  plan->run(workspace_, registers, trace, listener_ != nullptr ? seconds.data() : nullptr);
  if (listener_ != nullptr) listener_->ran(plan, trace.back(), seconds, workspace_.frame);
  return {conversion.end, conversion.plain_until};
}

void Runner::excuse_miss(const Region& region) {
  is_excused_ =
      is_excused_ || ((has_read_dynamic_value_ || plans_.has_current_plan(region, target_)) && (*was_compiled)());
  check(is_excused_,
        "the model is in real-time mode, and has no plan for these arguments and this state. Call compile() with "
        "arguments like them first, on this stream and in this gradient mode");
}

}  // namespace rush::compiler
