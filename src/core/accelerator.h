#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

namespace rush {

class Value;
namespace ops {
struct Operator;
}

/// A device with memory of its own. It does its work in the order in which that was asked for, perhaps after the call
/// has returned. It must outlive its memory. Where a pointer to one names a device, null stands for the host.
class Accelerator {
 public:
  /// False in a process that uses only the CPU, whose operators then needn't look where their arguments are.
  static bool any_exists() { return any_exists_.load(std::memory_order_relaxed); }

  /// Such as "cuda:0".
  virtual std::string_view name() const = 0;

  /// Uninitialised memory that the host may not touch, charged to the context's budget.
  virtual std::shared_ptr<std::byte> allocate(int64_t bytes) = 0;
  /// These two have finished with the host's memory when they return.
  virtual void upload(std::byte* to, const std::byte* from, int64_t bytes) = 0;
  virtual void download(std::byte* to, const std::byte* from, int64_t bytes) = 0;

  /// Runs one primitive outside any plan. Its arguments may be anywhere, and its results are on the device.
  virtual Value run(const ops::Operator& op, std::span<const Value> args) = 0;

 protected:
  Accelerator() { any_exists_ = true; }
  ~Accelerator() = default;

 private:
  static inline std::atomic<bool> any_exists_ = false;
};

/// Hears of the work that a call does beside that of its device.
class TransferListener {
 public:
  /// Bytes were copied between the host and a device. `to` is null for the host.
  virtual void copied(const Accelerator* to, int64_t bytes, double seconds) = 0;
  /// A primitive outside any plan ran on the host, because the device lacks it.
  virtual void fell_back(const ops::Operator& op) = 0;

 protected:
  ~TransferListener() = default;
};

/// Copies between two places, of which one is the host. The context's listener hears of it.
void transfer(Accelerator* to_device, std::byte* to, Accelerator* from_device, const std::byte* from, int64_t bytes);

}  // namespace rush
