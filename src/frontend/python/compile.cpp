#include "frontend/python/compile.h"

#include <algorithm>

#include "frontend/python/program.h"

namespace rush::scripting::staged {

Compiled compile(Sources& sources, const Schemas& schemas, const Entity& root, const Examples& examples,
                 const Overrides& overrides) {
  // Each attempt but the last adds to the decisions, of which the source allows only so many.
  for (Decisions decisions;;) {
    try {
      Program program(sources, schemas, overrides, decisions);
      compile_entry_points(program, program.object_type(root, ""), examples);
      return std::move(program).finish();
    } catch (const Reconsider&) {
      continue;
    } catch (const Fault& fault) {
      const auto pin = [&](const AttributeKey& suspect) {
        return !decisions.assigned.contains(suspect) && decisions.pinned.insert(suspect).second;
      };
      if (std::ranges::any_of(fault.suspects, pin)) continue;
      if (decisions.makes_held_class && !std::exchange(decisions.shares_held_types, true)) continue;
      if (decisions.gives_number_a_tensor && !std::exchange(decisions.keeps_numbers, true)) continue;
      if (fault.unsupported) throw UnsupportedError(fault.what());
      throw Error(fault.what());
    }
  }
}

}  // namespace rush::scripting::staged
