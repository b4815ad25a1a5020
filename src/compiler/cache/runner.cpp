#include "compiler/cache/runner.h"

#include "base/check.h"
#include "compiler/cache/supplied_outputs.h"

namespace rush::runtime {

Runner::Progress Runner::run(const ir::Block& block, size_t begin, interpret::Registers& registers,
                             interpret::Trace& trace) {
  trace.back().node = &block.nodes[begin];
  const Start start{block, begin, registers, trace.back()};
  std::shared_ptr<const Plan> plan = plans_.find(start, *workspace_);
  if (!plan) {
    check(may_plan,
          "the model is in real-time mode, and has no plan for these arguments and this state. Call "
          "compile() with arguments like them first");
    plan = plans_.make(start, *workspace_);
  }
  const convert::Conversion& conversion = plan->conversion();
  if (!conversion.failed && conversion.end == begin) return {begin};
  std::vector<double> seconds(listener_ != nullptr ? plan->stages().size() : 0);
  if (!conversion.failed) {
    workspace_->outputs.assign(conversion.dataflow.outputs.size(), nullptr);
    if (&block == offer.body && trace.size() == 1 && begin == 0 && conversion.end == block.nodes.size()) {
      adopt_outputs(conversion, block.results[0], *offer.outputs, *workspace_);
    }
    plan->run(*workspace_, registers, trace, listener_ != nullptr ? seconds.data() : nullptr);
  }
  if (listener_ != nullptr) listener_->ran(plan, trace.back(), seconds, *workspace_);
  return conversion.failed ? Progress{begin, conversion.end + 1} : Progress{conversion.end};
}

}  // namespace rush::runtime
