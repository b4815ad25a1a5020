#include "base/fork.h"
#include "ops/dispatch/define.h"
#include "ops/dispatch/table.h"
#include "ops/dispatch/taping.h"

namespace rush::ops {

// Calling the families by name, and not from static initialisers, keeps them all in a static link.
#define RUSH_FAMILY(name) void define_##name(Definitions& ops);
#include "ops/families.inc"
#undef RUSH_FAMILY

namespace {

struct BuiltinOperators {
  BuiltinOperators() {
#define RUSH_FAMILY(name) define_##name(ops);
#include "ops/families.inc"
#undef RUSH_FAMILY
    autograd::define_operators(ops);
  }

  OperatorTable table;
  Definitions ops{table};
};

}  // namespace

const OperatorTable& OperatorTable::builtin() {
  return made_once([] { return BuiltinOperators(); }).table;
}

}  // namespace rush::ops
