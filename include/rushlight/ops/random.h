#pragma once

#include <cstdint>

#include "rushlight/base/standard.h"

namespace rush {

/// The state of the generator that this thread's random operators draw from. Setting it again repeats the numbers.
uint64_t random_state();
void set_random_state(uint64_t state);

/// Until the end of a scope, this thread's random operators advance `state`, and not the process's generator.
class OwnRandomState {
 public:
  [[nodiscard]] explicit OwnRandomState(uint64_t& state);
  ~OwnRandomState();
  OwnRandomState(const OwnRandomState&) = delete;
  OwnRandomState& operator=(const OwnRandomState&) = delete;

 private:
  uint64_t* outer_;
};

}  // namespace rush
