// These are plain loops, which the compiler vectorises for each instruction set. Highway lacks many operations in some
// widths, such as products of bytes. At -O2 a loop must have a known length, so each goes a block at a time.

#include "kernels/integer_rows.h"

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "kernels/plain_loops.h"
#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/integer_rows.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {
namespace {

using Function = IntegerFunction;

/// As many values as the widest vector holds bytes.
constexpr int64_t kIntegerBlock = 64;

/// What a value lies in memory as. Any byte may stand where a bool should.
template <typename T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

/// A value as arithmetic takes it.
template <typename T>
HWY_INLINE Stored<T> normal(Stored<T> x) {
  return std::is_same_v<T, bool> && x > 1 ? 1 : x;
}

template <typename Visitor>
auto visit_integer(Element element, const Visitor& visitor) {
  switch (element) {
    case Element::Bool:  // NOLINT(bugprone-branch-clone): the types differ.
      return visitor(bool());
    case Element::UInt8:
      return visitor(uint8_t());
    case Element::Int8:
      return visitor(int8_t());
    case Element::Int16:
      return visitor(int16_t());
    case Element::Int32:
      return visitor(int32_t());
    default:
      return visitor(int64_t());
  }
}

template <Function kFunction>
struct Arithmetic {
  template <typename T>
  HWY_INLINE T operator()(T a, T b) const {
    using enum Function;
    using Unsigned = std::make_unsigned_t<T>;
    using Wrapping = std::common_type_t<Unsigned, unsigned>;
    constexpr Unsigned kLastBit = 8 * sizeof(T) - 1;
    const Wrapping x = static_cast<Unsigned>(a);
    const Wrapping y = static_cast<Unsigned>(b);
    if constexpr (kFunction == Add) return x + y;
    if constexpr (kFunction == Subtract) return x - y;
    if constexpr (kFunction == Multiply) return x * y;
    if constexpr (kFunction == And) return x & y;
    if constexpr (kFunction == Or) return x | y;
    if constexpr (kFunction == Xor) return x ^ y;
    if constexpr (kFunction == ShiftLeft) return (x << (y & kLastBit)) & (y > kLastBit ? 0 : ~Wrapping{0});
    if constexpr (kFunction == ShiftRight) return a >> std::min<Wrapping>(y, kLastBit + std::is_unsigned_v<T>);
    if constexpr (kFunction == Minimum) return b < a ? b : a;
    if constexpr (kFunction == Maximum) return a < b ? b : a;
    if constexpr (kFunction == Magnitude) return a > 0 ? x : 0 - x;
    if constexpr (kFunction == Less) return a < b;
    if constexpr (kFunction == LessOrEqual) return a <= b;
    if constexpr (kFunction == Equal) return a == b;
    return a != b;
  }
};

/// A double holds the quotient of two int32 values closely enough that truncating it is exact.
template <bool kFloors, bool kGivesRemainder>
struct Division {
  HWY_INLINE int32_t operator()(int32_t a, int32_t b) const {
    // The least value over -1 is too large for an int32, so the sign is changed afterwards, which wraps around.
    const uint32_t sign = 0U - (b == -1);
    const auto magnitude =
        static_cast<uint32_t>(static_cast<int32_t>(a / static_cast<double>(static_cast<int32_t>(b + (sign & 2)))));
    const uint32_t quotient = (magnitude ^ sign) - sign;
    const auto rest = static_cast<int32_t>(a - quotient * b);
    const uint32_t is_above = kFloors ? (0U - (rest != 0)) & ((rest ^ b) >> 31) : 0;
    return kGivesRemainder ? rest + (b & is_above) : quotient + is_above;
  }
};

struct Clamp {
  template <typename T>
  HWY_INLINE T operator()(T x, T low, T high) const {
    return Arithmetic<Function::Minimum>()(Arithmetic<Function::Maximum>()(x, low), high);
  }
};

template <typename T, typename Result, typename Operation, size_t... kRows>
HWY_INLINE HWY_FLATTEN void zip_blocks(const AnyRow (&rows)[sizeof...(kRows)], void* out, int64_t count) {
  // A repeated value is copied across one block, which is read over and over.
  Stored<T> copies[sizeof...(kRows)][kIntegerBlock];
  const auto start = [&](AnyRow row, Stored<T>* block) {
    const auto* values = static_cast<const Stored<T>*>(row.values);
    if (!row.repeated || count == 0) return values;
    const Stored<T> value = *values;
    for (int64_t j = 0; j < kIntegerBlock; ++j) block[j] = value;
    return static_cast<const Stored<T>*>(block);
  };
  const Stored<T>* x[] = {start(rows[kRows], copies[kRows])...};
  auto* y = static_cast<Stored<Result>*>(out);
  const auto apply = [&](int64_t j) { y[j] = normal<Result>(Operation()(normal<T>(x[kRows][j])...)); };
  for (; count >= kIntegerBlock; count -= kIntegerBlock, y += kIntegerBlock) {
    RUSHLIGHT_INDEPENDENT
    for (int64_t j = 0; j < kIntegerBlock; ++j) apply(j);
    ((x[kRows] += rows[kRows].repeated ? 0 : kIntegerBlock), ...);
  }
  for (int64_t j = 0; j < count; ++j) apply(j);
}

template <typename T, typename Result, typename Operation>
HWY_FLATTEN void zip_integers(AnyRow a, AnyRow b, void* y, int64_t count) {
  zip_blocks<T, Result, Operation, 0, 1>({a, b}, y, count);
}

/// Functions that don't depend on the sign share the kernel of the unsigned type.
template <Function kFunction, typename T>
RowKernel kernel_among(Function function) {
  constexpr bool kIsBool = std::is_same_v<T, bool>;
  constexpr bool kNeedsSign = kFunction >= Function::ShiftRight && kFunction <= Function::LessOrEqual;
  using Operand = std::conditional_t<kIsBool || kNeedsSign, T, std::make_unsigned_t<Stored<T>>>;
  if constexpr (kFunction != Function::NotEqual) {
    if (function != kFunction) return kernel_among<Function(static_cast<int>(kFunction) + 1), T>(function);
  }
  using Result = std::conditional_t<is_comparison(kFunction) && !kIsBool, uint8_t, Operand>;
  return zip_integers<Operand, Result, Arithmetic<kFunction>>;
}

template <Function kFunction, typename T>
HWY_FLATTEN int64_t fold_integers(const void* values, int64_t count) {
  using Total = std::conditional_t<kFunction == Function::Add, int64_t, Stored<T>>;
  // A block's bools are counted in a byte.
  constexpr int64_t kLength = sizeof(T) == 1 ? 2 * kIntegerBlock : kIntegerBlock;
  const auto* x = static_cast<const Stored<T>*>(values);
  const Arithmetic<kFunction> combine;
  const Stored<T> neutral = kFunction == Function::Add ? 0 : normal<T>(*x);
  Total total = neutral;
  for (; count >= kLength; count -= kLength, x += kLength) {
    Stored<T> part = neutral;
    for (int64_t j = 0; j < kLength; ++j) part = combine(part, normal<T>(x[j]));
    total = combine(total, static_cast<Total>(part));
  }
  for (int64_t j = 0; j < count; ++j) total = combine(total, static_cast<Total>(normal<T>(x[j])));
  return total;
}

template <typename To, typename From>
HWY_NOINLINE HWY_FLATTEN int64_t cast_blocks(void* to, const void* from, int64_t count) {
  constexpr bool kTruncates = std::is_floating_point_v<From> && std::is_integral_v<To> && !std::is_same_v<To, bool>;
  using Between = std::conditional_t<kTruncates, int32_t, Stored<From>>;
  int64_t done = 0;
  for (; done + kIntegerBlock <= count; done += kIntegerBlock) {
    const auto* x = static_cast<const Stored<From>*>(from) + done;
    auto* y = static_cast<Stored<To>*>(to) + done;
    if constexpr (kTruncates) {
      int32_t fitting = 0;
      for (int64_t j = 0; j < kIntegerBlock; ++j) fitting += std::abs(x[j]) < From(0x1p31) ? 1 : 0;
      if (fitting < kIntegerBlock) break;
    }
    RUSHLIGHT_INDEPENDENT
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8 is a number here.
    for (int64_t j = 0; j < kIntegerBlock; ++j) y[j] = static_cast<To>(static_cast<Between>(normal<From>(x[j])));
  }
  return done;
}

template <typename Visitor>
auto visit_element(Element element, const Visitor& visitor) {
  if (element == Element::Float32) return visitor(float());
  return element == Element::Float64 ? visitor(double()) : visit_integer(element, visitor);
}

}  // namespace

