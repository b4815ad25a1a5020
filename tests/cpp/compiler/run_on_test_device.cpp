// Calls a model on the test device, for tests/python/test_backends.py.
// Usage: run_on_test_device MODEL CALLS RESULTS [LACKED_OPERATOR]...
// CALLS holds a list of argument tuples. RESULTS receives, for each, the result or the error's message, the arguments
// and the model's state afterwards. It prints the steps of the last call's profile.

#include <cstdio>
#include <set>

#include "compiler/test_device.h"
#include "engine/engine.h"
#include "program/module/cloner.h"
#include "rushlight/rushlight.h"

int main(int argc, char** argv) try {
  using namespace rush;
  check(argc >= 4, "it takes a model, a file of calls and a file for the results");
  const std::set<std::string_view> lacked(argv + 4, argv + argc);
  compiler::TestDevice device([&](std::string_view name) { return lacked.contains(name); });
  const ScriptModule model = load(argv[1], {.threads = 1});
  model.as<ir::Instance>()->device = &device;

  const Value calls = load_weights(argv[2]);
  for (const Profile::Step& step : model.method("forward").profile(Arguments(calls[-1].items()), 1).steps) {
    fmt::print("{}\n", step.plan < 0 && !step.operation.starts_with("copy to") ? "interpreted" : step.operation);
  }
  const List results;
  for (const Value& call : calls.items()) {
    Value result;
    try {
      result = model->call(Arguments(call.items()));
    } catch (const Error& error) {
      result = error.what();
    }
    results.edit().push_back(nn::Cloner(nn::Cloner::Parameters::Copied).clone(Tuple{result, call, model.snapshot()}));
  }
  save_weights(argv[3], results);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
