#include "engine/engine.h"

#include <algorithm>
#include <new>

#include "backends/cpu/backend.h"
#include "base/check.h"
#include "base/context.h"
#include "base/thread_pool.h"
#include "base/watchdog.h"
#include "compiler/cache/runner.h"
#include "compiler/device_backend.h"
#include "core/conform.h"
#include "core/format.h"
#include "engine/dry_run.h"
#include "engine/missing_operators.h"
#include "ops/dispatch/taping.h"
#include "rushlight/base/instruction_set.h"
#include "rushlight/jit/devices.h"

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

Tf32 tf32_for(std::optional<bool> is_allowed) {
  return !is_allowed ? Tf32::Convolutions : *is_allowed ? Tf32::All : Tf32::None;
}

/// The module whose device a call runs on, or null for the CPU.
const ir::Instance* receiver_of(const Values& arguments) {
  return arguments.empty() || !Accelerator::any_exists() ? nullptr : ir::Instance::find(arguments[0]);
}

}  // namespace

Engine::Engine(const LoadOptions& options)
    : target_{&cpu::backend(), &cpu::backend(), team_size(options.threads), options.winograd, tf32_for(options.tf32)},
      first_device_{options.device},
      options_(options),
      budget_(std::make_shared<Budget>(options.limits, options.max_memory)),
      operators_(&ops::OperatorTable::builtin()) {
  target_.skips_padding = options.skip_padding;
  instruction_set();  // A bad setting shows before the file is read.
  check(options.compile || !options_.realtime, "a real-time model must be compiled");
  check(is_floating(options_.default_dtype), "the default dtype must be floating-point, but it is {}",
        options_.default_dtype);
  check(options_.timeout >= 0, "the timeout must be a number of seconds, but it is {}", options_.timeout);
  for (const CustomOperator& custom : options.operators) operators_.add(define_custom(custom));
  synchronize(first_device_);  // A missing GPU shows before the file is read.
  if (!options.compile) return;
  plans_ = std::make_shared<compiler::PlanCache>(
      operators_,
      compiler::PlanCache::Options{this, compiler::Diagnostics::from_environment(target_), options_.realtime});
  budget_->reclaim_from(plans_);
}

ScriptModule Engine::make_module(Source source, const LoadOptions& options) {
  const auto engine = std::make_shared<Engine>(options);
  const ContextScope scope;
  context().threads = engine->threads();
  context().budget = engine->budget_.get();
  engine->file_ = source([&](const ir::Function& function, Values arguments) {
    interpret::Interpreter interpreter(engine->operators_, engine.get());
    return engine->run(interpreter, function, std::move(arguments));
  });
  const std::shared_ptr<ir::Instance> root = std::move(engine->file_.root);
  engine->root_class_ = root->class_name();
  for (const auto& [path, module] : root->named_modules()) {
    auto* instance = module.as<ir::Instance>();
    if (instance != nullptr && !instance->executor) instance->executor = engine;
  }
  if (options.device != "cpu") to(root->self(), engine->first_device_);
  return *ScriptModule::of(root);
}

compiler::Target Engine::target(const ir::Instance* module) const {
  compiler::Target target = target_;
  target.threads = threads();
  if (module != nullptr && module->device != nullptr) target.backend = &compiler::DeviceBackend::of(*module->device);
  return target;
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
  Values given = conform_arguments(module, function.signature(), arguments);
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

void Engine::compile(const ir::Function& method, const Values& arguments) {
  if (!plans_) return;
  options_.realtime ? compiled_calls_.add(*this, method, arguments) : precompile(*this, method, arguments);
}

Value Engine::run(const ir::Function& function, Values arguments, const Value* outputs) {
  const bool may_plan = !options_.realtime || DryRun::is_under_way();
  const Values given = may_plan ? Values() : arguments;
  const auto was_compiled = [&] { return compiled_calls_.includes(function, given); };
  std::optional<compiler::Runner> runner;
  if (plans_) {
    runner.emplace(*plans_, target(receiver_of(arguments)));
    if (!may_plan) runner->was_compiled = was_compiled;
    if (outputs != nullptr) runner->offer = {&function.graph().body, outputs};
  }
  interpret::Interpreter interpreter(operators_, this, runner ? &*runner : nullptr);
  return run(interpreter, function, std::move(arguments));
}

Value Engine::run(interpret::Interpreter& interpreter, const ir::Function& function, Values arguments) {
  const ContextScope scope;
  Watchdog watchdog(options_.timeout, options_.check_interrupt, context().watchdog);
  context() = {.threads = threads(),
               .observer = context().observer,
               .budget = budget_.get(),
               .watchdog = watchdog.is_needed() ? &watchdog : nullptr,
               .random_position = context().random_position,
               .device = target(receiver_of(arguments)).backend->device(),
               .transfers = context().transfers,
               .default_dtype = options_.default_dtype,
               .grad_enabled = context().grad_enabled,
               .in_model = true,
               .winograd = target_.winograd,
               .tf32 = target_.tf32};
  const Value self = arguments.empty() ? Value() : arguments[0];  // It must outlive the explanation of an error.
  try {
    return interpreter.call(function, std::move(arguments));
  } catch (Error& error) {
    context().watchdog = nullptr;
    const nn::Module* root = nn::as_module(self);
    if (root_class_.empty() || root == nullptr) throw;
    interpret::explain(error, *root, interpreter.trace());
    list_missing_operators(error, *root, interpreter.trace());
    throw;
  } catch (const std::bad_alloc&) {
    fail("out of memory");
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
