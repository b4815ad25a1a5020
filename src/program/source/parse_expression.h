#pragma once

#include "program/source/ast.h"
#include "program/source/token_stream.h"

namespace rush::scripting {

/// One expression, up to a comma.
Expr parse_expression(TokenStream& tokens);

/// Expressions between commas, which make a Tuple if there is any comma.
Expr parse_expressions(TokenStream& tokens);

/// The same for the target of a `for`, which ends before `in`.
Expr parse_loop_target(TokenStream& tokens);

/// One or more strings in a row, which make a Literal, or a Formatted if any is an f-string.
Expr parse_strings(TokenStream& tokens);

}  // namespace rush::scripting
