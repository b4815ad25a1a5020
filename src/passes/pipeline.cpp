#include "passes/passes.h"

namespace rush::passes {

void optimise(Dataflow& dataflow) {
  using Pass = void (*)(Dataflow&);
  constexpr Pass kPipeline[] = {drop_dead_instructions, merge_duplicates, fuse_epilogues, fuse_requantization,
                                choose_layouts};
  for (const Pass pass : kPipeline) pass(dataflow);
}

}  // namespace rush::passes
