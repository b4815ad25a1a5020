#include <algorithm>
#include <cstring>

#include "base/integers.h"
#include "base/parallel.h"
#include "base/watchdog.h"
#include "kernels/matmul.h"
#include "kernels/product.h"
#include "kernels/transpose.h"

namespace rush::kernels {
namespace {

void pack_panel(const Matrix& b, int64_t k, int64_t columns, int64_t width, float* panel) {
  constexpr int64_t kPiece = 4;  // A copy of fixed size is one instruction, and one of any size is a call.
  if (columns < width) std::fill_n(panel, k * width, 0.0f);
  if (b.row_stride == 1) return transpose(b.values, b.column_stride, panel, width, columns, k);
  const int64_t in_pieces = b.column_stride == 1 ? columns / kPiece * kPiece : 0;
  for (int64_t row = 0; row < k; ++row, panel += width) {
    const float* from = b.values + row * b.row_stride;
    for (int64_t i = 0; i < in_pieces; i += kPiece) std::memcpy(panel + i, from + i, kPiece * sizeof(float));
    for (int64_t i = in_pieces; i < columns; ++i) panel[i] = from[i * b.column_stride];
  }
}

void pack_columns(const Matrix& b, int64_t k, Range columns, float* packed) {
  if (k == 0) return;
  const PanelLayout layout = panel_layout();
  for (int64_t column = columns.begin; column < columns.end; column += layout.width) {
    const int64_t count = std::min(layout.width, columns.end - column);
    pack_panel({b.values + column * b.column_stride, b.row_stride, b.column_stride}, k, count,
               round_up(count, layout.lanes), packed + column * k);
  }
}

}  // namespace

int64_t packed_matrix_size(int64_t k, int64_t n) { return k * round_up(n, panel_layout().lanes); }

void pack_panels(const Matrix& b, int64_t k, int64_t n, float* packed) { pack_columns(b, k, {0, n}, packed); }

void pack_matrix(const Matrix& b, int64_t k, int64_t n, float* packed) {
  const int64_t width = panel_layout().width;
  parallel_each(ceil_div(n, width), k * width, [&](int64_t panel) {
    checkpoint(k * width);
    pack_columns(b, k, {panel * width, std::min((panel + 1) * width, n)}, packed);
  });
}

}  // namespace rush::kernels
