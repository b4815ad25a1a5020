#pragma once

#include <memory>
#include <utility>

#include "compiler/cache/block_cache.h"
#include "compiler/cache/workspace.h"
#include "compiler/pipeline.h"

namespace rush::compiler {

/// What the plans of one model share. A backward pass may still need it after the model has gone.
struct Resources : std::enable_shared_from_this<Resources> {
  Resources(Diagnostics diagnostics, bool realtime)
      : diagnostics(std::move(diagnostics)), pool(/*drops_pages=*/!realtime), workspaces(/*arenas_shrink=*/!realtime) {}

  const Diagnostics diagnostics;
  ConstantPool pool;
  WorkspacePool workspaces;
  const std::shared_ptr<BlockCache> blocks = std::make_shared<BlockCache>();
};

}  // namespace rush::compiler
