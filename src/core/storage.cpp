#include "core/storage.h"

#include <algorithm>

#include "base/check.h"
#include "base/context.h"
#include "base/mapped_file.h"
#include "base/memory.h"
#include "core/deferred_copy.h"
#include "core/residency.h"
#include "rushlight/core/sharing.h"

namespace rush {

Storage::Storage(std::byte* data, int64_t size, std::shared_ptr<const void> owner, Access access, Accelerator* device)
    : data_(data),
      size_(size),
      owner_(std::move(owner)),
      residency_(device == nullptr ? nullptr : new Residency(*device, size, data, /*is_on_device=*/true)),
      access_(access) {}

Storage::Storage(int64_t size, std::unique_ptr<DeferredCopy> contents)
    : data_(nullptr), size_(size), deferred_(std::move(contents)), access_(Access::Private) {}

Storage::~Storage() { delete residency(); }

std::shared_ptr<Storage> Storage::allocate(int64_t size, Accelerator* device) {
  std::shared_ptr<std::byte> memory = device == nullptr ? rush::allocate(size) : device->allocate(size);
  std::byte* data = memory.get();
  return make_recycled<Storage>(data, size, std::move(memory), Access::Private, device);
}

std::shared_ptr<Storage> Storage::symbolic(int64_t size, std::shared_ptr<const compiler::DerivedConstant> constant) {
  auto storage = make_recycled<Storage>(nullptr, size, std::move(constant));
  storage->symbolic_ = true;
  return storage;
}

Accelerator* Storage::device() const {
  const Residency* copies = residency();
  return copies != nullptr && copies->is_home ? &copies->device() : nullptr;
}

bool Storage::move_to(Accelerator* device) {
  const bool leaves = residency() != nullptr && &residency()->device() != device;
  if (access() != Access::Private || (leaves && shared_by_streams)) return device == this->device();
  if (leaves) leave_device();
  if (device != nullptr) reside_on(*device).is_home = true;
  return true;
}

void Storage::leave_device() {
  std::byte* const on_host = data();
  if (std::shared_ptr<std::byte> own_copy = residency()->memory_on_host()) owner_ = std::move(own_copy);
  data_ = on_host;
  delete residency_.exchange(nullptr);
}

std::byte* Storage::bytes_to_change() const { return deferred_ == nullptr ? data_ : deferred_->bytes_to_change(); }

bool Storage::can_reside_on(const Accelerator* device) const {
  if (device == nullptr || device == this->device()) return true;
  return is_weight() && (residency() == nullptr || &residency()->device() == device);
}

Residency& Storage::reside_on(Accelerator& device) const {
  if (residency() == nullptr) {
    auto made = std::make_unique<Residency>(device, size_, bytes_to_change(), /*is_on_device=*/false);
    if (Residency* none = nullptr; residency_.compare_exchange_strong(none, made.get())) return *made.release();
  }
  return *residency();
}

std::byte* Storage::read_on(Accelerator* device) const {
  if (device == nullptr && residency() == nullptr) return deferred_ == nullptr ? data_ : deferred_->bytes_to_read();
  Residency& copies = device == nullptr ? *residency() : reside_on(*device);
  check(device == nullptr || device == &copies.device(), "two devices began to use one weight at the same moment");
  return copies.read(device != nullptr, /*is_volatile=*/device != this->device() && access() != Access::Private);
}

std::byte* Storage::update_on(Accelerator* device) {
  read_on(device);
  return overwrite_on(device);
}

std::byte* Storage::overwrite_on(Accelerator* device) {
  if (device != nullptr) return reside_on(*device).overwrite(true);
  return residency() == nullptr ? bytes_to_change() : residency()->overwrite(false);
}

void Storage::finish_write() {
  if (access() != Access::Private) update_on(device());
}

std::shared_ptr<Storage> Storage::clone() const {
  std::shared_ptr<Storage> copy = allocate(size_);
  std::copy_n(data(), size_, copy->data_);
  copy->move_to(device());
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
  update_on(device());
  contents_id_ = 0;
  ++loans_;
  return {this, [alive = shared_from_this()](Storage* storage) { --storage->loans_; }};
}

bool Storage::expose() {
  const std::shared_ptr<const void> loan = lend();
  if (loan) access_ = Access::Exposed;
  return loan != nullptr;
}

bool Storage::expose_even_a_weight() {
  if (access_ == Access::Exposed) return true;
  if (is_weight()) {
    invalidate_plans();
    access_ = Access::Exposed;
  }
  return expose();
}

uint64_t Storage::contents_id() const {
  static std::atomic<uint64_t> last_id = 0;
  if (uint64_t none = 0; contents_id_ == none) contents_id_.compare_exchange_strong(none, ++last_id);
  return contents_id_;
}

void Storage::drop_pages(int64_t offset, int64_t size) const {
  if (is_weight() && writes_ == 0 && deferred_ == nullptr)
    rush::drop_pages(owner_, {data_ + offset, static_cast<size_t>(size)});
}

void Storage::will_write() {
  if (residency() == nullptr) return announce_write();
  if (device() != nullptr && access() == Access::Exposed) {
    fail("the tensor is on {} and other code shares it, so the CPU can't write to it. Use copy_", device()->name());
  }
  announce_write();
  update_on(nullptr);
}

void Storage::announce_write() {
  check(access() != Access::ReadOnly, "the tensor is read-only, so it can't be written in place. Pass a writable copy");
  const Context& now = context();
  if (shared_by_streams && now.in_model) {
    if (role() == Role::Parameter)
      fail("the model writes to a parameter that its streams share. Give each thread a clone() in place of a stream()");
    fail(
        "the model writes to a constant of its code, which its streams share. Load it once for each thread, or make "
        "that tensor a buffer before tracing");
  }
  if (deferred_ != nullptr) deferred_->bytes_to_change();
  if (now.observer != nullptr) now.observer->before_write(*this);
  if (now.in_model) is_state_.store(true, std::memory_order_relaxed);
  contents_id_.store(0, std::memory_order_relaxed);
  ++writes_;
  std::atomic_ref(version_).store(version_ + 1, std::memory_order_relaxed);
}

void freeze_as_loaded(const Tensor& weight, bool was_trainable) {
  weight.requires_grad_(false).storage()->saved_as_trainable = was_trainable;
}

void thaw_as_saved(const Tensor& weight) {
  if (weight.storage()->saved_as_trainable && is_floating(weight.dtype())) weight.requires_grad_();
}

bool expose_even_a_weight(const Tensor& tensor) { return tensor.storage()->expose_even_a_weight(); }

std::shared_ptr<const void> lend_for_writing(const Tensor& tensor) { return tensor.storage()->lend(); }

bool expose_for_writing(const Tensor& tensor) { return tensor.storage()->expose(); }

}  // namespace rush
