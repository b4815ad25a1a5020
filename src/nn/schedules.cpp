#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/check.h"
#include "rushlight/nn/optim.h"

namespace rush::optim {

Schedule::Schedule(Optimizer& optimizer, Factor factor, int64_t steps)
    : optimizer_(optimizer), factor_(std::move(factor)), steps_(steps) {
  apply();
}

void Schedule::step() {
  ++steps_;
  apply();
}

void Schedule::apply() const {
  for (const Group& group : optimizer_.param_groups()) {
    if (group.settings.find("initial_lr") == nullptr) group.settings.set("initial_lr", group.settings.at("lr"));
    group.settings.set("lr", group.settings.at("initial_lr").to_float() * factor_(steps_));
  }
}

Schedule::Factor step_decay(int64_t step_size, double gamma) {
  check(step_size > 0, "the step size must be positive, but it is {}", step_size);
  return [=](int64_t steps) { return std::pow(gamma, (steps - steps % step_size) / static_cast<double>(step_size)); };
}

Schedule::Factor cosine_decay(int64_t total_steps) {
  check(total_steps > 0, "the number of steps must be positive, but it is {}", total_steps);
  return [=](int64_t steps) { return (1 + std::cos(std::numbers::pi * steps / total_steps)) / 2; };
}

Schedule::Factor linear_ramp(int64_t total_steps, double start, double end) {
  check(total_steps > 0, "the number of steps must be positive, but it is {}", total_steps);
  return [=](int64_t steps) { return start + (end - start) * std::min(steps, total_steps) / total_steps; };
}

}  // namespace rush::optim
