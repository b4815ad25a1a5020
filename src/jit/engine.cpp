#include "jit/engine.h"

#include <algorithm>

#include "base/check.h"
#include "base/context.h"
#include "core/format.h"
#include "jit/conform.h"
#include "jit/missing_operators.h"
#include "runtime/runner.h"

namespace rush {
namespace {

ops::Operator define_custom(const CustomOperator& custom) {
  ops::Operator op = ops::parse_schema(custom.schema);
  check(custom.function != nullptr, "the custom operator {} has no function", op.name());
  op.kind = ops::Operator::Kind::Effect;
  op.body = [function = custom.function, type = op.signature.result](ops::Args args) {
    return conform(function(args), type, "the result");
  };
  return op;
}

}  // namespace

Engine::Engine(Source source, const LoadOptions& options)
    : compile_(options.compile),
      winograd_(options.winograd),
      default_dtype_(options.default_dtype),
      operators_(&ops::OperatorTable::builtin()),
      pool_(options.threads == 0 ? available_cores() : options.threads),
      plans_(operators_) {
  check(is_floating(default_dtype_), "the default dtype must be floating-point, but it is {}", default_dtype_);
  for (const CustomOperator& custom : options.operators) operators_.add(define_custom(custom));
  file_ = source([&](const ir::Function& function, std::vector<Value> arguments) {
    interpret::Interpreter interpreter(operators_);
    return run(interpreter, function, std::move(arguments));
  });
}

Value Engine::run(const ir::Function& function, std::vector<Value> arguments) {
  std::optional<runtime::Runner> runner;
  if (compile_) runner.emplace(plans_);
  interpret::Interpreter interpreter(operators_, runner ? &*runner : nullptr);
  return run(interpreter, function, std::move(arguments));
}

Value Engine::run(interpret::Interpreter& interpreter, const ir::Function& function, std::vector<Value> arguments) {
  const ContextScope scope;
  context() = {.pool = &pool_, .observer = context().observer, .default_dtype = default_dtype_, .winograd = winograd_};
  try {
    return interpreter.call(function, std::move(arguments));
  } catch (Error& error) {
    if (!file_.root) throw;
    interpret::explain(error, *file_.root, interpreter.trace());
    list_missing_operators(error, interpreter.trace());
    throw;
  }
}

/// Someone who meets one missing operator wants to know of the others before mending it.
void Engine::list_missing_operators(Error& error, const interpret::Trace& trace) const {
  const ir::Node* node = trace.empty() ? nullptr : trace.back().node;
  if (node == nullptr || node->kind != ir::Node::Kind::Operator || operators_.has(node->name)) return;
  error.add_note("the model's code names these unsupported operators, which you can supply as custom ones:");
  for (const auto& [name, locations] : find_missing_operators(*file_.root, operators_)) {
    constexpr size_t kMostListed = 3;
    const std::span<const std::string> listed(locations.data(), std::min(locations.size(), kMostListed));
    error.add_note(fmt::format("  {}, {} use{}: {}{}", name, locations.size(), locations.size() == 1 ? "" : "s",
                               join(listed), locations.size() > kMostListed ? ", ..." : ""));
  }
}

}  // namespace rush
