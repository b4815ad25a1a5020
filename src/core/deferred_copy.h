#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "base/mutex.h"
#include "rushlight/core/tensor.h"

namespace rush {

/// Rows with spare room behind each. What lies before `end` never changes, so any number of tensors can stand for parts
/// of it. Whoever moves `end` forward fills that stretch.
struct GrowingRows {
  GrowingRows(DType dtype, int64_t count, int64_t capacity);

  Tensor memory;  ///< `[count, capacity]`. Nothing outside the library ever sees it.
  std::atomic<int64_t> end = 0;
};

/// The same stretch of each of some rows, each repeated. As a dense array, it is `[count, repeats, length]`.
struct Stretch {
  std::shared_ptr<GrowingRows> rows;
  int64_t begin;
  int64_t length;
  int64_t repeats = 1;

  /// Of those sizes, where it lies.
  Tensor view() const;
};

/// The contents of a storage that is a dense copy of a stretch. The copy is made only when its bytes are asked for, so
/// code that can read the stretch instead never pays for it. Any thread may use it.
class DeferredCopy {
 public:
  explicit DeferredCopy(Stretch source) : source_(std::move(source)) {}

  /// Nothing once the copy may differ from it.
  std::optional<Stretch> source() const;
  std::byte* bytes_to_read();
  /// It lets go of the source.
  std::byte* bytes_to_change();

 private:
  mutable Mutex mutex_;
  std::optional<Stretch> source_;
  std::shared_ptr<Storage> copy_;
  std::atomic<std::byte*> bytes_ = nullptr;  // Of `copy_`, once that is whole.
};

}  // namespace rush
