#include "kernels/matmul.h"

#include <algorithm>

#include "base/cores.h"
#include "base/integers.h"
#include "base/parallel.h"
#include "kernels/product.h"

namespace rush::kernels {
namespace {

// In multiply-adds: about 3 microseconds, and about 100. Each task starts on cold weights, so a thread gets several
// only when they are long.
constexpr int64_t kLeastTaskWork = 1 << 17;
constexpr int64_t kLongTaskWork = 1 << 22;
constexpr int64_t kMostTasksPerThread = 4;

// Fetching a value from beyond the core's own caches takes as long as this many multiply-adds.
constexpr int64_t kFetchCost = 4;

int64_t count_tasks(const MatmulShape& shape) {
  const int64_t work = std::max(shape.m, kFetchCost) * shape.n * shape.k;
  if (work < 2 * kLeastTaskWork) return 1;
  const int64_t threads = thread_count();
  if (threads == 1 || work < threads * kLeastTaskWork) return std::min(threads, work / kLeastTaskWork);
  return threads * std::clamp<int64_t>(work / (threads * kLongTaskWork), 1, kMostTasksPerThread);
}

/// Lays the tasks out as the grid over C whose largest cell is quickest to fetch and compute. Returns its height.
int64_t choose_row_pieces(const MatmulShape& shape, int64_t panel_width, int64_t tasks) {
  int64_t best = 1;
  int64_t least_cost = INT64_MAX;
  for (int64_t pieces = 1; pieces <= tasks; ++pieces) {
    if (tasks % pieces != 0) continue;
    const int64_t rows = ceil_div(shape.m, pieces);
    const int64_t columns = std::min(round_up(ceil_div(shape.n, tasks / pieces), panel_width), shape.n);
    const int64_t cost = rows * columns + kFetchCost * (rows + columns);
    if (cost <= least_cost) {
      least_cost = cost;
      best = pieces;
    }
  }
  return best;
}

}  // namespace

Range share(int64_t count, int64_t step, int64_t pieces, int64_t index) {
  const int64_t steps = ceil_div(count, step);
  return {std::min(steps * index / pieces * step, count), std::min(steps * (index + 1) / pieces * step, count)};
}

void multiply_in_parallel(const Product& product) {
  const MatmulShape& shape = product.shape;
  const int64_t tasks = count_tasks(shape);
  if (tasks == 1) return multiply(product);
  const int64_t panel_width = panel_layout().width;
  const int64_t row_pieces = choose_row_pieces(shape, panel_width, tasks);
  const int64_t column_pieces = tasks / row_pieces;
  parallel_tasks(tasks, [&](int64_t task, int) {
    multiply(product, share(shape.m, 1, row_pieces, task / column_pieces),
             share(shape.n, panel_width, column_pieces, task % column_pieces));
  });
}

void matmul(const MatmulShape& shape, const float* a, int64_t a_stride, const float* packed_b, float* c,
            int64_t c_stride, const Epilogue& epilogue) {
  multiply_in_parallel({shape, {a, a_stride}, packed_b, c, c_stride, epilogue});
}

void padded_matmul(const MatmulShape& shape, std::span<const int64_t> counts, const float* a, const float* packed_b,
                   float* c, const Epilogue& epilogue) {
  constexpr int64_t kBandRows = 128 * kTileRows;
  const int64_t sequences = std::ssize(counts);
  const int64_t length = shape.m / sequences;
  const int64_t width = panel_layout().width;
  // A block of B stays in the cache while a band of sequences goes past it.
  const int64_t bands = std::min(ceil_div(shape.m, kBandRows), sequences);
  const int64_t cached = ceil_div(shape.k * shape.n * sizeof(float), core_cache_size() / 4);
  const int64_t blocks = std::min(std::max(cached, ceil_div(2 * thread_count(), bands)), ceil_div(shape.n, width));
  parallel_each(bands * blocks, shape.m / bands * shape.n / blocks * shape.k / 4, [&](int64_t task) {
    const Range band = share(sequences, 1, bands, task / blocks);
    const Range columns = share(shape.n, width, blocks, task % blocks);
    Product product{shape, {a, shape.k}, packed_b, c, shape.n, epilogue};
    for (int64_t i = band.begin; i < band.end; ++i) {
      product.next_b = i + 1 == band.end ? packed_b + columns.end % shape.n * shape.k : nullptr;
      multiply(product, {i * length, i * length + counts[i]}, columns);
      if (columns.begin == 0) std::fill(c + (i * length + counts[i]) * shape.n, c + (i + 1) * length * shape.n, 0.0f);
    }
  });
}

}  // namespace rush::kernels
