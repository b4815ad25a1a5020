#include "ops/define.h"
#include "ops/table.h"
#include "ops/taping.h"

namespace rush::ops {

// Each file under the folders of `ops` defines one family, in a function named after it: `define_views` in
// `tensor/views.cpp`. The build lists them in this file. Calling them by name, rather than from static
// initialisers, keeps them all in a static link.
#define RUSH_FAMILY(name) void define_##name(Definitions& ops);
#include "operator_families.inc"
#undef RUSH_FAMILY

const OperatorTable& OperatorTable::builtin() {
  static const OperatorTable table = [] {
    OperatorTable filled;
    Definitions ops(filled);
#define RUSH_FAMILY(name) define_##name(ops);
#include "operator_families.inc"
#undef RUSH_FAMILY
    autograd::define_operators(ops);
    return filled;
  }();
  return table;
}

}  // namespace rush::ops
