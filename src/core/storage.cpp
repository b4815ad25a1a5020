#include "core/storage.h"

#include <algorithm>

#include "base/check.h"
#include "base/context.h"
#include "base/mapped_file.h"
#include "base/memory.h"
#include "rushlight/core/sharing.h"

namespace rush {

std::shared_ptr<Storage> Storage::allocate(int64_t size) {
  std::shared_ptr<std::byte> memory = rush::allocate(size);
  std::byte* data = memory.get();
  return make_recycled<Storage>(data, size, std::move(memory));
}

std::shared_ptr<Storage> Storage::symbolic(int64_t size, std::shared_ptr<const compiler::DerivedConstant> constant) {
  auto storage = make_recycled<Storage>(nullptr, size, std::move(constant));
  storage->symbolic_ = true;
  return storage;
}

std::shared_ptr<Storage> Storage::clone() const {
  std::shared_ptr<Storage> copy = allocate(size_);
  std::copy_n(data_, size_, copy->data_);
  copy->role_ = role();
  copy->is_state_ = is_state();
  if (is_weight()) copy->contents_id_ = contents_id();
  return copy;
}

void Storage::hold_as(Role role) {
  if (this->role() != Role::Parameter) role_ = role;
  is_state_ = false;
}

void Storage::mark_state() {
  if (role() == Role::Buffer && !is_state_.exchange(true)) ++version_;
}

std::shared_ptr<const void> Storage::lend() {
  if (access() == Access::ReadOnly) return nullptr;
  if (is_weight()) {
    if (role() != Role::Buffer || !is_state()) return nullptr;
    invalidate_plans();
  }
  contents_id_ = 0;
  ++loans_;
  return {this, [alive = shared_from_this()](Storage* storage) { --storage->loans_; }};
}

bool Storage::expose() {
  const std::shared_ptr<const void> loan = lend();
  if (loan) access_ = Access::Exposed;
  return loan != nullptr;
}

uint64_t Storage::contents_id() const {
  static std::atomic<uint64_t> last_id = 0;
  if (uint64_t none = 0; contents_id_ == none) contents_id_.compare_exchange_strong(none, ++last_id);
  return contents_id_;
}

void Storage::drop_pages(int64_t offset, int64_t size) const {
  if (is_weight() && writes_ == 0) rush::drop_pages(owner_, {data_ + offset, static_cast<size_t>(size)});
}

void Storage::will_write() {
  check(access() != Access::ReadOnly, "the tensor is read-only, so it can't be written in place. Pass a writable copy");
  const Context& now = context();
  if (shared_by_streams && now.in_model) {
    if (role() == Role::Parameter)
      fail("the model writes to a parameter that its streams share. Give each thread a clone() in place of a stream()");
    fail(
        "the model writes to a constant of its code, which its streams share. Load it once for each thread, or make "
        "that tensor a buffer before tracing");
  }
  if (now.observer != nullptr) now.observer->before_write(*this);
  if (now.in_model) is_state_.store(true, std::memory_order_relaxed);
  contents_id_.store(0, std::memory_order_relaxed);
  ++writes_;
  std::atomic_ref(version_).store(version_ + 1, std::memory_order_relaxed);
}

void freeze_as_loaded(const Tensor& weight, bool was_trainable) {
  weight.requires_grad_(false).storage()->saved_as_trainable = was_trainable;
}

std::shared_ptr<const void> lend_for_writing(const Tensor& tensor) { return tensor.storage()->lend(); }

bool expose_for_writing(const Tensor& tensor) { return tensor.storage()->expose(); }

}  // namespace rush
