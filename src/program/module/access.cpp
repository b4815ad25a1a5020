#include "program/module/access.h"

#include <pthread.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/check.h"
#include "base/mutex.h"
#include "base/waiting.h"

namespace rush::nn {
namespace {

// The parts of `Access::state`, from the low bits up.
constexpr uint64_t kUses = UINT32_MAX;
constexpr uint64_t kClaimed = uint64_t{1} << 32;     // An edit is running or waiting.
constexpr uint64_t kLinked = uint64_t{1} << 33;      // It knows its children, and so do all modules below it.
constexpr uint64_t kEverLinked = uint64_t{1} << 34;  // Other modules may point to it.
constexpr uint64_t kOneFork = uint64_t{1} << 35;     // Uses that were counted before the latest fork are void.

constinit uint64_t fork_epoch = 0;  // It changes only in a new child, which has one thread.
constinit thread_local Use* innermost_use = nullptr;

/// Advances when a thread that waits for a module should look again.
constinit std::atomic<uint32_t> access_changes = 0;

void announce_change() {
  ++access_changes;
  wake_all(access_changes);
}

bool is_linked(const Access& access) { return (access.state & kLinked) != 0; }

/// Adds all that the edges lead to from the modules in `found`.
template <typename Edges>
void add_reachable(std::unordered_set<Access*>& found, Edges Access::* edges) {
  for (std::vector<Access*> pending(found.begin(), found.end()); !pending.empty();) {
    const Access* from = pending.back();
    pending.pop_back();
    for (Access* to : from->*edges) {
      if (found.insert(to).second) pending.push_back(to);
    }
  }
}

}  // namespace

/// Decides who goes next, whenever a use can't simply count itself in.
class Arbiter {
 public:
  static Arbiter& get() {
    return made_once([] { return Arbiter(); });
  }

  void begin(Use& use, Reach reach);
  void begin(Edit& edit);
  void end(Edit& edit) noexcept;
  void forget(Access& access);
  static void after_fork_in_child();

 private:
  using Lock = std::unique_lock<Mutex>;

  static void drop_void_uses(Access& access);
  static bool is_own(const Edit* edit) { return edit->thread_ == std::this_thread::get_id(); }
  bool is_editing() const;
  bool is_being_edited(Access& access) const;
  bool may_run(const Edit& edit) const;
  void wait(Lock& lock, uint32_t seen, bool is_nested, Timeout timeout = {});

  bool link(const Module& root);
  bool try_link(const Module& root) noexcept;
  void unlink(Access& access);
  std::unordered_set<Access*> claims_of(const Edit& edit) const;
  void update_claims();
  void drop_unwanted_claims();
  void remove(Edit& edit);

