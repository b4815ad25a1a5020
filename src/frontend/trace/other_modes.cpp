// The part of LiveTrace that records the modes in which nobody has called it yet.

#include <algorithm>
#include <stdexcept>

#include "base/fork.h"
#include "base/settings.h"
#include "core/format.h"
#include "frontend/trace/live_trace.h"
#include "frontend/trace/structure.h"
#include "ops/dispatch/dispatch.h"
#include "program/module/access.h"

namespace rush::tracing {
namespace {

/// Lets a submodule that is switched, copied or saved on its own ask that of the whole trace.
class PartOfTrace final : public nn::Extension, public nn::LazyModes {
 public:
  explicit PartOfTrace(std::weak_ptr<LiveTrace> whole) : whole_(std::move(whole)) {}

  void record_other_modes() override {
    if (const std::shared_ptr<LiveTrace> whole = whole_.lock()) whole->record_other_modes();
  }

  const std::string& class_name() const override { return no_name_; }
  bool overrides_forward() const override { return false; }
  Value forward(nn::Module& module, const Arguments& arguments) override { return module.call_base(arguments); }
  nn::Arity arity() const override { return {}; }
  std::shared_ptr<Extension> copy() const override { return nullptr; }

 private:
  std::weak_ptr<LiveTrace> whole_;
  std::string no_name_;
};

}  // namespace

void LiveTrace::put_off_other_modes(Example example) {
  // Each costs a copy of its tensors, and a run of the function when the other modes are wanted.
  constexpr int kMostUnasked = 8;
  example.arguments = map_every_tensor(example.arguments, unheard_twin);
  examples_.push_back(std::move(example));
  if (std::ranges::count(examples_, false, &Example::is_asked_for) > kMostUnasked)
    examples_.erase(std::ranges::find(examples_, false, &Example::is_asked_for));
  has_all_modes_ = false;
  mirror_.at("")->executor->has_warned_of_mode = true;  // A flag that is a constant in its code is meant to be.
  for (const auto& [path, flag] : mirror_.flags()) {
    const std::shared_ptr<ir::Instance> part = mirror_.at(path);
    if (!path.empty() && part && !part->extension()) part->extend(std::make_shared<PartOfTrace>(weak_from_this()));
  }
}

/// Modules that only train mode calls, such as an auxiliary head, show their own eval mode only in this mixture.
Modes LiveTrace::with_extras_in_eval(size_t example) const {
  Flags read[2];
  for (const Recorded& each : recorded_) {
    if (each.path.example == example && each.path.modes.exceptions.empty())
      read[each.path.modes.usual ? 1 : 0] = each.path.flags;
  }
  Modes modes{true};
  for (const auto& [path, flag] : read[1]) {
    if (!read[0].empty() && !read[0].contains(path)) modes.exceptions.insert(path);
  }
  return modes;
}

void LiveTrace::try_recording(const Example& example, const Modes& modes) {
  std::string failure;
  const auto succeeds = [&](const Example& each) {
    const auto note = [&](std::string_view message) {
      if (failure.empty()) failure = message.substr(0, message.find('\n'));
    };
    // Other exceptions, such as an interruption, are no fault of the mode.
    try {
      record(each, &modes);
      return true;
    } catch (const Error& error) {
      note(error.what());
    } catch (const std::logic_error& error) {
      note(error.what());
    } catch (const std::runtime_error& error) {
      note(error.what());
    }
    return false;
  };
  if (succeeds(example)) return;
  // Batch norm can't train on one value, and most examples are a batch of one.
  Example doubled = example;
  bool has_grown = false;
  doubled.arguments = map_every_tensor(example.arguments, [&](const Tensor& x) {
    if (x.dim() == 0 || x.size(0) != 1) return x;
    has_grown = true;
    return ops::call("aten::cat", List{x, x});
  });
  if (!has_grown || !succeeds(doubled))
    obstacle_ = fmt::format("Tracing it in {} mode failed: {}", modes.usual ? "train" : "eval", failure);
}

void LiveTrace::record_other_modes() {
  const std::shared_ptr<ir::Instance> root = mirror_.at("");
  if (has_all_modes_ || root == nullptr) return;
  const nn::Edit edit(*root, nn::Reach::Own, nn::Edit::Forks::Proceed);
  if (has_all_modes_) return;
  const SharedThreads threads;
  context().tracer = nullptr;
  obstacle_.clear();
  std::vector<Modes> wanted = {{false}, {true}};
  for (const Example& example : examples_) wanted.push_back(example.tried[0]);
  const auto try_once = [&](Example& example, const Modes& modes) {
    if (std::ranges::count(example.tried, modes) > 0) return;
    try_recording(example, modes);
    example.tried.push_back(modes);
  };
  for (Example& example : examples_) {
    for (const Modes& modes : wanted) try_once(example, modes);
  }
  const Modes extras_in_eval = with_extras_in_eval(examples_.front().number);
  for (Example& example : examples_) try_once(example, extras_in_eval);
  try {
    const NoFork no_fork;
    write();
  } catch (const UnsupportedError& error) {
    forget_other_modes(error.what());
  }
  has_all_modes_ = true;
}

void LiveTrace::forget_other_modes(const std::string& obstacle) {
  const nn::Edit edit(*mirror_.at(""), nn::Reach::Own);
  if (std::erase_if(recorded_, [](const Recorded& each) { return each.is_of_another_mode; }) == 0) return;
  for (Example& example : examples_) example.tried.resize(1);
  obstacle_ = obstacle;
  has_all_modes_ = false;
  write();
}

size_t LiveTrace::count_flags_held(const Path& path) const {
  return std::ranges::count_if(path.flags, [&](const Flags::value_type& flag) {
    return mirror_.mode_at(flag.first).value_or(flag.second) == flag.second;
  });
}

bool LiveTrace::has_path_for_modes() const {
  return std::ranges::any_of(
      recorded_, [&](const Recorded& each) { return count_flags_held(each.path) == each.path.flags.size(); });
}

/// What a call has written before its guard fails must be taken back. The paths of the opposite modes don't count, so
/// batch norm's writes cost nothing in eval mode.
bool LiveTrace::needs_undo() const {
  return std::ranges::any_of(recorded_, [&](const Recorded& each) {
    const Path& path = each.path;
    if (!path.writes_outside) return false;
    const size_t held = count_flags_held(path);
    if (held == path.flags.size()) return std::ranges::count(path.events, Event::Kind::Guard, &Event::kind) > 1;
    return held > 0 || !has_path_for_modes();
  });
}

}  // namespace rush::tracing
