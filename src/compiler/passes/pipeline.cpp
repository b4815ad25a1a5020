#include "compiler/passes/passes.h"

namespace rush::passes {

void optimise(Dataflow& dataflow) {
  using Pass = void (*)(Dataflow&);
  constexpr Pass kPipeline[] = {drop_dead_instructions, merge_duplicates,    fold_padding, fuse_epilogues,
                                fuse_requantization,    scale_short_filters, fold_gates,   fuse_separable_blocks,
                                fuse_elementwise,       choose_layouts};
  for (const Pass pass : kPipeline) pass(dataflow);
}

}  // namespace rush::passes
