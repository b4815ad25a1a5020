// Times what a new input shape costs: conversion, the passes and laying out the plan, with the weights already packed.
// Usage: convert_bench [TRACED_MODEL.pt]...

#include <fmt/format.h>
#include <cmath>

#include <algorithm>
#include <chrono>

#include "backends/cpu/backend.h"
#include "base/check.h"
#include "compiler/cache/plan.h"
#include "engine/engine.h"
#include "program.h"
#include "rushlight/ops/functions.h"

namespace rush {
namespace {

constexpr int kRounds = 5;

/// The best time, in milliseconds, to make one plan of the whole of a function.
double time_planning(const ir::Function& function, const std::vector<Value>& arguments,
                     const ir::Executor* home = nullptr) {
  const ir::Graph& graph = function.graph();
  interpret::Registers registers(graph.register_count);
  for (size_t i = 0; i < arguments.size(); ++i) registers[graph.body.parameters[i]] = arguments[i];

  compiler::Resources resources({}, /*realtime=*/false);
  const compiler::Target target{&cpu::backend(), &cpu::backend()};
  const interpret::Site site{&function};
  std::unique_ptr<compiler::Plan> previous;  // Keeps the packed weights in the pool.
  std::chrono::duration<double, std::milli> best = std::chrono::hours(1);
  for (int round = 0; round < kRounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    compiler::Conversion conversion = compiler::Converter::convert(
        {ops::OperatorTable::builtin(), resources.pool, home}, {graph.body, 0, registers, site});
    auto plan = std::make_unique<compiler::Plan>(std::move(conversion), site, target, resources);
    if (const auto& obstacle = plan->conversion().obstacle) fail("the plan ends early: {}", obstacle->reason);
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
    previous = std::move(plan);
  }
  return best.count();
}

/// Arithmetic, views and writes through them, each node on the result of the one before.
double time_chain(int nodes) {
  constexpr const char* kLinks[] = {"torch.add(x, y)", "torch.t(x)", "torch.tanh(x)", "torch.mul_(x, y)"};
  std::string source = "def f(x: Tensor, y: Tensor) -> Tensor:\n";
  for (int i = 0; i < nodes; ++i) source += fmt::format("  x = {}\n", kLinks[i % std::size(kLinks)]);
  return time_planning(Program(source + "  return x\n").function(), {zeros({8, 8}), zeros({8, 8})});
}

double time_model(const std::string& path) {
  const ScriptModule model = load(path, {.threads = 1});
  const auto* root = model.as<ir::Instance>();
  std::vector<Value> arguments = model.method("forward").example_inputs().value();
  arguments.insert(arguments.begin(), nn::as_value(model));
  return time_planning(*root->find_method("forward"), arguments, root->executor.get());
}

}  // namespace
}  // namespace rush

int main(int argc, char** argv) try {
  // A machine's speed drifts, so the two take turns.
  double small = HUGE_VAL;
  double large = HUGE_VAL;
  for (int turn = 0; turn < 8; ++turn) {
    small = std::min(small, rush::time_chain(2000));
    large = std::min(large, rush::time_chain(20000));
  }
  fmt::print("2,000 nodes: {:.2f} ms\n20,000 nodes: {:.2f} ms, {:.1f} times as long\n", small, large, large / small);
  for (int i = 1; i < argc; ++i) fmt::print("{}: {:.2f} ms\n", argv[i], rush::time_model(argv[i]));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
