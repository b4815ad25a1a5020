// Keeps the edits of a module apart from its calls on other threads. It is a readers-writer lock for trees that may
// overlap: a call takes only the module that it enters, and an edit takes the modules above the ones that it changes
// too.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <thread>
#include <unordered_set>
#include <vector>

#include "rushlight/module/module.h"

namespace rush::nn {

/// How much of a tree is read or changed.
enum class Reach : uint8_t {
  Own,      ///< The members and hooks of one module.
  Tree,     ///< Also those of all modules below it.
  Weights,  ///< Also their parameters, which other trees may share, as streams do.
};

/// What an edit of the member at a dotted path must take.
inline Reach reach_of(std::string_view path) { return path.find('.') == path.npos ? Reach::Own : Reach::Tree; }

/// A module's part of the lock. All that follows `state` belongs to the lock's one mutex.
struct Access {
  Access();
  ~Access();
  Access(const Access&) = delete;
  Access& operator=(const Access&) = delete;

  static Access& of(const Module& module) { return *module.access_; }

  /// Guards `Module::last_call_`, which calls write side by side. Take it under a `NoFork`.
  std::mutex last_call_mutex;

  /// The count of its uses, and the flags that make a new one take the mutex.
  std::atomic<uint64_t> state;
  // A module doesn't know its parents, so the first use of a tree links these.
  std::unordered_set<Access*> parents;
  std::vector<Access*> children;
  std::vector<const void*> parameters;
};

/// A scope in which no other thread edits the module. Unless an edit of that very tree is under way, it costs two
/// atomic operations.
class Use {
 public:
  explicit Use(const Module& module, Reach reach = Reach::Tree);
  ~Use();
  Use(const Use&) = delete;
  Use& operator=(const Use&) = delete;

 private:
  friend class Arbiter;

  const Module& module_;
  Access& access_;
  Use* outer_;
  Ref<> alive_;  // Set by an edit inside this scope, which might drop the module.
};

/// A scope in which no other thread uses or edits what this one changes, or any module above that. It waits for them.
///
/// It may lie inside a call, as in a hook. Two threads that both wait there go one after the other, and to each the
/// other's edit is as if its own hook had made it.
class Edit {
 public:
  enum class Forks : uint8_t { Wait, Proceed };

  /// Only an edit of `Reach::Own` may give a module other children or parameters. One that runs the user's code lets
  /// forks proceed.
  Edit(const Module& module, Reach reach, Forks forks = Forks::Wait);
  /// For the hooks of a module that may be gone.
  explicit Edit(Access& access);
  ~Edit();
  Edit(const Edit&) = delete;
  Edit& operator=(const Edit&) = delete;

 private:
  friend class Arbiter;

  const Module* module_;
  Access& access_;
  Reach reach_;
  Forks forks_;
  Ref<> alive_;
  std::thread::id thread_ = std::this_thread::get_id();
  Use* uses_ = nullptr;                  // Those of its thread, innermost first.
  std::unordered_set<Access*> claimed_;  // The modules whose users it must wait for.
  bool holds_back_ = true;               // Whether new calls wait for it, while it waits itself.
  bool is_running_ = false;
};

}  // namespace rush::nn
