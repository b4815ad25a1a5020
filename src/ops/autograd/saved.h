#pragma once

#include <cstdint>
#include <string_view>

#include "rushlight/core/tensor.h"

namespace rush::autograd {

/// The values of a tensor that a backward step will read. It holds no edge, and so can't keep its own grad_fn alive.
class Saved {
 public:
  /// `grad_fn` is the number of the grad_fn that saves it.
  Saved(const Tensor& x, uint64_t grad_fn);
  /// Saves `x` in the place of what `like` saved. If `x` is undefined, it counts as overwritten.
  Saved(const Saved& like, const Tensor& x, uint64_t grad_fn);
  ~Saved();
  Saved(const Saved&) = delete;
  Saved& operator=(const Saved&) = delete;

  /// Throws if the tensor, which the message calls `name`, has been written since.
  const Tensor& get(std::string_view name) const;
  /// The same, but undefined where that would throw.
  Tensor if_intact() const;

  /// Gives copies to the grad_fns from `first_node` on, ahead of a write to `storage` that they should survive.
  static void preserve(const Storage& storage, uint64_t first_node);
  /// Makes those that saved `original` read `copy` instead.
  static void redirect(const Tensor& original, const Tensor& copy);
  /// Lets go of a storage that has just been written, since the history that it holds may lead back here.
  static void drop_overwritten(const Storage& storage);
  /// Has those that were intact when the storage had had so many writes overlook the later ones.
  static void overlook_writes(const Storage& storage, uint64_t writes);

 private:
  void hold(const Tensor& x);
  bool is_intact() const;

  Tensor tensor_;
  TensorType type_;
  uint64_t writes_ = 0;
  uint64_t grad_fn_;
};

}  // namespace rush::autograd
