#include "core/storage.h"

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

std::shared_ptr<Storage> Storage::symbolic(int64_t size) {
  auto storage = make_recycled<Storage>(nullptr, size, nullptr);
  storage->symbolic_ = true;
  return storage;
}

void Storage::hold_as(Role role) {
  if (this->role() == Role::Variable || this->role() == Role::Buffer) role_ = role;
}

void Storage::release() {
  if (!is_weight()) return;
  role_ = Role::Variable;
  ++version_;
}

bool Storage::expose() {
  if (role() == Role::Variable) role_ = Role::Exposed;
  return role() == Role::Exposed;
}

void Storage::drop_pages(int64_t offset, int64_t size) const {
  if (is_weight() && writes_ == 0) rush::drop_pages(owner_, {data_ + offset, static_cast<size_t>(size)});
}

void Storage::will_write() {
  check(role() != Role::ReadOnly, "the tensor is read-only, so it can't be written in place. Pass a writable copy");
  if (shared_by_streams && context().in_model) {
    fail("the model writes to a parameter that its streams share. Give each thread a clone() in place of a stream()");
  }
  if (WriteObserver* observer = context().observer) observer->before_write(*this);
  ++writes_;
  ++version_;
}

void freeze_as_loaded(const Tensor& weight, bool was_trainable) {
  weight.requires_grad_(false).storage()->saved_as_trainable = was_trainable;
}

bool expose_for_writing(const Tensor& tensor) { return tensor.storage()->expose(); }

}  // namespace rush
