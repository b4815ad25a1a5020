// The functions and methods that are generated from the operator table, and C++'s own operators on tensors.

#include <gmock/gmock.h>

#include <sstream>

#include "rushlight/rushlight.h"

// Every method compiles.
template class rush::detail::TensorMethods<rush::Tensor>;

namespace rush {
namespace {

using testing::ElementsAre;

Tensor counting() { return arange(6, DType::Float32).view({2, 3}); }

TEST(TensorApi, MethodsTakeEachFormOfArgument) {
  const Tensor x = counting();
  EXPECT_EQ(x.view({6}).sizes(), Dims({6}));
  EXPECT_EQ(x.view(-1).view_as(x).reshape(x.sizes()).sizes(), x.sizes());
  EXPECT_EQ(x.sum().item<int>(), 15);
  EXPECT_THAT(x.sum(0).to_vector<int>(), ElementsAre(3, 5, 7));
  EXPECT_EQ(x.sum({0, 1}, true).sizes(), Dims({1, 1}));
  EXPECT_EQ(x.sum(DType::Float64).dtype(), DType::Float64);
  EXPECT_THAT(x.add(x, 2).select(0, 1).to_vector<int>(), ElementsAre(9, 12, 15));
  EXPECT_THAT(x.div(2, "floor").clamp(std::nullopt, 1).to_vector<int>(), ElementsAre(0, 0, 1, 1, 1, 1));
  EXPECT_EQ(x.to(DType::Int32).mul(2).dtype(), DType::Int32);
  EXPECT_EQ(x.to(DType::Int32).mul(2.0).dtype(), DType::Float32);
  EXPECT_THAT(x.var(0).to_vector<double>(), ElementsAre(4.5, 4.5, 4.5));
  EXPECT_EQ(x.split(2, 1).size(), 2);
  EXPECT_TRUE(x.t().contiguous().equal(x.permute({1, 0})));
  const auto [values, positions] = x.max(1);
  EXPECT_THAT(values.to_vector<int>(), ElementsAre(2, 5));
  EXPECT_THAT(positions.to_vector<int>(), ElementsAre(2, 2));
}

TEST(TensorApi, Factories) {
  EXPECT_EQ(randn({2, 3}, DType::Float64).type(), TensorType::contiguous(DType::Float64, {2, 3}));
  EXPECT_THAT(linspace(0, 1, 3).to_vector<double>(), ElementsAre(0, 0.5, 1));
  EXPECT_THAT(arange(1, 7, 2).to_vector<int>(), ElementsAre(1, 3, 5));
  EXPECT_EQ(full({1}, 7).dtype(), DType::Int64);
  EXPECT_EQ(ones_like(eye(2, DType::Int8)).dtype(), DType::Int8);
  EXPECT_EQ(counting().new_zeros({4}).sizes(), Dims({4}));
  EXPECT_THROW(rand({1}, Device{"mps"}), UnsupportedError);
}

TEST(TensorApi, InPlaceAndOutForms) {
  const Tensor x = counting();
  EXPECT_EQ(x.add_(1).mul_(2).identity(), x.identity());
  x -= x / 2;
  x *= 3;
  EXPECT_THAT(x.to_vector<int>(), ElementsAre(3, 6, 9, 12, 15, 18));
  const Tensor least = empty({0}), where = empty({0}, DType::Int64);
  min_out(least, where, x, 0);
  EXPECT_THAT(neg_out(least, least).to_vector<int>(), ElementsAre(-3, -6, -9));
}

TEST(TensorApi, Comparisons) {
  const Tensor x = arange(3);
  EXPECT_THAT((x == 1).to_vector<int>(), ElementsAre(0, 1, 0));
  EXPECT_THAT((x != x.flip(0)).to_vector<int>(), ElementsAre(1, 0, 1));
  EXPECT_THAT(((1 < x) | (0 >= x)).to_vector<int>(), ElementsAre(1, 0, 1));
  EXPECT_THAT(((x + 3) % 2 ^ 1).to_vector<int>(), ElementsAre(0, 1, 0));
  EXPECT_FALSE(equal(x, x.clone()));
}

TEST(TensorApi, BracketsReadAndWrite) {
  const Tensor x = counting();
  EXPECT_EQ(x[1][-1].item<int>(), 5);
  x[0][0] = 9;
  x[{Slice{}, 1}] = Tensor::from<float>({-1, -2});
  x[x < 0] *= 10;
  x[0][2] = x[1][2];
  x[1][Slice{2}] += 1;
  EXPECT_THAT(x.to_vector<int>(), ElementsAre(9, -10, 5, 3, -20, 6));
  EXPECT_EQ((x[{Ellipsis{}, NewAxis{}}].sizes()), Dims({2, 3, 1}));
  EXPECT_THROW(x[2], IndexingError);
}

TEST(TensorApi, ANamedSubscriptIsAnOrdinaryTensor) {
  const Tensor x = counting();
  auto row = x[0];
  row = x[1];
  row = row * 2;
  auto copy = x[x > 2];
  copy += 1;
  EXPECT_THAT(row.to_vector<int>(), ElementsAre(6, 8, 10));
  EXPECT_TRUE(x.equal(counting()));
}

TEST(TensorApi, Accessors) {
  const Tensor x = counting().t();
  x.accessor<float, 2>()[2][0] = 7;
  EXPECT_EQ((x.t().accessor<const float, 2>()[0][2]), 7);
  EXPECT_THROW((x.accessor<float, 1>()), Error);
  EXPECT_THROW((x.accessor<double, 2>()), Error);
}

TEST(TensorApi, Printing) {
  std::ostringstream text;
  const Tensor x = arange(2);
  text << x << ' ' << x.sizes() << ' ' << x.dtype();
  EXPECT_EQ(text.str(), "tensor([0, 1], int64[2]) [2] int64");
}

TEST(TensorApi, GradientsFlowThroughMethodsAndBrackets) {
  const Tensor x = counting().requires_grad_();
  x[1].square().sum().backward();
  EXPECT_THAT(x.grad().to_vector<int>(), ElementsAre(0, 0, 0, 6, 8, 10));
}

}  // namespace
}  // namespace rush
