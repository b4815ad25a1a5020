#pragma once

#include <memory>
#include <string_view>
#include <utility>

#include "rushlight/module/def.h"

namespace rush::distributed {

class Reducer;

struct DataParallelOptions {
  /// Gradients travel in buckets of about this size. A bucket leaves as soon as the backward pass has filled it.
  int64_t bucket_bytes = int64_t{25} << 20;
  /// Whether every rank gets the buffers of rank 0, at the start and whenever the gradients are averaged.
  bool broadcast_buffers = true;
};

/// Wraps a module that every rank trains on its own samples. Making one gives every rank the weights of rank 0. Each
/// backward pass that reaches its parameters ends with their gradients averaged over the ranks. A missing gradient
/// counts as zero, but stays missing if no rank has it. Calling it involves no other rank.
class DistributedDataParallel : public nn::Def<DistributedDataParallel> {
 public:
  /// Replace submodules, and choose the dtype and what is trainable, before this.
  explicit DistributedDataParallel(const nn::Ref<>& module, const DataParallelOptions& options = {});
  DistributedDataParallel(DistributedDataParallel&&) noexcept;
  ~DistributedDataParallel() override;

  /// While it is false, backward passes only add to each rank's own gradients. Returns what it was.
  bool require_backward_grad_sync(bool required);
  /// Averages the gradients that there are. A rank with no samples for a step calls it in place of `backward`.
  void average_gradients();

  void fields(nn::Fields& f) override { f("module", module); }
  Value invoke(std::string_view method, const Arguments& arguments) override;
  nn::Arity arity() const override { return module->arity(); }

  nn::Child<> module;

 private:
  std::unique_ptr<Reducer> reducer_;
};

/// Lets gradients accumulate on each rank until the end of a scope, as `no_sync` does in PyTorch.
class NoSync {
 public:
  [[nodiscard]] explicit NoSync(DistributedDataParallel& model)
      : model_(model), was_required_(model.require_backward_grad_sync(false)) {}
  ~NoSync() { model_.require_backward_grad_sync(was_required_); }
  NoSync(const NoSync&) = delete;
  NoSync& operator=(const NoSync&) = delete;

 private:
  DistributedDataParallel& model_;
  bool was_required_;
};

}  // namespace rush::distributed
