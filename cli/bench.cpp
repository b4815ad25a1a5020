#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "rushlight/base/instruction_set.h"
#include "rushlight/jit/devices.h"

namespace rush::cli {
namespace {

class Stopwatch {
 public:
  /// The seconds since the last lap.
  double lap() {
    const auto last = std::exchange(start_, std::chrono::steady_clock::now());
    return std::chrono::duration<double>(start_ - last).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

struct Timings {
  int threads = 0;
  double load = 0;
  double first_call = 0;
  std::vector<double> calls;  ///< Sorted.

  double percentile(size_t percent) const { return calls[(calls.size() - 1) * percent / 100]; }
};

std::vector<double> time_calls(const std::function<void()>& call, double seconds) {
  constexpr size_t kFewest = 3, kMost = 10'000'000;
  std::vector<double> times;
  double spent = 0;
  while (times.size() < kFewest || (spent < seconds && times.size() < kMost)) {
    Stopwatch watch;
    call();
    spent += times.emplace_back(watch.lap());
  }
  std::ranges::sort(times);
  return times;
}

void print_timings(const Timings& timings) {
  const std::string spread =
      fmt::format("the median of {} calls on {} thread{} with {}; best {}, 99th percentile {}",
                  show_count(timings.calls.size()), timings.threads, timings.threads == 1 ? "" : "s", instruction_set(),
                  show_seconds(timings.percentile(0)), show_seconds(timings.percentile(99)));
  print_table({{"load", show_seconds(timings.load)},
               {"first call", show_seconds(timings.first_call)},
               {"steady state", show_seconds(timings.percentile(50)), spread}},
              "<><");
}

std::vector<Profile::Step> rows_of(const Profile& profile, const std::string& grouping) {
  using enum Profile::Grouping;
  return grouping.empty() ? profile.steps
                          : profile.totals(grouping == "step"     ? Step
                                           : grouping == "module" ? Module
                                                                  : Operator);
}

void print_profile(const Profile& profile, const std::string& grouping) {
  Profile::Step total{.operation = "total"};
  for (const Profile::Step& step : profile.steps) {
    total.seconds += step.seconds;
    total.flops += step.flops;
    total.bytes += step.bytes;
  }
  const bool has_steps = grouping.empty() || grouping == "step";
  Table rows = {has_steps ? Table::value_type{"plan", "module", "operation", "result"} : Table::value_type{grouping}};
  rows[0].insert(rows[0].end(), {"runs", "time", "share", "GFLOP/s", "GB/s"});
  const auto add_row = [&](const Profile::Step& step, const std::string& plan, const std::string& runs) {
    const bool timed = step.seconds > 0;
    const auto rate = [&](double amount) {
      return timed && amount > 0 ? fmt::format("{:.1f}", amount / step.seconds / 1e9) : "";
    };
    const std::string name = step.operation + step.module;
    rows.push_back(has_steps ? Table::value_type{plan, step.module, step.operation, step.result}
                             : Table::value_type{name.empty() ? "(root)" : name});
    rows.back().insert(rows.back().end(), {runs, show_seconds(step.seconds),
                                           fmt::format("{:.1f}%", timed ? 100 * step.seconds / total.seconds : 0),
                                           rate(step.flops), rate(step.bytes)});
  };
  for (const Profile::Step& step : rows_of(profile, grouping)) {
    add_row(step, step.plan < 0 ? "-" : std::to_string(step.plan), show_count(step.runs));
  }
  add_row(total, "", "");
  say(stdout, "\n");
  print_table(rows, has_steps ? "><<<>>>>>" : "<>>>>>");

  for (size_t i = 0; i < profile.plans.size(); ++i) {
    const Profile::Plan& plan = profile.plans[i];
    say(stdout, "\nplan {}: {} run{} a call, in an arena of {}\n  begins at {}\n", i, show_count(plan.runs),
        plan.runs == 1 ? "" : "s", show_bytes(plan.arena_bytes), plan.begins);
    if (plan.ends.empty()) {
      say(stdout, "  ends with its block\n");
    } else {
      say(stdout, "  ends at {}: {}\n", plan.ends, plan.reason);
    }
  }
}

Dict report(const Timings& timings, const std::optional<Profile>& profile, const std::string& grouping) {
  const Dict result = {{"threads", timings.threads},
                       {"instruction_set", std::string(instruction_set())},
                       {"load_seconds", timings.load},
                       {"first_call_seconds", timings.first_call},
                       {"calls", timings.calls.size()},
                       {"best_seconds", timings.percentile(0)},
                       {"median_seconds", timings.percentile(50)},
                       {"p99_seconds", timings.percentile(99)}};
  if (!profile) return result;
  const List steps, plans;
  for (const Profile::Step& step : rows_of(*profile, grouping)) {
    steps.edit().emplace_back(Dict{{"operation", step.operation},
                                   {"module", step.module},
                                   {"result", step.result},
                                   {"plan", step.plan < 0 ? Value() : Value(step.plan)},
                                   {"runs", step.runs},
                                   {"seconds", step.seconds},
                                   {"flops", step.flops},
                                   {"bytes", step.bytes}});
  }
  for (const Profile::Plan& plan : profile->plans) {
    plans.edit().emplace_back(Dict{{"begins", plan.begins},
                                   {"ends", plan.ends},
                                   {"reason", plan.reason},
                                   {"runs", plan.runs},
                                   {"arena_bytes", plan.arena_bytes}});
  }
  result.set("steps", steps);
  result.set("plans", plans);
  return result;
}

}  // namespace

void bench(const Request& request) {
  Stopwatch watch;
  const ScriptModule model = open_model(request.model, request.options);
  Timings timings{.threads = model.threads(), .load = watch.lap()};
  const Call call(model, request);
  watch.lap();  // Reading the inputs is no part of either figure.
  const auto call_and_wait = [&, device = Device{request.options.device}] {
    call();
    synchronize(device);
  };
  call_and_wait();
  timings.first_call = watch.lap();
  timings.calls = time_calls(call_and_wait, request.seconds);

  const std::optional<Profile> profile = request.profile ? std::optional(call.profile()) : std::nullopt;
  if (request.json) return print_json(report(timings, profile, request.grouping));
  print_timings(timings);
  if (profile) print_profile(*profile, request.grouping);
}

}  // namespace rush::cli
