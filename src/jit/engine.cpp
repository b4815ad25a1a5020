#include "jit/engine.h"

#include <algorithm>
#include <chrono>

#include "base/check.h"
#include "base/context.h"
#include "core/conform.h"
#include "core/format.h"
#include "jit/missing_operators.h"
#include "ops/taping.h"
#include "runtime/runner.h"

namespace rush {
namespace {

ops::Operator define_custom(const CustomOperator& custom) {
  ops::Operator op = ops::parse_schema(custom.schema);
  check(custom.function != nullptr, "the custom operator {} has no function", op.name());
  op.kind = ops::Operator::Kind::Effect;
  op.body = [function = custom.function, type = op.signature.result, name = op.name()](ops::Args args) {
    const Value result = conform(function(args), type, "the result");
    return autograd::must_tape(args) ? autograd::mark_opaque(result, name, args) : result;
  };
  return op;
}

/// Ends a call that runs too long. Its clock starts with its first check, so a call that is one plan never reads it.
class Watchdog {
 public:
  Watchdog(double timeout, const std::function<void()>& check_interrupt)
      : timeout_(timeout), check_interrupt_(check_interrupt) {}

  void operator()() {
    constexpr double kInterval = 0.05;
    const Clock::time_point now = Clock::now();
    if (!start_) start_ = now;
    const double spent = std::chrono::duration<double>(now - *start_).count();
    check(timeout_ == 0 || spent < timeout_, "the call ran past its timeout of {:g} s", timeout_);
    if (!check_interrupt_ || spent < asked_at_ + kInterval) return;
    asked_at_ = spent;
    check_interrupt_();
  }

 private:
  using Clock = std::chrono::steady_clock;

  double timeout_;
  const std::function<void()>& check_interrupt_;
  std::optional<Clock::time_point> start_;
  double asked_at_ = 0;
};

}  // namespace

Engine::Engine(const LoadOptions& options)
    : compile_(options.compile),
      winograd_(options.winograd),
      default_dtype_(options.default_dtype),
      timeout_(options.timeout),
      check_interrupt_(options.check_interrupt),
      operators_(&ops::OperatorTable::builtin()),
      pool_(options.threads == 0 ? available_cores() : options.threads),
      plans_(operators_, this) {
  check(is_floating(default_dtype_), "the default dtype must be floating-point, but it is {}", default_dtype_);
  check(timeout_ >= 0, "the timeout must be a number of seconds, but it is {}", timeout_);
  for (const CustomOperator& custom : options.operators) operators_.add(define_custom(custom));
}

ScriptModule Engine::make_module(Source source, const LoadOptions& options) {
  const auto engine = std::make_shared<Engine>(options);
  engine->file_ = source([&](const ir::Function& function, std::vector<Value> arguments) {
    interpret::Interpreter interpreter(engine->operators_, engine.get());
    return engine->run(interpreter, function, std::move(arguments));
  });
  const std::shared_ptr<ir::Instance> root = std::move(engine->file_.root);
  engine->root_class_ = root->class_name();
  for (const auto& [path, module] : root->named_modules()) {
    auto* instance = module.as<ir::Instance>();
    if (instance != nullptr && !instance->executor) instance->executor = engine;
  }
  return *ScriptModule::of(root);
}

const ir::Function& method_named(const ir::Instance& module, std::string_view name) {
  if (const ir::Function* function = module.find_method(name)) return *function;
  const std::string names = join(module.cls()->methods, [](auto* method) { return method->signature().name; });
  fail("{} has no method '{}'. {}", module.type_name(), name == "__call__" ? "forward" : name,
       names.empty() ? "It has none" : "Its methods are " + names);
}

Value Engine::call(ir::Instance& self, std::string_view method, const Arguments& arguments) {
  if (retyper) retyper->before_calling(self, method == "__call__" ? "forward" : method, arguments);
  const std::shared_ptr<const ir::Class> cls = self.cls();
  const ir::Function& function = method_named(self, method == "__call__" ? "forward" : method);
  const Value module = std::shared_ptr<Object>(self.shared_from_this());
  std::vector<Value> given = conform_arguments(module, function.signature(), arguments);
  if (method != "__call__" || (cls->pre_hooks.empty() && cls->hooks.empty())) return run(function, std::move(given));

  // The hooks that were saved with the model. A parent's code runs those of its children itself.
  Tuple inputs(std::vector(given.begin() + 1, given.end()));
  for (const ir::Function* hook : cls->pre_hooks) {
    const Value changed = run(*hook, {module, inputs});
    if (!changed.is_none()) inputs = changed.is_tuple() ? changed.tuple() : Tuple{changed};
  }
  Value result = call(self, "forward", Arguments(inputs.items()));
  for (const ir::Function* hook : cls->hooks) {
    Value changed = run(*hook, {module, inputs, result});
    if (!changed.is_none()) result = std::move(changed);
  }
  return result;
}

const ir::Function& Engine::adopt(std::shared_ptr<const ir::Function> function) {
  return *adopted_.emplace_back(std::move(function));
}

Value Engine::run(const ir::Function& function, std::vector<Value> arguments) {
  std::optional<runtime::Runner> runner;
  if (compile_) runner.emplace(plans_);
  interpret::Interpreter interpreter(operators_, this, runner ? &*runner : nullptr);
  return run(interpreter, function, std::move(arguments));
}

Value Engine::run(interpret::Interpreter& interpreter, const ir::Function& function, std::vector<Value> arguments) {
  const ContextScope scope;
  context() = {.pool = &pool_,
               .observer = context().observer,
               .default_dtype = default_dtype_,
               .grad_enabled = context().grad_enabled,
               .winograd = winograd_};
  Watchdog watchdog(timeout_, check_interrupt_);
  interpreter.checkpoint = timeout_ > 0 || check_interrupt_ ? std::function<void()>(std::ref(watchdog)) : nullptr;
  const Value self = arguments.empty() ? Value() : arguments[0];  // It must outlive the explanation of an error.
  try {
    return interpreter.call(function, std::move(arguments));
  } catch (Error& error) {
    const nn::Module* root = nn::as_module(self);
    if (root_class_.empty() || root == nullptr) throw;
    interpret::explain(error, *root, interpreter.trace());
    list_missing_operators(error, *root, interpreter.trace());
    throw;
  }
}

/// Someone who meets one missing operator wants to know of the others before mending it.
void Engine::list_missing_operators(Error& error, const nn::Module& root, const interpret::Trace& trace) const {
  const ir::Node* node = trace.empty() ? nullptr : trace.back().node;
  if (node == nullptr || node->kind != ir::Node::Kind::Operator || operators_.has(node->name)) return;
  error.add_note("the model's code names these unsupported operators, which you can supply as custom ones:");
  for (const auto& [name, locations] : find_missing_operators(root, operators_)) {
    constexpr size_t kMostListed = 3;
    const std::span<const std::string> listed(locations.data(), std::min(locations.size(), kMostListed));
    error.add_note(fmt::format("  {}, {} use{}: {}{}", name, locations.size(), locations.size() == 1 ? "" : "s",
                               join(listed), locations.size() > kMostListed ? ", ..." : ""));
  }
}

}  // namespace rush
