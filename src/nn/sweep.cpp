#include "nn/sweep.h"

#include <algorithm>
#include <utility>

#include "base/integers.h"
#include "base/parallel.h"
#include "core/layout.h"
#include "core/storage.h"
#include "rushlight/jit/devices.h"

namespace rush::optim {
namespace {

// Long enough to repay finding a block's tensors, and short enough for a sum in float32.
constexpr int64_t kSweepBlock = 8192;

}  // namespace

bool can_sweep(const Tensor& x) {
  return (x.dtype() == DType::Float32 || x.dtype() == DType::Float64) && is_on_cpu(x) &&
         (x.is_contiguous() || is_dense(x.type()));
}

Sweep::Sweep(std::span<const Tensor> tensors) {
  std::vector<std::pair<uintptr_t, uintptr_t>> stretches;
  for (const Tensor& x : tensors) {
    starts_.push_back(starts_.back() + x.numel());
    const uintptr_t address = x.storage()->address() + x.offset() * size_of(x.dtype());
    if (x.numel() > 0) stretches.emplace_back(address, address + x.numel() * size_of(x.dtype()));
  }
  std::ranges::sort(stretches);
  has_overlap_ = std::ranges::adjacent_find(
                     stretches, [](const auto& a, const auto& b) { return b.first < a.second; }) != stretches.end();
}

int64_t Sweep::blocks() const { return ceil_div(starts_.back(), kSweepBlock); }

void Sweep::run(FunctionRef<void(const Piece&)> body) const {
  const auto visit = [&](int64_t first_block, int64_t last_block) {
    size_t tensor = std::ranges::upper_bound(starts_, first_block * kSweepBlock) - starts_.begin() - 1;
    const int64_t end = std::min(last_block * kSweepBlock, starts_.back());
    for (int64_t at = first_block * kSweepBlock; at < end;) {
      while (starts_[tensor + 1] <= at) ++tensor;
      const int64_t block = at / kSweepBlock;
      const int64_t next = std::min(starts_[tensor + 1], (block + 1) * kSweepBlock);
      body({block, tensor, at - starts_[tensor], next - starts_[tensor]});
      at = next;
    }
  };
  has_overlap_ ? visit(0, blocks()) : parallel_for(blocks(), 2 * kSweepBlock, visit);
}

}  // namespace rush::optim