  Mutex mutex_;
  std::vector<Edit*> edits_;  // Running and waiting.
  std::unordered_set<Access*> claimed_;
  std::set<std::pair<const void*, Access*>> parameter_holders_;
  int waiters_ = 0;
  int nested_waiters_ = 0;  // Those of them that wait inside a use or an edit.
};

void Arbiter::drop_void_uses(Access& access) {
  const uint64_t state = access.state;
  if (state < fork_epoch) access.state = fork_epoch | (state & (kOneFork - 1) & ~kUses);
}

bool Arbiter::is_editing() const {
  return std::ranges::any_of(edits_, [](const Edit* edit) { return edit->is_running_ && is_own(edit); });
}

/// By another thread.
bool Arbiter::is_being_edited(Access& access) const {
  return std::ranges::any_of(
      edits_, [&](const Edit* edit) { return edit->is_running_ && !is_own(edit) && edit->claimed_.contains(&access); });
}

void Arbiter::wait(Lock& lock, uint32_t seen, bool is_nested, Timeout timeout) {
  // Every cycle of waiting threads has one that is in the middle of an edit, and another that holds something too.
  if (is_editing()) {
    check(nested_waiters_ == 0,
          "another thread is using or editing this module, and may itself be waiting for the one that this thread is "
          "editing. Try again, or make the edits on one thread");
    timeout = std::min<std::chrono::nanoseconds>(timeout.value_or(std::chrono::seconds(1)), std::chrono::seconds(1));
  }
  ++waiters_;
  nested_waiters_ += is_nested ? 1 : 0;
  lock.unlock();
  wait_while(access_changes, seen, timeout);
  lock.lock();
  --waiters_;
  nested_waiters_ -= is_nested ? 1 : 0;
}

void Arbiter::begin(Use& use, Reach reach) {
  Access& access = use.access_;
  Lock lock(mutex_);
  drop_void_uses(access);
  // An edit that is waiting may be waiting for this thread, which must then go on.
  const bool is_nested = use.outer_ != nullptr || is_editing();
  const auto holds_back = [&](const Edit* edit) { return edit->holds_back_ && edit->claimed_.contains(&access); };
  for (;;) {
    const uint32_t seen = access_changes;
    const bool is_ready = reach == Reach::Own || is_linked(access) || link(use.module_);
    if (is_ready && !is_being_edited(access) && (is_nested || std::ranges::none_of(edits_, holds_back))) break;
    wait(lock, seen, is_nested);
  }
  ++access.state;
}

bool Arbiter::may_run(const Edit& edit) const {
  std::map<const Access*, uint64_t> paused;
  for (const Edit* other : edits_) {
    if (other != &edit && (edit.uses_ == nullptr || other->is_running_ || is_own(other))) continue;
    for (const Use* use = other->uses_; use != nullptr; use = use->outer_) ++paused[&use->access_];
  }
  for (const Use* use = edit.uses_; use != nullptr; use = use->outer_) {
    if (is_being_edited(use->access_)) return false;
  }
  return std::ranges::all_of(edit.claimed_, [&](Access* access) {
    const auto found = paused.find(access);
    return !is_being_edited(*access) && (access->state & kUses) == (found != paused.end() ? found->second : 0);
  });
}

void Arbiter::begin(Edit& edit) {
  edit.uses_ = innermost_use;
  for (Use* use = edit.uses_; use != nullptr && !use->alive_; use = use->outer_) use->alive_ = use->module_.self();
  Lock lock(mutex_);
  const bool is_nested = edit.uses_ != nullptr || is_editing();
  edits_.push_back(&edit);
  try {
    update_claims();
    if (waiters_ > 0) announce_change();  // This thread's uses are paused now.
    for (Turnstile turnstile;;) {
      const uint32_t seen = access_changes;
      const bool is_ready = edit.reach_ == Reach::Own || is_linked(edit.access_) || link(*edit.module_);
      if (is_ready && may_run(edit)) break;
      const Turnstile::Phase phase = turnstile.phase();
      if (std::exchange(edit.holds_back_, phase.is_closed) && !phase.is_closed) announce_change();
      wait(lock, seen, is_nested, phase.left);
    }
  } catch (...) {
    remove(edit);
    throw;
  }
  edit.is_running_ = true;
  if (edit.forks_ == Edit::Forks::Wait) block_forks();
}

void Arbiter::end(Edit& edit) noexcept {
  const Lock lock(mutex_);
  if (edit.forks_ == Edit::Forks::Wait) allow_forks();
  // One that isn't linked may still be under construction, so that its members can't be read.
  if (edit.reach_ == Reach::Own && edit.module_ != nullptr && is_linked(edit.access_) && !try_link(*edit.module_)) {
    for (Access* above : edit.claimed_) above->state &= ~kLinked;
  }
  remove(edit);
}

void Arbiter::remove(Edit& edit) {
  std::erase(edits_, &edit);
  drop_unwanted_claims();
  if (waiters_ > 0) announce_change();
}

/// Links `root` anew, and the modules below it that aren't yet. False if another thread is editing one of those.
bool Arbiter::link(const Module& root) {
  struct Links {
    std::vector<Access*> children;
    std::vector<const void*> parameters;
  };
  std::map<Access*, Links> found;
  for (std::vector<const Module*> pending = {&root}; !pending.empty();) {
    const Module& module = *pending.back();
    pending.pop_back();
    const auto [entry, is_new] = found.try_emplace(&Access::of(module));
    if (!is_new) continue;
    if (is_being_edited(*entry->first)) return false;
    for (const Member& member : module.members()) {
      if (member.role != Member::Role::Child && member.role != Member::Role::Parameter) continue;
      const Value value = member.get();
      if (value.is_tensor()) entry->second.parameters.push_back(value.identity());
      if (const Module* child = as_module(value)) {
        entry->second.children.push_back(&Access::of(*child));
        if (!is_linked(Access::of(*child))) pending.push_back(child);
      }
    }
  }
  for (auto& [access, links] : found) {
    unlink(*access);
    access->state |= kEverLinked;
    access->children.reserve(links.children.size());  // So that an edge is made in both directions or in neither.
    for (Access* child : links.children) {
      child->state |= kEverLinked;
      child->parents.insert(access);
      access->children.push_back(child);
    }
    access->parameters = std::move(links.parameters);
    for (const void* parameter : access->parameters) parameter_holders_.emplace(parameter, access);
  }
  update_claims();  // First, since a linked module that isn't claimed admits calls.
  for (const auto& [access, links] : found) access->state |= kLinked;
  return true;
}

/// Like `link`, but false if memory runs out, too.
bool Arbiter::try_link(const Module& root) noexcept try { return link(root); } catch (const std::exception&) {
  return false;
}

void Arbiter::unlink(Access& access) {
  for (Access* child : std::exchange(access.children, {})) child->parents.erase(&access);
  for (const void* parameter : std::exchange(access.parameters, {})) parameter_holders_.erase({parameter, &access});
}

/// The modules that no other thread may use during the edit.
std::unordered_set<Access*> Arbiter::claims_of(const Edit& edit) const {
  std::unordered_set<Access*> claims = {&edit.access_};
  if (edit.reach_ != Reach::Own) add_reachable(claims, &Access::children);
  if (edit.reach_ == Reach::Weights) {
    for (const Access* access : std::vector(claims.begin(), claims.end())) {
      for (const void* parameter : access->parameters) {
        auto holder = parameter_holders_.lower_bound({parameter, nullptr});
        for (; holder != parameter_holders_.end() && holder->first == parameter; ++holder)
          claims.insert(holder->second);
      }
    }
  }
  add_reachable(claims, &Access::parents);
  return claims;
}

void Arbiter::update_claims() {
  for (Edit* edit : edits_) {
    std::unordered_set<Access*> claims = claims_of(*edit);
    // NOLINTNEXTLINE(bugprone-nondeterministic-pointer-iteration-order): any order has the same effect.
    for (Access* access : claims) {
      claimed_.insert(access);
      drop_void_uses(*access);
      access->state |= kClaimed;
    }
    edit->claimed_ = std::move(claims);
  }
  drop_unwanted_claims();
}

/// It allocates nothing, so that an edit can always end.
void Arbiter::drop_unwanted_claims() {
  std::erase_if(claimed_, [&](Access* access) {
    if (std::ranges::any_of(edits_, [&](const Edit* edit) { return edit->claimed_.contains(access); })) return false;
    access->state &= ~kClaimed;
    return true;
  });
}

void Arbiter::forget(Access& access) {
  const Lock lock(mutex_);
  unlink(access);
  for (Access* parent : access.parents) std::erase(parent->children, &access);
  if (claimed_.erase(&access) == 0) return;
  for (Edit* edit : edits_) edit->claimed_.erase(&access);
}

/// Of all uses and edits, only those of the thread that forked go on.
void Arbiter::after_fork_in_child() {
  fork_epoch += kOneFork;
  for (const Use* use = innermost_use; use != nullptr; use = use->outer_) {
    drop_void_uses(use->access_);
    ++use->access_.state;
  }
  Arbiter& self = get();
  std::erase_if(self.edits_, [](const Edit* edit) { return !is_own(edit); });
  self.waiters_ = self.nested_waiters_ = 0;
  self.update_claims();
}

namespace {

// The arbiter is made now, because the handler can't wait at a gate that the fork has closed.
[[gnu::constructor]] void void_uses_after_forks() {
  Arbiter::get();
  pthread_atfork(nullptr, nullptr, Arbiter::after_fork_in_child);
}

}  // namespace

Access::Access() : state(fork_epoch) {}

Access::~Access() {
  if ((state & kEverLinked) != 0) Arbiter::get().forget(*this);
}

Use::Use(const Module& module, Reach reach) : module_(module), access_(Access::of(module)), outer_(innermost_use) {
  const uint64_t ignored = kUses | kEverLinked | (reach == Reach::Own ? kLinked : 0);
  const uint64_t open = fork_epoch | kLinked | ignored;
  for (uint64_t state = access_.state.load(std::memory_order_relaxed);;) {
    if ((state | ignored) != open) {
      Arbiter::get().begin(*this, reach);
      break;
    }
    if (access_.state.compare_exchange_weak(state, state + 1, std::memory_order_acquire)) break;
  }
  innermost_use = this;
}

Use::~Use() {
  innermost_use = outer_;
  if ((access_.state.fetch_sub(1, std::memory_order_release) & kClaimed) != 0) announce_change();
}

Edit::Edit(const Module& module, Reach reach, Forks forks)
    : module_(&module), access_(Access::of(module)), reach_(reach), forks_(forks), alive_(module.self()) {
  Arbiter::get().begin(*this);
}

Edit::Edit(Access& access) : module_(nullptr), access_(access), reach_(Reach::Own), forks_(Forks::Wait) {
  Arbiter::get().begin(*this);
}

Edit::~Edit() { Arbiter::get().end(*this); }

}  // namespace rush::nn
