#include "kernels/halves.h"

#include <numeric>

#include "kernels/harness.h"

namespace rush::kernels {
namespace {

constexpr int64_t kPatterns = 1 << 16;

/// Every pattern comes back from float32, and a value halfway between two neighbours goes to the even one.
void expect_conversions(decltype(&from_float16) widen, decltype(&to_float16) narrow, uint16_t one, uint16_t infinity) {
  std::vector<uint16_t> patterns(kPatterns);
  std::iota(patterns.begin(), patterns.end(), 0);
  const auto check = [&] {
    const Array wide(kPatterns);
    if (widen(patterns.data(), wide.data(), kPatterns) == 0) return;
    EXPECT_EQ(wide[one], 1);
    EXPECT_EQ(wide[infinity], kInfinity);
    std::vector<uint16_t> back(kPatterns);
    ASSERT_EQ(narrow(wide.data(), back.data(), kPatterns), kPatterns);
    for (int64_t i = 0; i < kPatterns; ++i) {
      const bool is_nan = (i & 0x7fff) > infinity;
      ASSERT_TRUE(is_nan ? std::isnan(wide[i]) && (back[i] & 0x7fff) > infinity : back[i] == i) << i;
    }
    for (int64_t i = 0; i < infinity; ++i) wide[i] += (wide[i + 1] - wide[i]) / 2;
    narrow(wide.data(), back.data(), kPatterns);
    for (int64_t i = 0; i < infinity; ++i) ASSERT_EQ(back[i], i + i % 2) << i;
  };
  on_every_target(check, {1});
}

TEST(Halves, Float16) { expect_conversions(from_float16, to_float16, 0x3c00, 0x7c00); }
TEST(Halves, BFloat16) { expect_conversions(from_bfloat16, to_bfloat16, 0x3f80, 0x7f80); }

}  // namespace
}  // namespace rush::kernels
