#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace rush {

namespace autograd {
class History;
}

/// The bytes that a tensor and its views share.
class Storage : public std::enable_shared_from_this<Storage> {
 public:
  /// Whether plans may take the contents as fixed, and so fold and pack them.
  enum class Role : uint8_t {
    Variable,   ///< No: they read it afresh on each call.
    Buffer,     ///< Yes, until it proves to be state.
    Parameter,  ///< Yes, unless the model's own code writes to it.
    Exposed,    ///< Never: outside code may write to it unseen.
    ReadOnly,   ///< As Exposed, and we may not write to it.
  };

  /// `owner` keeps `data` alive.
  Storage(std::byte* data, int64_t size, std::shared_ptr<const void> owner, Role role = Role::Variable)
      : data_(data), size_(size), owner_(std::move(owner)), role_(role) {}

  static std::shared_ptr<Storage> allocate(int64_t size);
  /// A storage with a size and an identity but no contents, which stands for one that a plan will compute.
  static std::shared_ptr<Storage> symbolic(int64_t size);

  std::byte* data() const { return data_; }
  int64_t size() const { return size_; }
  bool is_symbolic() const { return symbolic_; }

  Role role() const { return role_.load(std::memory_order_relaxed); }
  bool is_weight() const { return role() == Role::Buffer || role() == Role::Parameter; }
  /// Makes it a model's Buffer or Parameter, unless outside code can reach it.
  void hold_as(Role role);
  /// Makes a weight Variable, which retires the plans that took it as fixed.
  void release();
  /// Makes it Exposed unless it is a weight or read-only, and says whether it is now.
  bool expose();

  /// Advances with each write, and with any other change that plans must notice.
  const uint64_t& version() const { return version_; }
  /// Retires the plans that took it as fixed.
  void retire_plans() {
    ++version_;
    ++retirements_;
  }
  /// Counts the calls of that alone.
  const uint64_t& retirements() const { return retirements_; }
  /// Counts the writes alone.
  uint64_t writes() const { return writes_; }
  /// Must come before each write. Throws if the storage is read-only.
  void will_write();

  /// Says that these bytes won't be read soon. A weight that is still as it lies in a mapped file then takes no memory.
  void drop_pages(int64_t offset, int64_t size) const;

  /// How the contents were computed, if that was from tensors that require gradients.
  std::shared_ptr<autograd::History>& history() { return history_; }

  /// Loaded tensors start frozen. This keeps the `requires_grad` of their file for saving, until someone sets it.
  bool saved_as_trainable = false;
  /// Streams must not see each other, so the code of a model may not write to it.
  std::atomic<bool> shared_by_streams = false;

 private:
  std::byte* data_;
  int64_t size_;
  std::shared_ptr<const void> owner_;
  std::shared_ptr<autograd::History> history_;
  uint64_t version_ = 0;
  uint64_t writes_ = 0;
  uint64_t retirements_ = 0;
  std::atomic<Role> role_;
  bool symbolic_ = false;
};

/// Hears of each write before it happens. The context holds one while a call is being rehearsed.
class WriteObserver {
 public:
  virtual void before_write(Storage& storage) = 0;

 protected:
  ~WriteObserver() = default;
};

}  // namespace rush
