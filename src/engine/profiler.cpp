#include "engine/profiler.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <set>

#include "base/check.h"
#include "compiler/cache/runner.h"
#include "core/format.h"
#include "core/layout.h"
#include "core/nested.h"
#include "engine/dry_run.h"
#include "program/module/tree.h"

namespace rush {
namespace {

double bytes_in(const Tensor& x) {
  return static_cast<double>(distinct_sizes(x.type()).product()) * size_of(x.dtype());
}

double bytes_in(std::span<const Value> values) {
  double bytes = 0;
  for (const Value& value : values) for_each_tensor(value, [&](const Tensor& x) { bytes += bytes_in(x); });
  return bytes;
}

double bytes_moved_by(const compiler::Instruction& instruction) {
  const std::span<const Value> args = instruction.args;
  // An update changes as much as it reads, and a lookup reads as much of its table as it writes.
  if (instruction.is_update()) return 2 * bytes_in(args.subspan(1));
  double written = 0;
  for (const Tensor& y : instruction.results) written += bytes_in(y);
  const bool is_lookup = instruction.is("aten::index_select") || instruction.is("aten::gather");
  return is_lookup ? 2 * written + bytes_in(args.subspan(1)) : written + bytes_in(args);
}

/// An interpreter that writes down what one call does.
class Profiler final : public interpret::Interpreter, compiler::PlanListener, public TransferListener {
 public:
  Profiler(Engine& engine, const nn::Module& root)
      : Interpreter(engine.operators(), &engine),
        target_(engine.target(dynamic_cast<const ir::Instance*>(&root))),
        paths_(nn::paths_by_module(root)) {
    if (engine.plans() != nullptr)
      use_runner(plan_runner_.emplace(*engine.plans(), target_, static_cast<PlanListener*>(this)));
  }

  Profile take() { return std::move(profile_); }

 private:
  void ran(const std::shared_ptr<const compiler::Plan>& plan, const interpret::Site& start,
           std::span<const double> seconds, const compiler::Frame&) override {
    const compiler::Conversion& conversion = plan->conversion();
    const auto [entry, is_new] = plans_.emplace(plan, profile_.plans.size());
    if (is_new) {
      Profile::Plan& described = profile_.plans.emplace_back(Profile::Plan{describe(start)});
      if (plan->executable() != nullptr)
        described.arena_bytes = plan->executable()->arena_size() + plan->executable()->device_arena_size();
      if (conversion.obstacle) {
        described.ends = describe(conversion.obstacle->site);
        described.reason = (conversion.has_failed() ? "compiling failed: " : "") + conversion.obstacle->reason;
      }
    }
    ++profile_.plans[entry->second].runs;
    if (seconds.empty()) return;
    const double* time = seconds.data();
    for (const auto& [instruction, backend, flops] : plan->executable()->stages()) {
      const std::string where = backend == target_.backend ? "" : fmt::format(" on the {}", backend->name());
      count({instruction, nullptr}, instruction->label + where, conversion.origins->at(instruction->origin).back(),
            describe(instruction->results[0].type()), entry->second, *time++, flops, bytes_moved_by(*instruction));
    }
  }

  void copied(const Accelerator* to, int64_t bytes, double seconds) override {
    const std::string operation = fmt::format("copy to {}", to != nullptr ? to->name() : "the cpu");
    count({trace_.back().node, trace_.back().module, to == nullptr ? bytes + 1 : -bytes - 1}, operation, trace_.back(),
          fmt::format("{} bytes", bytes), -1, seconds, 0, bytes);
  }

  void fell_back(const ops::Operator& op) override { fallbacks_.insert(without_namespace(op.name())); }

