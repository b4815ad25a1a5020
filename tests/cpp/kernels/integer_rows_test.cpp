#include "kernels/integer_rows.h"

#include "harness.h"
#include "kernels/remainders.h"

namespace rush::kernels {
namespace {

/// Every pair of some awkward values, which makes whole blocks and a tail.
template <typename T>
std::pair<std::vector<T>, std::vector<T>> pairs_of(const std::vector<T>& values) {
  std::pair<std::vector<T>, std::vector<T>> pairs;
  for (const T a : values) {
    pairs.first.insert(pairs.first.end(), values.size(), a);
    pairs.second.insert(pairs.second.end(), values.begin(), values.end());
  }
  return pairs;
}

int64_t in_int64(IntegerFunction function, int64_t a, int64_t b) {
  const bool shifts_out = b < 0 || b > 63;
  const uint64_t x = a;
  const uint64_t y = b;
  const uint64_t results[] = {x + y,
                              x - y,
                              x * y,
                              x & y,
                              x | y,
                              x ^ y,
                              shifts_out ? 0 : x << b,
                              static_cast<uint64_t>(a >> (shifts_out ? 63 : b)),
                              a < b ? x : y,
                              a < b ? y : x,
                              a < 0 ? 0 - x : x,
                              a < b,
                              a <= b,
                              a == b,
                              a != b};
  return static_cast<int64_t>(results[static_cast<int>(function)]);
}

template <typename T>
void expect_what_int64_gives(Element element) {
  using Range = std::numeric_limits<T>;
  const auto [a, b] = pairs_of<T>({Range::min(), Range::max(), T(-1), T(-9), 0, 1, 2, 7, 8, 15, 16, 31, 32, 63, 64});
  for (int code = 0; code <= static_cast<int>(IntegerFunction::NotEqual); ++code) {
    const auto function = static_cast<IntegerFunction>(code);
    std::vector<T> y(a.size());
    integer_kernel(function, element)({a.data()}, {b.data()}, y.data(), std::ssize(a));
    for (size_t i = 0; i < a.size(); ++i) {
      const T got = is_comparison(function) ? reinterpret_cast<const uint8_t*>(y.data())[i] : y[i];
      ASSERT_EQ(got, static_cast<T>(in_int64(function, a[i], b[i]))) << code << " of " << +a[i] << " and " << +b[i];
    }
  }
  EXPECT_EQ(integer_fold(IntegerFunction::Minimum, element)(b.data() + 1, std::ssize(b) - 1), Range::min());
  EXPECT_EQ(integer_fold(IntegerFunction::Maximum, element)(a.data(), std::ssize(a)), Range::max());
  std::vector<double> wide(a.size());
  const int64_t done = cast(Element::Float64, wide.data(), element, b.data(), std::ssize(b));
  EXPECT_GT(done, 0);
  for (int64_t i = 0; i < done; ++i) ASSERT_EQ(wide[i], static_cast<double>(b[i]));
}

TEST(IntegerRows, WrapAroundInEachWidth) {
  on_every_target(
      [] {
        expect_what_int64_gives<uint8_t>(Element::UInt8);
        expect_what_int64_gives<int8_t>(Element::Int8);
        expect_what_int64_gives<int16_t>(Element::Int16);
        expect_what_int64_gives<int32_t>(Element::Int32);
        expect_what_int64_gives<int64_t>(Element::Int64);
      },
      {1});
}

TEST(IntegerRows, DivideExactly) {
  const auto pairs =
      pairs_of<int32_t>({INT32_MIN, INT32_MIN + 1, INT32_MAX, INT32_MAX - 1, -7, -2, -1, 1, 2, 3, 46341});
  on_every_target(
      [&] {
        const auto& [a, b] = pairs;
        for (const int form : {0, 1, 2, 3}) {
          std::vector<int32_t> y(a.size());
          division_kernel(form / 2 != 0, form % 2 != 0)({a.data()}, {b.data()}, y.data(), std::ssize(a));
          for (size_t i = 0; i < a.size(); ++i) {
            const int64_t wanted[] = {int64_t{a[i]} / b[i], int64_t{a[i]} % b[i], floor_div(a[i], b[i]),
                                      floor_mod(a[i], b[i])};
            ASSERT_EQ(y[i], static_cast<int32_t>(wanted[form])) << form << " of " << a[i] << " and " << b[i];
          }
        }
      },
      {1});
}

TEST(Remainders, AreThoseOfTheCLibrary) {
  const auto pairs =
      pairs_of<float>({0, -0.0f, 0.1f, -0.3f, 1, 3, -7, 1e-44f, 5e6f, 1e30f, kInfinity, -kInfinity, kNaN});
  on_every_target(
      [&] {
        const auto& [a, b] = pairs;
        const auto is_same = [](float x, float y) {
          return std::isnan(x) ? std::isnan(y) : x == y && std::signbit(x) == std::signbit(y);
        };
        for (size_t i = 0; i < a.size(); ++i) {
          float y = 0;
          float_division_kernel(Element::Float32, false, true)({&a[i]}, {&b[i]}, &y, 1);
          EXPECT_PRED2(is_same, y, std::fmod(a[i], b[i])) << a[i] << " and " << b[i];
          float_division_kernel(Element::Float32, false, false)({&a[i]}, {&b[i]}, &y, 1);
          EXPECT_PRED2(is_same, y, std::trunc(a[i] / b[i])) << a[i] << " and " << b[i];
        }
      },
      {1});
}

}  // namespace
}  // namespace rush::kernels
