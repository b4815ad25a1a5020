#pragma once

#include <memory>

#include "base/thread_pool.h"
#include "kernels/int8/convolution.h"

// The methods that `IntegerConvolution::choose` picks from, and what they share.

namespace rush::kernels {

std::shared_ptr<const IntegerConvolution> integer_direct(const IntegerShape& shape, const Multiplier& multiplier);
/// For images with no depth, and one channel in and out for each group.
std::shared_ptr<const IntegerConvolution> integer_depthwise(const IntegerShape& shape);
/// The same, but faster. Null without AVX-512 and VNNI, or if the window doesn't suit it.
std::shared_ptr<const IntegerConvolution> vnni_depthwise(const IntegerShape& shape);
/// F(`tile`, 3) for a `tile` of 2 or 4, where `suits_winograd`. The multiplier takes pairs of 16 bits.
std::shared_ptr<const IntegerConvolution> integer_winograd(const IntegerShape& shape, const Multiplier& multiplier,
                                                           int tile);
bool suits_winograd(const IntegerShape& shape, int tile);

/// The context's thread count, or 1 if so few multiplications wouldn't repay a hand-over.
int threads_for(double multiplications);
/// Runs the tasks on the context's threads, unless `threads` is 1.
void share_out(int threads, int64_t tasks, Task task);

/// The columns whose sums are handed to a sink together.
constexpr int64_t kChunkColumns = 64;

/// How tasks divide a product: into blocks of rows, each cut into spans of whole chunks of columns.
class Division {
 public:
  struct Part {
    int64_t first_row;
    int64_t rows;
    int64_t first_column;
    int64_t end_column;
  };

  /// Columns are cut only if there are too few blocks of `most_rows` to keep the threads evenly busy.
  Division(int64_t rows, int64_t most_rows, int64_t columns, int threads);

  int64_t tasks() const { return blocks_ * spans_; }
  int64_t block_rows() const { return block_rows_; }
  Part operator[](int64_t task) const;

 private:
  int64_t rows_;
  int64_t columns_;
  int64_t block_rows_;
  int64_t blocks_;
  int64_t spans_ = 1;
};

}  // namespace rush::kernels
