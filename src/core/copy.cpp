#include "core/copy.h"

#include <algorithm>
#include <cstring>

#include "base/context.h"
#include "base/integers.h"
#include "base/parallel.h"
#include "core/layout.h"
#include "core/visit_dtype.h"
#include "kernels/transpose.h"

namespace rush {
namespace {

template <typename T>
constexpr bool kIsHalf = is_half(dtype_of<T>());

/// C++ leaves the cast of NaN and of numbers out of range undefined. This gives what x86 does.
int64_t truncate(double value) { return value >= -0x1p63 && value < 0x1p63 ? static_cast<int64_t>(value) : INT64_MIN; }

template <typename To, typename From>
To convert(From value) {
  if constexpr (kIsHalf<From>) {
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

template <typename To, typename From>
void convert_row(void* to, int64_t to_step, const void* from, int64_t from_step, int64_t count) {
  auto* target = static_cast<To*>(to);
  if constexpr (std::is_same_v<From, bool>) {
    // A file or a foreign array may hold any byte where a bool should be.
    const auto* source = static_cast<const uint8_t*>(from);
    for (int64_t i = 0; i < count; ++i) target[i * to_step] = convert<To>(source[i * from_step] != 0);
  } else if constexpr (std::is_same_v<To, From>) {
    const auto* source = static_cast<const From*>(from);
    if (to_step == 1 && from_step == 1) {
      std::memcpy(to, from, count * sizeof(To));
    } else {
      for (int64_t i = 0; i < count; ++i) target[i * to_step] = source[i * from_step];
    }
  } else {
    const auto* source = static_cast<const From*>(from);
    for (int64_t i = 0; i < count; ++i) target[i * to_step] = convert<To>(source[i * from_step]);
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
  if (to.dtype != from.dtype || to_size_ != sizeof(float) || loop_.step(0) != 1 || loop_.step(1) <= 1) return;
  for (int64_t d = 0; d < loop_.sizes().size(); ++d) {
    if (loop_.strides(1)[d] == 1) across_ = d;
  }
}

void StridedCopy::operator()(void* to, const void* from) const {
  const ContextScope scope;
  context().watchdog = nullptr;  // A write to a model's state must not be left half done.
  if (across_ >= 0) return transpose(static_cast<float*>(to), static_cast<const float*>(from));
  loop_.visit_in_parallel(1, [&](const int64_t* at, int64_t count) {
    convert_(static_cast<std::byte*>(to) + at[0] * to_size_, loop_.step(0),
             static_cast<const std::byte*>(from) + at[1] * from_size_, loop_.step(1), count);
  });
}

void StridedCopy::transpose(float* to, const float* from) const {
  constexpr int64_t kBand = 256;
  const Dims& sizes = loop_.sizes();
  const int64_t rows = sizes.back();
  const int64_t columns = sizes[across_];
  const int64_t to_stride = loop_.strides(0)[across_];
  if (loop_.numel() == 0) return;

  const int64_t bands = ceil_div(columns, kBand);
  const int64_t matrices = loop_.numel() / (rows * columns);
  parallel_each(matrices * bands, rows * std::min(columns, kBand), [&](int64_t task) {
    const int64_t column = task % bands * kBand;
    int64_t to_at = column * to_stride;
    int64_t from_at = column;
    for (int64_t d = sizes.size() - 2, rest = task / bands; d >= 0; --d) {
      if (d == across_) continue;
      to_at += rest % sizes[d] * loop_.strides(0)[d];
      from_at += rest % sizes[d] * loop_.strides(1)[d];
      rest /= sizes[d];
    }
    kernels::transpose(from + from_at, loop_.step(1), to + to_at, to_stride, rows, std::min(kBand, columns - column));
  });
}

}  // namespace rush
