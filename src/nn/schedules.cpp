#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/check.h"
#include "rushlight/nn/optim.h"

namespace rush::optim {
namespace {

void require_positive(double count, std::string_view what) {
  check(count > 0, "the {} must be positive, but it is {}", what, count);
}

}  // namespace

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

double step_factor(double steps, double step_size, double gamma) {
  require_positive(step_size, "step size");
  return std::pow(gamma, std::trunc(steps / step_size));
}

double cosine_factor(double steps, double total_steps) {
  require_positive(total_steps, "number of steps");
  return (1 + std::cos(std::numbers::pi * steps / total_steps)) / 2;
}

double linear_factor(double steps, double total_steps, double start, double end) {
  require_positive(total_steps, "number of steps");
  return start + (end - start) * std::min(steps, total_steps) / total_steps;
}

Schedule::Factor step_decay(int64_t step_size, double gamma) {
  require_positive(step_size, "step size");
  return [=](int64_t steps) { return step_factor(steps, step_size, gamma); };
}

Schedule::Factor cosine_decay(int64_t total_steps) {
  require_positive(total_steps, "number of steps");
  return [=](int64_t steps) { return cosine_factor(steps, total_steps); };
}

Schedule::Factor linear_ramp(int64_t total_steps, double start, double end) {
  require_positive(total_steps, "number of steps");
  return [=](int64_t steps) { return linear_factor(steps, total_steps, start, end); };
}

}  // namespace rush::optim
