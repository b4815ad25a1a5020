// Runs a stateful policy as a robot's control loop would, and times each tick.
// Usage: control_loop POLICY.pt OBSERVATIONS [RESET_METHOD]
#include <algorithm>
#include <chrono>
#include <cmath>
#include <iostream>
#include <string>
#include <vector>

#include "rushlight/rushlight.h"

int main(int argc, char** argv) try {
  constexpr int kTicks = 100000;
  constexpr int kTicksPerEpisode = 1000;
  if (argc < 3) throw rush::Error("usage: control_loop POLICY.pt OBSERVATIONS [RESET_METHOD]");

  // All that allocates, locks or plans happens before the loop.
  const rush::ScriptModule policy = rush::load(argv[1], {.threads = 1, .realtime = true});
  const rush::Method step = policy.method("forward");
  const rush::Method reset = policy.method(argc > 3 ? argv[3] : "reset_memory");
  std::vector<float> sensors(std::stoi(argv[2]));
  const auto observation = rush::Arguments::of(rush::Tensor::wrap(sensors.data(), {1, std::ssize(sensors)}));
  step.compile(observation);
  reset.compile({});
  const rush::Tensor action = step.call(observation).tensor().dense_copy(rush::DType::Float32);
  reset();
  std::vector<double> microseconds(kTicks);

  for (int tick = 0; tick < kTicks; ++tick) {
    for (size_t i = 0; i < sensors.size(); ++i) sensors[i] = std::sin(0.01 * tick + i);
    const auto start = std::chrono::steady_clock::now();
    if (tick % kTicksPerEpisode == 0) reset();
    step.call_into(action, observation);
    microseconds[tick] = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
  }

  std::ranges::sort(microseconds);
  std::cout << kTicks << " ticks: median " << microseconds[kTicks / 2] << " us, p99.9 "
            << microseconds[kTicks - kTicks / 1000] << " us, maximum " << microseconds.back() << " us\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
