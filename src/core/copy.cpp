#include "core/copy.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "base/blocks.h"
#include "base/context.h"
#include "base/integers.h"
#include "base/parallel.h"
#include "base/watchdog.h"
#include "core/layout.h"
#include "core/visit_dtype.h"
#include "kernels/halves.h"
#include "kernels/transpose.h"

namespace rush {
namespace {

template <typename T>
constexpr bool kIsHalf = is_half(dtype_of<T>());

/// C++ leaves the cast of NaN and of numbers out of range undefined. This gives what x86 does.
int64_t truncate(double value) { return value >= -0x1p63 && value < 0x1p63 ? static_cast<int64_t>(value) : INT64_MIN; }

template <typename To, typename From>
To convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (kIsHalf<From>) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != From{};
  } else if constexpr (is_complex(dtype_of<From>()) && !is_complex(dtype_of<To>())) {
    return convert<To>(value.real());
  } else if constexpr (kIsHalf<To>) {
    return To(static_cast<float>(value));
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    return static_cast<To>(truncate(value));
  } else {
    return static_cast<To>(value);
  }
}

/// Converts as many consecutive elements as a vector kernel takes, and returns their number.
template <typename To, typename From>
int64_t convert_by_kernel(To* to, const From* from, int64_t count) {
  if constexpr (std::is_same_v<From, float> && kIsHalf<To>) {
    const auto kernel = std::is_same_v<To, Float16> ? kernels::to_float16 : kernels::to_bfloat16;
    return kernel(from, reinterpret_cast<uint16_t*>(to), count);
  } else if constexpr (std::is_same_v<To, float> && kIsHalf<From>) {
    const auto kernel = std::is_same_v<From, Float16> ? kernels::from_float16 : kernels::from_bfloat16;
    return kernel(reinterpret_cast<const uint16_t*>(from), to, count);
  } else if constexpr (std::is_arithmetic_v<To> && std::is_arithmetic_v<From>) {
    return kernels::cast(element_of(dtype_of<To>()), to, element_of(dtype_of<From>()), from, count);
  }
  return 0;
}

template <typename To, typename From>
void convert_row(void* to, int64_t to_step, const void* from, int64_t from_step, int64_t count) {
  // A file or a foreign array may hold any byte where a bool should be.
  using Stored = std::conditional_t<std::is_same_v<From, bool>, uint8_t, From>;
  auto* target = static_cast<To*>(to);
  const auto* source = static_cast<const Stored*>(from);
  const auto element = [source](int64_t at) { return convert<To>(static_cast<From>(source[at])); };
  const bool is_dense = to_step == 1 && from_step == 1;
  if constexpr (std::is_same_v<To, Stored> && !std::is_same_v<From, bool>) {
    if (is_dense) return void(std::memcpy(to, from, count * sizeof(To)));
    if (to_step == 1 && from_step == -1 && sizeof(To) == sizeof(float))
      return kernels::reverse(static_cast<const float*>(from), static_cast<float*>(to), count);
    if (to_step == 1 && from_step == -1)
      return fill_in_blocks(target, count, [=](int64_t i, int64_t j) { return element(-i - j); });
    if (to_step == 1 && from_step == 0 && count > 0)
      return fill_in_blocks(target, count, [value = element(0)](int64_t, int64_t) { return value; });
  } else if constexpr (is_complex(dtype_of<To>()) && is_complex(dtype_of<From>())) {
    if (is_dense) return convert_row<typename To::value_type, typename From::value_type>(to, 1, from, 1, 2 * count);
  }
  for (int64_t i = is_dense ? convert_by_kernel(target, static_cast<const From*>(from), count) : 0; i < count; ++i)
    target[i * to_step] = element(i * from_step);
}

/// Calls `piece(offset)` for pieces of a fixed width, so that each is one instruction. The last overlaps the one
/// before.
template <int64_t Width, typename Piece>
void cover_row(int64_t bytes, const Piece& piece) {
  for (int64_t at = 0; at + Width < bytes; at += Width) piece(at);
  piece(bytes - Width);
}

