#pragma once

#include "program/source/ast.h"
#include "program/source/token_stream.h"

namespace rush::scripting {

/// `import a.b as c` or `from a import b as c`.
Stmt parse_import(TokenStream& tokens);

}  // namespace rush::scripting
