#include "rushlight/jit/borrowing.h"

#include <string_view>

#include "base/thread_pool.h"
#include "core/layout.h"
#include "core/storage.h"
#include "kernels/checksum.h"
#include "ops/autograd/variable.h"

namespace rush {

Tensor borrow_as_weight(const Tensor& tensor) {
  const std::shared_ptr<Storage>& lent = tensor.storage();
  auto storage = std::make_shared<Storage>(lent->data(), lent->size(), lent);
  storage->hold_as(Storage::Role::Parameter);
  return {std::move(storage), tensor.type(), tensor.offset()};
}

std::vector<uint64_t> checksums(std::span<const Tensor> tensors, int threads) {
  // Tens of microseconds of work, so that threads share even one large tensor.
  constexpr size_t kChunkBytes = 512 << 10;
  struct Chunk {
    size_t tensor;
    std::string_view bytes;
    uint32_t crc = 0;
  };
  std::vector<Chunk> chunks;
  size_t total = 0;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Tensor& x = tensors[i];
    const std::string_view bytes(static_cast<const char*>(x.bytes()), extent(x.type()) * size_of(x.dtype()));
    for (size_t at = 0; at < bytes.size(); at += kChunkBytes) chunks.push_back({i, bytes.substr(at, kChunkBytes)});
    total += bytes.size();
  }
  run_on_pool(total > kChunkBytes ? team_size(threads) : 1, std::ssize(chunks),
              [&](int64_t i, int /*worker*/) { chunks[i].crc = kernels::crc32(chunks[i].bytes); });

  // Any odd factor keeps a change in one chunk from cancelling.
  constexpr uint64_t kFactor = 0x9e3779b97f4a7c15;
  std::vector<uint64_t> sums(tensors.size());
  for (const Chunk& chunk : chunks) sums[chunk.tensor] = sums[chunk.tensor] * kFactor + chunk.crc;
  return sums;
}

void require_grad_as_result(const Tensor& tensor) {
  autograd::start_family(tensor, {std::make_shared<autograd::GradFn>()});
}

}  // namespace rush
