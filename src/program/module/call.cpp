#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/context.h"
#include "base/fork.h"
#include "base/settings.h"
#include "core/layout.h"
#include "core/storage.h"
#include "core/tracer.h"
#include "program/module/access.h"
#include "program/module/hook.h"
#include "program/module/tree.h"
#include "rushlight/module/extension.h"

namespace rush::nn {
namespace {

/// A value like this one that holds no tensor's memory. Objects, and whatever lies very deep, become None.
Value outline(const Value& value, int depth = 0) {
  constexpr int kDeepest = 8;
  if (value.identity() == nullptr) return value;
  if (value.is_object() || depth == kDeepest) return {};
  if (value.is_tensor()) {
    const TensorType& type = value.tensor().type();
    return Tensor(Storage::symbolic(extent(type) * size_of(type.dtype)), type);
  }
  return value.map_items([&](const Value& item) { return outline(item, depth + 1); });
}

/// `positional`, followed by the named arguments of `from` with `change` applied.
template <typename Change>
Arguments with_keywords(const std::vector<Value>& positional, const Arguments& from, const Change& change) {
  Arguments result(positional);
  const size_t first = from.values().size() - from.keywords().size();
  for (size_t i = 0; i < from.keywords().size(); ++i)
    result.add(kw(from.keywords()[i], change(from.values()[first + i])));
  return result;
}

std::vector<Value> positional_of(const Arguments& arguments) {
  return {arguments.values().begin(), arguments.values().end() - arguments.keywords().size()};
}

Arguments outline_call(const Arguments& arguments) {
  return with_keywords(outline(List(positional_of(arguments))).items(), arguments,
                       [](const Value& value) { return outline(value); });
}

}  // namespace

Value Module::call(const Arguments& arguments, std::string_view method) {
  const Use use(*this);
  const auto whole_call = [&] {
    if (!is_forward(method) || !has_hooks()) return run(method, arguments);
    return with_hooks(arguments, [&](const Arguments& given) { return run(method, given); });
  };
  std::optional<SharedThreads> threads;
  if (!is_sealed()) threads.emplace();
  if (Tracer* tracer = context().tracer) {
    return is_opaque() ? tracer->call_module(self().ptr(), arguments, whole_call)
                       : tracer->call_method(self().ptr(), method, arguments, whole_call);
  }
  if (is_opaque()) {
    auto outlined = std::make_shared<const Arguments>(outline_call(arguments));
    const NoFork no_fork;
    const std::lock_guard lock(access_->last_call_mutex);
    last_call_.swap(outlined);
  }
  return whole_call();
}

Value Module::call_base(const Arguments& arguments) {
  const Use use(*this);
  return invoke("forward", arguments);
}

Value Module::run(std::string_view method, const Arguments& arguments) {
  const bool is_overridden = extension_ && extension_->overrides_forward() && is_forward(method);
  return is_overridden ? extension_->forward(*this, arguments) : invoke(method, arguments);
}

Value Module::invoke(std::string_view method, const Arguments& /*arguments*/) {
  fail("{} has no method '{}'", type_name(), is_forward(method) ? "forward" : method);
}

bool Module::has_method(std::string_view name) const { return is_forward(name); }

bool Module::is_opaque() const {
  return !is_sealed() && ((extension_ && extension_->overrides_forward()) || code().empty());
}

std::optional<Arguments> Module::last_call() const {
  const NoFork no_fork;
  const std::lock_guard lock(access_->last_call_mutex);
  return last_call_ ? std::optional(*last_call_) : std::nullopt;
}

bool Module::has_hooks() const {
  return std::ranges::any_of(hooks_, [](const auto& hook) { return !hook->is_removed(); });
}

Value Module::with_hooks(const Arguments& arguments, const std::function<Value(const Arguments&)>& forward) {
  // Copied, since a hook may add or remove hooks, itself among them.
  std::vector<HookHandle::Hook> hooks;
  hooks.reserve(hooks_.size());
  for (const auto& hook : hooks_) hooks.push_back(*hook);

  const Tuple given(positional_of(arguments));
  Tuple inputs = given;
  for (const HookHandle::Hook& hook : hooks) {
    const Value changed = hook.before ? hook.before(*this, inputs) : Value();
    if (!changed.is_none()) inputs = changed.is_tuple() ? changed.tuple() : Tuple(std::vector{changed});
  }
  Value output = inputs.identity() == given.identity()
                     ? forward(arguments)
                     : forward(with_keywords(inputs.items(), arguments, std::identity()));
  for (const HookHandle::Hook& hook : hooks) {
    Value changed = hook.after ? hook.after(*this, inputs, output) : Value();
    if (!changed.is_none()) output = std::move(changed);
  }
  return output;
}

HookHandle Module::add_hook(ForwardPreHook before, ForwardHook after) {
  check(before || after, "the hook has no function");
  check<UnsupportedError>(has_method("forward"), "{} is never called, so a hook on it would never run", type_name());
  const Edit edit(*this, Reach::Own);
  std::erase_if(hooks_, [](const auto& hook) { return hook->is_removed(); });
  HookHandle handle;
  handle.hook_ = hooks_.emplace_back(
      std::make_shared<HookHandle::Hook>(HookHandle::Hook{std::move(before), std::move(after), access_, version_}));
  note_rearrangement();
  touch();
  return handle;
}

HookHandle Module::register_forward_pre_hook(ForwardPreHook hook) { return add_hook(std::move(hook), nullptr); }
HookHandle Module::register_forward_hook(ForwardHook hook) { return add_hook(nullptr, std::move(hook)); }

void HookHandle::remove() const {
  const std::shared_ptr<Hook> hook = hook_.lock();
  const std::shared_ptr<Access> owner = hook ? hook->owner.lock() : nullptr;
  if (!owner) return;
  Hook removed;  // The user's function is destroyed after the edit.
  const Edit edit(*owner);
  std::swap(hook->before, removed.before);
  std::swap(hook->after, removed.after);
  note_rearrangement();
  std::atomic_ref(*hook->owner_version).fetch_add(1, std::memory_order_relaxed);  // Plans may now span the module.
}

}  // namespace rush::nn
