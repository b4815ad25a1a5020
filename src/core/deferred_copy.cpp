#include "core/deferred_copy.h"

#include <mutex>

#include "core/copy.h"
#include "core/storage.h"

namespace rush {
namespace {

std::shared_ptr<Storage> copy_of(const Tensor& from) {
  std::shared_ptr<Storage> copy = Storage::allocate(from.numel() * size_of(from.dtype()));
  StridedCopy(TensorType::contiguous(from.dtype(), from.sizes()), from.type()).overwrite(copy->data(), from.bytes());
  return copy;
}

}  // namespace

GrowingRows::GrowingRows(DType dtype, int64_t count, int64_t capacity)
    : memory(Tensor::empty(TensorType::contiguous(dtype, {count, capacity}))) {}

Tensor Stretch::view() const {
  const Tensor& memory = rows->memory;
  return {memory.storage(), {memory.dtype(), {memory.size(0), repeats, length}, {memory.size(1), 0, 1}}, begin};
}

std::optional<Stretch> DeferredCopy::source() const {
  const std::lock_guard lock(mutex_);
  return source_;
}

std::shared_ptr<const Expansion> DeferredCopy::expansion() const {
  const std::lock_guard lock(mutex_);
  return expansion_;
}

std::byte* DeferredCopy::bytes_to_read() {
  if (std::byte* bytes = bytes_.load(std::memory_order_acquire)) return bytes;
  const std::optional<Stretch> stretch = source();
  const std::shared_ptr<const Expansion> weight = expansion();
  if (!stretch && !weight) return bytes_.load(std::memory_order_acquire);

  // Outside the lock, since allocating may wait for others. If two threads copy at once, the first to finish counts.
  std::shared_ptr<Storage> copy = stretch ? copy_of(stretch->view()) : weight->run(*weight).storage();
  const std::lock_guard lock(mutex_);
  if (copy_ == nullptr) {
    copy_ = std::move(copy);
    bytes_.store(copy_->data(), std::memory_order_release);
  }
  return copy_->data();
}

std::byte* DeferredCopy::bytes_to_change() {
  std::byte* bytes = bytes_to_read();
  const std::lock_guard lock(mutex_);
  source_.reset();
  expansion_.reset();
  return bytes;
}

}  // namespace rush
