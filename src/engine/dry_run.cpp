#include "engine/dry_run.h"

#include <algorithm>
#include <unordered_set>

#include "ops/aten/random/generator.h"
#include "program/ir/instance.h"

namespace rush {
namespace {

std::vector<Value> parts_of(const Value& value) {
  if (value.is_tensor()) return {Tensor(value.tensor().storage(), value.tensor().type(), value.tensor().offset())};
  std::vector<Value> parts;
  if (value.is_object()) {
    const auto* owner = dynamic_cast<const nn::Module*>(value.object().get());
    for (const nn::Member& member : owner != nullptr ? owner->members() : std::vector<nn::Member>())
      parts.push_back(member.get());
    return parts;
  }
  if (!value.is_dict()) return value.items();
  for (const auto& [key, item] : value.dict().entries()) parts.insert(parts.end(), {key, item});
  return parts;
}

bool unchanged(const Value& a, const Value& b) {
  return a.kind() == b.kind() && (a.identity() != nullptr ? a.identity() == b.identity() : repr(a) == repr(b));
}

}  // namespace

DryRun::DryRun(std::span<const Value> roots)
    : first_random_position_(ops::Draws(0).first()), random_position_(first_random_position_) {
  std::vector<Value> pending(roots.begin(), roots.end());
  std::unordered_set<const void*> seen = {nullptr};
  while (!pending.empty()) {
    const Value value = std::move(pending.back());
    pending.pop_back();
    if (!seen.insert(value.identity()).second) continue;
    const std::vector<Value>& parts = snapshots_.emplace_back(Snapshot{value, parts_of(value)}).parts;
    if (!value.is_tensor()) pending.insert(pending.end(), parts.begin(), parts.end());
  }
  context().observer = this;
  context().random_position = &random_position_;
}

void DryRun::before_write(Storage& storage) {
  if (outer_ != nullptr) outer_->before_write(storage);
  if (overwritten_.contains(&storage)) return;
  const ContextScope scope;
  context().transfers = nullptr;  // A real call wouldn't make this copy.
  const std::byte* contents = storage.data();
  overwritten_[&storage] = {storage.shared_from_this(), {contents, contents + storage.size()}};
}

void DryRun::keep() {
  context().random_position = outer_random_position_;
  const ops::Draws drawn(random_position_ - first_random_position_);
  snapshots_.clear();
  overwritten_.clear();
}

bool DryRun::has_changes() const {
  return std::ranges::any_of(snapshots_, [](const Snapshot& snapshot) {
    if (snapshot.value.is_tensor()) return snapshot.value.tensor().type() != snapshot.parts[0].tensor().type();
    return !std::ranges::equal(snapshot.parts, parts_of(snapshot.value), unchanged);
  });
}

// Only what changed is touched, because a touch would invalidate the plans that took it as fixed.
void DryRun::restore(const Snapshot& snapshot) {
  const auto& [value, before] = snapshot;
  const std::vector<Value> now = parts_of(value);
  if (value.is_tensor()) {
    const Tensor& was = before[0].tensor();
    const Tensor& is = value.tensor();
    if (is.storage() != was.storage() || is.type() != was.type() || is.offset() != was.offset()) is.rebind(was);
  } else if (value.is_object()) {
    ir::Instance* instance = ir::Instance::find(value);
    for (size_t slot = 0; instance != nullptr && slot < before.size(); ++slot) {
      if (!unchanged(before[slot], now[slot])) instance->set(slot, before[slot]);
    }
  } else if (std::equal(before.begin(), before.end(), now.begin(), now.end(), unchanged)) {
    return;
  } else if (value.is_list()) {
    value.list().edit() = before;
  } else {
    value.dict().clear();
    for (size_t i = 0; i < before.size(); i += 2) value.dict().set(before[i], before[i + 1]);
  }
}

// NOLINTNEXTLINE(bugprone-exception-escape): only running out of memory can throw here, and then nothing is safe.
void DryRun::undo() noexcept {
  random_position_ = first_random_position_;
  for (const auto& [address, contents] : overwritten_) {
    contents.storage->announce_write();
    std::ranges::copy(contents.bytes, contents.storage->overwrite_on(nullptr));
    contents.storage->update_on(contents.storage->device());
  }
  overwritten_.clear();
  for (const Snapshot& snapshot : snapshots_) restore(snapshot);
}

}  // namespace rush