RowKernel integer_kernel(Function function, Element element) {
  return visit_integer(element, [=]<typename T>(T) { return kernel_among<Function::Add, T>(function); });
}

HWY_FLATTEN void clamp_integers(Element element, AnyRow x, AnyRow low, AnyRow high, void* y, int64_t count) {
  visit_integer(element, [&]<typename T>(T) { zip_blocks<T, T, Clamp, 0, 1, 2>({x, low, high}, y, count); });
}

RowKernel division_kernel(bool floors, bool gives_remainder) {
  constexpr RowKernel kKernels[2][2] = {
      {zip_integers<int32_t, int32_t, Division<false, false>>, zip_integers<int32_t, int32_t, Division<false, true>>},
      {zip_integers<int32_t, int32_t, Division<true, false>>, zip_integers<int32_t, int32_t, Division<true, true>>}};
  return kKernels[floors][gives_remainder];
}

IntegerFold integer_fold(Function function, Element element) {
  if (function == Function::Add)
    return element == Element::Bool ? fold_integers<Function::Add, bool> : fold_integers<Function::Add, int64_t>;
  return visit_integer(element, [=]<typename T>(T) -> IntegerFold {
    return function == Function::Minimum ? fold_integers<Function::Minimum, T> : fold_integers<Function::Maximum, T>;
  });
}

int64_t cast(Element to_element, void* to, Element from_element, const void* from, int64_t count) {
  return visit_element(to_element, [&]<typename To>(To) {
    return visit_element(from_element, [&]<typename From>(From) { return cast_blocks<To, From>(to, from, count); });
  });
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(integer_kernel);
HWY_EXPORT(division_kernel);
HWY_EXPORT(integer_fold);
HWY_EXPORT(clamp_integers);
HWY_EXPORT(cast);

RowKernel integer_kernel(IntegerFunction function, Element element) {
  return HWY_DYNAMIC_DISPATCH(integer_kernel)(function, element);
}

void clamp_integers(Element element, AnyRow x, AnyRow low, AnyRow high, void* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(clamp_integers)(element, x, low, high, y, count);
}

RowKernel division_kernel(bool floors, bool gives_remainder) {
  return HWY_DYNAMIC_DISPATCH(division_kernel)(floors, gives_remainder);
}

IntegerFold integer_fold(IntegerFunction function, Element element) {
  return HWY_DYNAMIC_DISPATCH(integer_fold)(function, element);
}

int64_t cast(Element to_element, void* to, Element from_element, const void* from, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(cast)(to_element, to, from_element, from, count);
}

}  // namespace rush::kernels
#endif
