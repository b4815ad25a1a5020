#pragma once

#include <cstddef>
#include <cstring>
#include <span>

#include "rushlight/base/recycling.h"
#include "rushlight/core/value.h"

namespace rush {

/// The arguments of a call, side by side, while they still belong to their owners. Each is a copy of an owner's bytes
/// and is never destroyed, which spares the atomic counting of references. The owners must stay unchanged meanwhile.
class BorrowedValues {
 public:
  /// It has room for `capacity` values, and no more.
  explicit BorrowedValues(size_t capacity)
      : values_(static_cast<Value*>(capacity <= kInline ? room_ : take_block(capacity * sizeof(Value)))),
        capacity_(capacity) {}
  ~BorrowedValues() {
    if (capacity_ > kInline) give_back_block(values_, capacity_ * sizeof(Value));
  }
  BorrowedValues(const BorrowedValues&) = delete;
  BorrowedValues& operator=(const BorrowedValues&) = delete;

  void push_back(const Value& value) {
    std::memcpy(static_cast<void*>(values_ + size_++), static_cast<const void*>(&value), sizeof(Value));
  }
  void push_back(Value&& temporary) = delete;

  std::span<const Value> values() const { return {values_, size_}; }

 private:
  static constexpr size_t kInline = 10;

  Value* values_;
  size_t size_ = 0;
  size_t capacity_;
  alignas(Value) std::byte room_[kInline * sizeof(Value)];
};

}  // namespace rush