  Value call_operator(const ir::Node& node, CallArguments arguments) override {
    fallbacks_.clear();
    const auto start = std::chrono::steady_clock::now();
    Value result = Interpreter::call_operator(node, arguments);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    const Value& first = result.is_tuple() && !result.items().empty() ? result[0] : result;
    const bool has_computed = first.is_tensor() && !is_view_of_argument(first.tensor(), node, arguments);
    if (has_computed || !fallbacks_.empty()) {
      const std::string where = fallbacks_.empty() ? "" : fmt::format(" with {} on the cpu", join(fallbacks_));
      count({&node, trace_.back().module}, std::string(without_namespace(node.name)) + where, trace_.back(),
            first.is_tensor() ? describe(first.tensor().type()) : "", -1, elapsed.count(), 0,
            bytes_in(arguments.values) + bytes_in({&result, 1}));
    }
    return result;
  }

  /// Such an operator did no arithmetic, unless it works in place.
  static bool is_view_of_argument(const Tensor& result, const ir::Node& node, CallArguments arguments) {
    bool shares = false;
    for (const Value& argument : arguments.values) {
      for_each_tensor(argument, [&](const Tensor& x) { shares = shares || x.storage() == result.storage(); });
    }
    return shares && (!node.name.ends_with("_") || node.name == "aten::__getitem__");
  }

  struct StepKey {
    const void* code;
    const nn::Module* module;
    int64_t copy = 0;  // Tells apart the copies that one node makes, by their sizes and directions.

    friend auto operator<=>(const StepKey&, const StepKey&) = default;
  };

  void count(const StepKey& key, const std::string& operation, const interpret::Site& site, const std::string& result,
             int plan, double seconds, double flops, double bytes) {
    const auto [entry, is_new] = steps_.emplace(key, profile_.steps.size());
    if (is_new) {
      profile_.steps.push_back({operation, nn::join_path(paths_[site.module], site.node->module), result, plan});
    }
    Profile::Step& step = profile_.steps[entry->second];
    ++step.runs;
    step.seconds += seconds;
    step.flops += flops;
    step.bytes += bytes;
  }

  std::optional<compiler::Runner> plan_runner_;
  compiler::Target target_;
  std::map<const nn::Module*, std::string> paths_;
  std::map<std::shared_ptr<const compiler::Plan>, int> plans_;
  std::map<StepKey, size_t> steps_;
  std::set<std::string_view> fallbacks_;  // Of the operator that is running.
  Profile profile_;
};

bool same_steps(const Profile& a, const Profile& b) {
  return std::equal(a.steps.begin(), a.steps.end(), b.steps.begin(), b.steps.end(), [](const auto& x, const auto& y) {
    return x.operation == y.operation && x.result == y.result && x.runs == y.runs;
  });
}

}  // namespace

std::vector<Profile::Step> Profile::totals(Grouping grouping) const {
  std::vector<Step> all;
  std::map<std::string, size_t> places;
  for (const Step& step : steps) {
    if (grouping == Grouping::Step) {
      all.push_back(step);
      continue;
    }
    const std::string key =
        grouping == Grouping::Module ? step.module : step.operation.substr(0, step.operation.find('+'));
    const auto [place, is_new] = places.emplace(key, all.size());
    if (is_new) all.push_back(grouping == Grouping::Module ? Step{.module = key} : Step{.operation = key});
    Step& total = all[place->second];
    total.runs += step.runs;
    total.seconds += step.seconds;
    total.flops += step.flops;
    total.bytes += step.bytes;
  }
  std::ranges::stable_sort(all, std::greater(), &Step::seconds);
  return all;
}

Profile profile_call(Engine& engine, const ir::Function& function, const Values& arguments, int calls) {
  check(calls > 0, "a profile needs at least one call, but {} were asked for", calls);
  DryRun dry_run(arguments);
  Profile best;
  for (int call = 0; call < calls; ++call) {
    Profiler profiler(engine, *nn::as_module(arguments[0]));
    {
      const ContextScope scope;
      context().transfers = &profiler;
      engine.run(profiler, function, arguments);
    }
    dry_run.undo();
    Profile latest = profiler.take();
    if (same_steps(best, latest)) {
      for (size_t i = 0; i < best.steps.size(); ++i)
        latest.steps[i].seconds = std::min(latest.steps[i].seconds, best.steps[i].seconds);
    }
    best = std::move(latest);
  }
  return best;
}

}  // namespace rush
