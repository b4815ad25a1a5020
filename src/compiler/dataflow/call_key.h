#pragma once

#include <string>

#include "compiler/dataflow/dataflow.h"

namespace rush::compiler {

// A key is a string of bytes that is the same for two calls only if they give the same results. Buffers count by their
// identity, and constants by their contents, so that copies of a weight have one key.

constexpr size_t kUsualKeySize = 250;

void append_to_key(std::string& key, const Value& argument);
void append_to_key(std::string& key, const ops::Operator& op, ops::Args args);

}  // namespace rush::compiler
