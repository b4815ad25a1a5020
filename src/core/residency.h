#pragma once

#include <atomic>

#include "base/mutex.h"
#include "core/accelerator.h"

namespace rush {

/// The two copies of a storage that is used on both the host and a device. Each is made when it is first asked for, and
/// is brought up to date whenever it is asked for again. Any thread may use it.
class Residency {
 public:
  /// The contents are at `address`, which is on the device or else on the host, and which the caller keeps alive.
  Residency(Accelerator& device, int64_t size, std::byte* address, bool is_on_device);

  Accelerator& device() const { return device_; }

  /// The copy on one side, up to date. With `is_volatile`, it counts as out of date again at once, since outside code
  /// may write to the other.
  std::byte* read(bool on_device, bool is_volatile = false);
  /// The copy on one side as it is, which from now on is the only one that counts.
  std::byte* overwrite(bool on_device);

  /// Null if the copy on the host is the caller's, or hasn't been made.
  std::shared_ptr<std::byte> memory_on_host() const { return copies_[0].owner; }

  /// Whether the storage belongs on the device. If not, the copy there is only a cache.
  std::atomic<bool> is_home;

 private:
  struct Copy {
    std::byte* address = nullptr;
    std::shared_ptr<std::byte> owner;
    bool is_current = false;
  };

  void make_room(bool on_device);
  Copy& refresh(bool on_device);

  Accelerator& device_;
  int64_t size_;
  Mutex mutex_;
  Copy copies_[2];  // On the host, and on the device.
};

}  // namespace rush
