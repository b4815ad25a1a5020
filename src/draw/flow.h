#pragma once

#include "program/ir/instance.h"
#include "rushlight/draw/picture.h"

namespace rush::draw {

using Nodes = std::vector<Picture::Node>;

/// What happens in one call.
Nodes observe_call(ir::Instance& model, const ir::Function& method, const Arguments& example, Stage stage);

/// What may happen in any, read from the code alone.
Nodes read_code(const ir::Instance& model, const ir::Function& method);

}  // namespace rush::draw