/// For short rows, where calling a function for each would cost more than the copy.
template <int64_t Size>
void copy_matrix(void* to, const int64_t* to_strides, const void* from, const int64_t* from_strides, int64_t rows,
                 int64_t length) {
  const int64_t to_step = to_strides[1] * Size;
  const int64_t from_step = from_strides[1] * Size;
  const auto each_row = [=, to_stride = to_strides[0] * Size, from_stride = from_strides[0] * Size](const auto& copy) {
    for (int64_t row = 0; row < rows; ++row)
      copy(static_cast<std::byte*>(to) + row * to_stride, static_cast<const std::byte*>(from) + row * from_stride);
  };
  const auto in_pieces = [&]<int64_t Width>() {
    if (from_step != 0) {
      return each_row([=](std::byte* y, const std::byte* x) {
        cover_row<Width>(length * Size, [=](int64_t at) { std::memcpy(y + at, x + at, Width); });
      });
    }
    each_row([=](std::byte* y, const std::byte* x) {
      std::byte repeats[Width];
      for (int64_t at = 0; at < Width; at += Size) std::memcpy(repeats + at, x, Size);
      cover_row<Width>(length * Size, [&](int64_t at) { std::memcpy(y + at, repeats, Width); });
    });
  };
  if constexpr (Size >= sizeof(float)) {
    constexpr int64_t kFloats = Size / sizeof(float);
    if (to_step == Size && from_step == Size && length * Size >= 32) {
      return kernels::copy_rows(static_cast<const float*>(from), from_strides[0] * kFloats, static_cast<float*>(to),
                                to_strides[0] * kFloats, rows, length * kFloats);
    }
  }
  if (Size == sizeof(float) && to_step == Size && from_step == 0 && to_strides[0] == length)
    return kernels::repeat_along_rows(static_cast<const float*>(from), from_strides[0], static_cast<float*>(to), rows,
                                      length);
  if (to_step == Size && (from_step == Size || from_step == 0)) {
    if (length * Size >= 16) return in_pieces.template operator()<16>();
    if constexpr (Size < 8) {
      if (length * Size >= 8) return in_pieces.template operator()<8>();
    }
  }
  each_row([=](std::byte* y, const std::byte* x) {
    for (int64_t i = 0; i < length; ++i) std::memcpy(y + i * to_step, x + i * from_step, Size);
  });
}

/// `kernels::transpose` for elements of any size. A tile uses whole cache lines on both sides, and goes through a local
/// array because strides of a power of two would put all its lines in one set of the cache.
template <int64_t Size>
void transpose_tiles(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride, int64_t rows,
                     int64_t columns) {
  if constexpr (Size == sizeof(float)) {
    return kernels::transpose(reinterpret_cast<const float*>(from), from_stride, reinterpret_cast<float*>(to),
                              to_stride, rows, columns);
  }
  constexpr int64_t kSide = Size == 8 ? 16 : 64 / Size;
  for (int64_t column = 0; column < columns; column += kSide) {
    for (int64_t row = 0; row < rows; row += kSide) {
      const std::byte* x = from + (row * from_stride + column) * Size;
      std::byte* y = to + (column * to_stride + row) * Size;
      const int64_t height = std::min(kSide, rows - row);
      const int64_t width = std::min(kSide, columns - column);
      std::byte tile[kSide * kSide * Size];
      int64_t stride = from_stride;
      if (width == kSide) {
        for (int64_t i = 0; i < height; ++i)
          std::memcpy(tile + i * kSide * Size, x + i * from_stride * Size, kSide * Size);
        x = tile;
        stride = kSide;
      }
      for (int64_t j = 0; j < width; ++j) {
#pragma GCC unroll 4
        for (int64_t i = 0; i < height; ++i)
          std::memcpy(y + (j * to_stride + i) * Size, x + (i * stride + j) * Size, Size);
      }
    }
  }
}

}  // namespace

RowConverter row_converter(DType to, DType from) {
  return visit_dtype(to, [from]<typename To>() {
    return visit_dtype(from, []<typename From>() -> RowConverter { return convert_row<To, From>; });
  });
}

StridedCopy::StridedCopy(const TensorType& to, const TensorType& from)
    : loop_(to.sizes, {to.strides, broadcast_strides(from, to.sizes)}),
      convert_(row_converter(to.dtype, from.dtype)),
      to_size_(size_of(to.dtype)),
      from_size_(size_of(from.dtype)) {
  constexpr int64_t kLongestShortRow = 1024;  // In bytes.
  constexpr int64_t kFewestRows = 4;
  if (to.dtype != from.dtype || to.dtype == DType::Bool) return;
  const Dims& sizes = loop_.sizes();
  const int64_t outer = sizes.size() - 1;
  for (int64_t d = 0; to_size_ <= sizeof(double) && loop_.step(0) == 1 && loop_.step(1) > 1 && d < outer; ++d) {
    if (loop_.strides(1)[d] == 1) across_ = d;
  }
  if (outer == 0 || sizes.back() > kLongestShortRow / to_size_ || loop_.numel() < kFewestRows * sizes.back()) return;
  constexpr int64_t kShortestReversedRow = 32;  // From here on, a vector kernel repays its call.
  if (loop_.numel() == 0 || (loop_.step(1) == -1 && sizes.back() >= kShortestReversedRow)) return;
  short_rows_.emplace(loop_).keep_outer(outer);
  constexpr MatrixCopier kByWidth[] = {copy_matrix<1>, copy_matrix<2>, copy_matrix<4>, copy_matrix<8>, copy_matrix<16>};
  copy_matrix_ = kByWidth[std::countr_zero(static_cast<uint64_t>(to_size_))];
}

