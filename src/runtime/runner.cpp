#include "runtime/runner.h"

namespace rush::runtime {

Runner::Progress Runner::run(const ir::Block& block, size_t begin, interpret::Registers& registers,
                             interpret::Trace& trace) {
  trace.back().node = &block.nodes[begin];
  const std::shared_ptr<const Plan> plan = plans_.plan_for(block, begin, registers, trace.back(), workspace_->found);
  const convert::Conversion& conversion = plan->conversion();
  if (!conversion.failed && conversion.end == begin) return {begin};
  std::vector<double> seconds(listener_ != nullptr ? plan->stages().size() : 0);
  if (!conversion.failed) {
    plan->run(*workspace_, registers, trace, listener_ != nullptr ? seconds.data() : nullptr);
  }
  if (listener_ != nullptr) listener_->ran(plan, trace.back(), seconds, *workspace_);
  return conversion.failed ? Progress{begin, conversion.end + 1} : Progress{conversion.end};
}

}  // namespace rush::runtime
