#include "rushlight/core/tensor.h"

#include <bit>
#include <cmath>
#include <numeric>

#include "expect_error.h"

namespace rush {
namespace {

using testing::ElementsAre;

TEST(Dims, GrowsPastItsInlineRoom) {
  Dims dims;
  std::vector<int64_t> expected;
  for (int64_t i = 0; i < 40; ++i) {
    dims.insert(i / 2, i);
    expected.insert(expected.begin() + i / 2, i);
    dims = Dims(dims);
  }
  EXPECT_EQ(dims, Dims(expected));
}

TEST(Tensor, WrapsTheCallersMemory) {
  float values[] = {1, 2, 3, 4};
  const Tensor x = Tensor::wrap(values, {2, 2});
  values[0] = 9;
  x.mutable_data<float>()[3] = 7;
  EXPECT_THAT(x.to_vector<int64_t>(), ElementsAre(9, 2, 3, 7));
  EXPECT_EQ(values[3], 7);
}

TEST(Tensor, RefusesMisuse) {
  const float fixed[] = {1, 2};
  const Tensor x = Tensor::wrap(fixed, {2});
  EXPECT_ERROR(x.mutable_data<float>(), "read-only");
  EXPECT_ERROR(x.data<double>(), "float32[2], but its elements were asked for as float64");
  EXPECT_ERROR(x.item<float>(), "has 2 elements");
  EXPECT_ERROR(x.view_at({2}, {1}, 1), "reaches outside its storage");
  EXPECT_ERROR(Tensor::empty({-1}), "negative size");
  EXPECT_ERROR(Tensor::empty({INT64_MAX, 4}), "overflows");
  EXPECT_ERROR(Tensor::from<float>({1, 2, 3}, {2, 2}), "takes 4 values, but 3 were given");
}

TEST(Tensor, CopiesFromAnyLayout) {
  std::vector<float> values(3 * 300 * 17);
  std::iota(values.begin(), values.end(), 0);
  const Tensor turned = Tensor::from(values).view_at({3, 300, 17}, {5100, 1, 300}, 0);
  std::vector<float> expected;
  expected.reserve(values.size());
  for (int i = 0; i < values.size(); ++i) expected.push_back(values[i / 5100 * 5100 + i % 5100 / 17 + i % 17 * 300]);
  EXPECT_EQ(turned.to_vector<float>(), expected);
  EXPECT_EQ(turned.dense_copy(DType::Int32).to_vector<float>(), expected);
}

TEST(Float16, RoundTripsAndRoundsToEven) {
  for (uint16_t bits = 0; bits < 0x7bff; ++bits) {
    const auto low = static_cast<float>(std::bit_cast<Float16>(bits));
    const auto high = static_cast<float>(std::bit_cast<Float16>(static_cast<uint16_t>(bits + 1)));
    ASSERT_EQ(Float16(-low).bits, bits | 0x8000);
    ASSERT_EQ(Float16((low + high) / 2).bits, bits + bits % 2);
  }
  EXPECT_EQ(static_cast<float>(Float16(65519)), 65504);
  EXPECT_TRUE(std::isinf(static_cast<float>(Float16(65520))));
  EXPECT_TRUE(std::isnan(static_cast<float>(Float16(NAN))));
}

}  // namespace
}  // namespace rush