void StridedCopy::operator()(void* to, const void* from) const {
  if (across_ >= 0) return transpose(static_cast<std::byte*>(to), static_cast<const std::byte*>(from));
  const int64_t unit = short_rows_ ? loop_.sizes().back() : 1;
  parallel_for(loop_.numel() / unit, unit, [&](int64_t begin, int64_t end) {
    // The system may take a second to supply the pages of one task, so the watchdog has its turn within it too.
    constexpr int64_t kElementsPerCheckpoint = 1 << 22;
    for (; (end - begin) * unit > 2 * kElementsPerCheckpoint; checkpoint()) {
      const int64_t first = std::exchange(begin, begin + kElementsPerCheckpoint / unit);
      copy_range(first, begin, to, from);
    }
    copy_range(begin, end, to, from);
  });
}

void StridedCopy::overwrite(void* to, const void* from) const {
  const ContextScope scope;
  context().watchdog = nullptr;
  (*this)(to, from);
}

void StridedCopy::copy_first(int64_t count, void* to, const void* from) const {
  copy_range(0, short_rows_ ? count / loop_.sizes().back() : count, to, from);
}

/// The range counts short rows if there are such, and otherwise elements.
void StridedCopy::copy_range(int64_t begin, int64_t end, void* to, const void* from) const {
  (short_rows_ ? *short_rows_ : loop_).visit(begin, end, [&](const int64_t* at, int64_t count) {
    std::byte* target = static_cast<std::byte*>(to) + at[0] * to_size_;
    const std::byte* source = static_cast<const std::byte*>(from) + at[1] * from_size_;
    if (!short_rows_) return convert_(target, loop_.step(0), source, loop_.step(1), count);
    const int64_t to_strides[] = {short_rows_->step(0), loop_.step(0)};
    const int64_t from_strides[] = {short_rows_->step(1), loop_.step(1)};
    copy_matrix_(target, to_strides, source, from_strides, count, loop_.sizes().back());
  });
}

void StridedCopy::transpose(std::byte* to, const std::byte* from) const {
  const Dims& sizes = loop_.sizes();
  const int64_t rows = sizes.back();
  const int64_t columns = sizes[across_];
  const int64_t to_stride = loop_.strides(0)[across_];
  if (loop_.numel() == 0) return;

  constexpr int64_t kWidth = 256;
  constexpr int64_t kHeight = 4096;
  const int64_t across = ceil_div(columns, kWidth);
  const int64_t blocks = across * ceil_div(rows, kHeight);
  const int64_t matrices = loop_.numel() / (rows * columns);
  const int64_t cost = std::min(rows, kHeight) * std::min(columns, kWidth);
  parallel_each(matrices * blocks, cost, [&](int64_t task) {
    checkpoint(cost);
    const int64_t column = task % across * kWidth;
    const int64_t row = task % blocks / across * kHeight;
    int64_t to_at = column * to_stride + row;
    int64_t from_at = row * loop_.step(1) + column;
    for (int64_t d = sizes.size() - 2, rest = task / blocks; d >= 0; --d) {
      if (d == across_) continue;
      to_at += rest % sizes[d] * loop_.strides(0)[d];
      from_at += rest % sizes[d] * loop_.strides(1)[d];
      rest /= sizes[d];
    }
    constexpr decltype(&transpose_tiles<1>) kByWidth[] = {transpose_tiles<1>, transpose_tiles<2>, transpose_tiles<4>,
                                                          transpose_tiles<8>};
    kByWidth[std::countr_zero(static_cast<uint64_t>(to_size_))](
        from + from_at * to_size_, loop_.step(1), to + to_at * to_size_, to_stride, std::min(kHeight, rows - row),
        std::min(kWidth, columns - column));
  });
}

}  // namespace rush
