#include "core/residency.h"

#include <chrono>

#include "base/context.h"
#include "base/memory.h"

namespace rush {

void transfer(Accelerator* to_device, std::byte* to, Accelerator* from_device, const std::byte* from, int64_t bytes) {
  if (bytes == 0) return;
  const auto start = std::chrono::steady_clock::now();
  to_device != nullptr ? to_device->upload(to, from, bytes) : from_device->download(to, from, bytes);
  if (TransferListener* listener = context().transfers) {
    listener->copied(to_device, bytes, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
}

Residency::Residency(Accelerator& device, int64_t size, std::byte* address, bool is_on_device)
    : is_home(is_on_device), device_(device), size_(size) {
  copies_[is_on_device] = {address, nullptr, true};
}

std::byte* Residency::read(bool on_device, bool is_volatile) {
  make_room(on_device);
  const std::lock_guard lock(mutex_);
  Copy& copy = refresh(on_device);
  if (is_volatile && copies_[!on_device].is_current) copy.is_current = false;
  return copy.address;
}

std::byte* Residency::overwrite(bool on_device) {
  make_room(on_device);
  const std::lock_guard lock(mutex_);
  copies_[!on_device].is_current = false;
  copies_[on_device].is_current = true;
  return copies_[on_device].address;
}

void Residency::make_room(bool on_device) {
  std::unique_lock lock(mutex_);
  Copy& copy = copies_[on_device];
  if (copy.address != nullptr || copy.is_current) return;
  // Under a memory limit, allocating may evict plans, which no lock may be held around.
  lock.unlock();
  std::shared_ptr<std::byte> memory = on_device ? device_.allocate(size_) : allocate(size_);
  lock.lock();
  if (copy.address == nullptr) copy = {memory.get(), std::move(memory)};
}

Residency::Copy& Residency::refresh(bool on_device) {
  Copy& copy = copies_[on_device];
  if (!copy.is_current) {
    transfer(on_device ? &device_ : nullptr, copy.address, on_device ? nullptr : &device_, copies_[!on_device].address,
             size_);
    copy.is_current = true;
  }
  return copy;
}

}  // namespace rush
