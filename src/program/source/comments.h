#pragma once

#include <vector>

#include "program/source/ast.h"
#include "program/source/token_stream.h"

namespace rush::scripting {

/// Makes annotations of `# type:` comments, then marks those on a line with `# tscript: ignore` as Inferred.
void apply_comments(std::vector<Stmt>& statements, const TokenStream& tokens);

}  // namespace rush::scripting
