#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>

#include "base/mutex.h"
#include "rushlight/core/value.h"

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

namespace ops {
struct Operator;
}

/// A call of a primitive that expands a compressed weight into a dense tensor.
struct Expansion {
  const ops::Operator* op;
  std::vector<Value> args;
  std::function<Tensor(const Expansion&)> run;
};

/// The contents of a storage that is a dense copy of a stretch, or of a compressed weight. The copy is made only when
/// its bytes are asked for, so code that can read the source instead never pays for it. Any thread may use it.
class DeferredCopy {
 public:
  explicit DeferredCopy(Stretch source) : source_(std::move(source)) {}
  explicit DeferredCopy(Expansion source) : expansion_(std::make_shared<const Expansion>(std::move(source))) {}

  /// These give nothing for a source of the other kind, or once the copy may differ from it.
  std::optional<Stretch> source() const;
  std::shared_ptr<const Expansion> expansion() const;
  std::byte* bytes_to_read();
  /// It lets go of the source.
  std::byte* bytes_to_change();

 private:
  mutable Mutex mutex_;
  std::optional<Stretch> source_;
  std::shared_ptr<const Expansion> expansion_;
  std::shared_ptr<Storage> copy_;
  std::atomic<std::byte*> bytes_ = nullptr;  // Of `copy_`, once that is whole.
};

}  // namespace rush
