#pragma once

#include <vector>

#include "ops/dispatch/table.h"
#include "program/ir/instance.h"
#include "rushlight/jit/report.h"

namespace rush {

/// The operators that the table lacks, by name, in all the code that `root` and its submodules may reach.
std::vector<MissingOperator> find_missing_operators(const nn::Module& root, const ops::OperatorTable& operators);

}  // namespace rush
