#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace rush {

class Accelerator;
class DeferredCopy;
class Residency;

namespace autograd {
class History;
}
namespace compiler {
struct DerivedConstant;
}

/// The bytes that a tensor and its views share.
///
/// A storage belongs on the host or on one device. It may have a copy on the other side too, which it brings up to date
/// when that is asked for. So code for the host can read any tensor, and state stays on its device until it is read.
class Storage : public std::enable_shared_from_this<Storage> {
 public:
  /// Who may write to the bytes.
  enum class Access : uint8_t {
    Private,   ///< Only this library, which calls `will_write` first.
    Exposed,   ///< Outside code too, which doesn't say when it does.
    ReadOnly,  ///< Only outside code.
  };

  /// What a module holds it as. Only modules set this, and compiling never changes it.
  enum class Role : uint8_t { None, Buffer, Parameter };

  /// `owner` keeps `data` alive, which is an address on `device`.
  Storage(std::byte* data, int64_t size, std::shared_ptr<const void> owner, Access access = Access::Private,
          Accelerator* device = nullptr);
  /// Its contents are copied only when they are first asked for.
  Storage(int64_t size, std::unique_ptr<DeferredCopy> contents);
  ~Storage();

  /// Uninitialised memory.
  static std::shared_ptr<Storage> allocate(int64_t size, Accelerator* device = nullptr);
  /// A storage with a size and an identity but no contents. It stands for one that a plan will compute, or for the
  /// `constant` that can be computed before any call.
  static std::shared_ptr<Storage> symbolic(int64_t size,
                                           std::shared_ptr<const compiler::DerivedConstant> constant = nullptr);

  /// The contents on the host.
  std::byte* data() const { return residency() == nullptr && deferred_ == nullptr ? data_ : read_on(nullptr); }
  /// Where it was made, on whichever side that is. This brings nothing from a device, and serves to tell what overlaps.
  uintptr_t address() const { return reinterpret_cast<uintptr_t>(deferred_ == nullptr ? data_ : read_on(nullptr)); }
  /// Null unless it was made with one.
  DeferredCopy* deferred() const { return deferred_.get(); }
  int64_t size() const { return size_; }
  bool is_symbolic() const { return symbolic_; }
  /// Null unless it stands for one.
  const compiler::DerivedConstant* derived_constant() const {
    return symbolic_ ? static_cast<const compiler::DerivedConstant*>(owner_.get()) : nullptr;
  }

  /// Where it belongs.
  Accelerator* device() const;
  /// Has it belong on the host or a device from now on. It lets go of its memory on any other device. False if it can't
  /// move, because outside code or other streams share it. No other thread may be using it.
  bool move_to(Accelerator* device);
  /// Whether it may keep a copy there. One that belongs on the host does so only if a module holds it as a weight.
  bool can_reside_on(const Accelerator* device) const;
  /// The contents on a side where it can reside, for reading, for changing, and for filling. A write must have been
  /// announced, and is followed by `finish_write`.
  std::byte* read_on(Accelerator* device) const;
  std::byte* update_on(Accelerator* device);
  std::byte* overwrite_on(Accelerator* device);
  /// Brings a write at once to where outside code will look for it.
  void finish_write();

  /// A copy that belongs on the same side, is held alike and has the same `contents_id`.
  std::shared_ptr<Storage> clone() const;

  Role role() const { return role_.load(std::memory_order_relaxed); }
  /// A parameter stays one, even if a buffer shares its memory. It stops counting as state.
  void hold_as(Role role);
  /// Whether a model's own code has written to it or replaced it, since a module last took it.
  bool is_state() const { return is_state_.load(std::memory_order_relaxed); }
  /// Says that of a buffer which is about to be replaced.
  void mark_state();

  Access access() const {
    return loans_.load(std::memory_order_relaxed) > 0 ? Access::Exposed : access_.load(std::memory_order_relaxed);
  }
  /// Lets outside code write to it for as long as the result lives, which also keeps the storage alive. It is null if
  /// that isn't allowed: for read-only memory, and for a weight, unless that is a buffer that is state.
  std::shared_ptr<const void> lend();
  /// The same for good. It says whether that is allowed.
  bool expose();
  /// The same, but a weight stops being one.
  bool expose_even_a_weight();

  /// Whether a module holds it and no write can go unnoticed. Only then can a plan treat it as a constant.
  bool is_weight() const { return role() != Role::None && access() == Access::Private; }

  /// Must come before each write. Throws if the storage is read-only.
  void announce_write();
  /// The same for a write to `data()`. It also throws for device memory that outside code shares.
  void will_write();
  /// Counts the writes.
  uint64_t writes() const { return writes_; }
  /// Tells plans of a change that is no write, as when a tensor over it is reshaped or starts to need gradients.
  void invalidate_plans() {
    std::atomic_ref(version_).store(version_ + 1, std::memory_order_relaxed);
    ++invalidations_;
  }
  const uint64_t& invalidations() const { return invalidations_; }
  /// Counts the writes and the invalidations together.
  const uint64_t& version() const { return version_; }
  /// A number for what it holds now. Two private storages with the same number have the same bytes.
  uint64_t contents_id() const;

  /// Says that these bytes won't be read soon. A weight that is still as it lies in a mapped file then takes no memory.
  void drop_pages(int64_t offset, int64_t size) const;

  /// How the contents were computed, if that was from tensors that require gradients.
  std::shared_ptr<autograd::History>& history() { return history_; }

  /// Loaded tensors start frozen. This keeps the `requires_grad` of their file for saving, until someone sets it.
  bool saved_as_trainable = false;
  /// It was made by appending to another tensor, so it is likely to grow again. This bears on speed alone.
  bool is_appended = false;
  /// Streams must not see each other, so the code of a model may not write to it.
  std::atomic<bool> shared_by_streams = false;

 private:
  Residency* residency() const { return residency_.load(std::memory_order_acquire); }
  Residency& reside_on(Accelerator& device) const;
  void leave_device();
  std::byte* bytes_to_change() const;

  std::byte* data_;
  int64_t size_;
  std::shared_ptr<const void> owner_;
  mutable std::atomic<Residency*> residency_ = nullptr;  // Owned. Null until a device uses the storage.
  std::unique_ptr<DeferredCopy> deferred_;               // If there is one, it holds the bytes in place of `data_`.
  std::shared_ptr<autograd::History> history_;
  uint64_t version_ = 0;
  uint64_t writes_ = 0;
  uint64_t invalidations_ = 0;
  mutable std::atomic<uint64_t> contents_id_ = 0;  // 0 until someone asks.
  std::atomic<int> loans_ = 0;
  std::atomic<Access> access_;
  std::atomic<Role> role_ = Role::None;
  std::atomic<bool> is_state_ = false;
  bool symbolic_ = false;
};

/// Hears of each write before it happens. The context holds one during a dry run.
class WriteObserver {
 public:
  virtual void before_write(Storage& storage) = 0;

 protected:
  ~WriteObserver() = default;
};

}  // namespace rush
