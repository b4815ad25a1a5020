#include "c_api/fixture.h"

namespace {

class CApiGradients : public CApi {
 protected:
  rush_value* leaf(const std::vector<float>& elements) {
    rush_value* x = tensor(elements, {std::ssize(elements)});
    EXPECT_EQ(rush_set_requires_grad(x, 1), 0);
    return x;
  }
  rush_value* sum_of_cubes(rush_value* x) { return op("aten::sum", {op("aten::pow", {x, keep(rush_int(3))})}); }
};

TEST_F(CApiGradients, AddUpUntilTheyAreZeroed) {
  rush_value* x = leaf({1, 2});
  rush_value* loss = sum_of_cubes(x);
  EXPECT_EQ(rush_kind_of(keep(rush_grad(x))), RUSH_NONE);
  EXPECT_EQ(rush_backward(&loss, nullptr, 1, RUSH_RETAIN_GRAPH), 0);
  EXPECT_EQ(rush_backward(&loss, nullptr, 1, 0), 0);
  EXPECT_THAT(elements_of(keep(rush_grad(x))), ElementsAre(6, 24));
  EXPECT_THAT(error_of(rush_backward(&loss, nullptr, 1, 0)), HasSubstr("retain_graph"));
  EXPECT_EQ(rush_zero_grad(x), 0);
  EXPECT_EQ(rush_kind_of(keep(rush_grad(x))), RUSH_NONE);
}

TEST_F(CApiGradients, AnOutputOfSeveralElementsNeedsItsOwn) {
  rush_value* x = leaf({1, 2});
  rush_value* squares = op("aten::mul", {x, x});
  rush_value* weights = tensor({10, 100}, {2});
  EXPECT_THAT(error_of(rush_backward(&squares, nullptr, 1, 0)), HasSubstr("float32[2]"));
  EXPECT_THAT(error_of(rush_backward(&squares, &weights, 1, 8)), HasSubstr("the flags 8"));
  EXPECT_EQ(rush_backward(&squares, &weights, 1, 0), 0);
  EXPECT_THAT(elements_of(keep(rush_grad(x))), ElementsAre(20, 400));
}

TEST_F(CApiGradients, CanBeDifferentiatedAgain) {
  rush_value* x = leaf({1, 2});
  rush_value* energy = sum_of_cubes(x);
  rush_value* slope = keep(rush_item(keep(rush_gradients(&energy, nullptr, 1, &x, 1, RUSH_CREATE_GRAPH)), 0));
  EXPECT_THAT(elements_of(slope), ElementsAre(3, 12));
  rush_value* ones = tensor({1, 1}, {2});
  EXPECT_THAT(elements_of(keep(rush_item(keep(rush_gradients(&slope, &ones, 1, &x, 1, 0)), 0))), ElementsAre(6, 12));
  EXPECT_EQ(rush_kind_of(keep(rush_grad(x))), RUSH_NONE);
}

TEST_F(CApiGradients, AnUnusedInputFailsOrGetsNone) {
  rush_value* inputs[] = {leaf({1}), leaf({2})};
  rush_value* loss = sum_of_cubes(inputs[0]);
  EXPECT_THAT(error_of(rush_gradients(&loss, nullptr, 1, inputs, 2, RUSH_RETAIN_GRAPH)), HasSubstr("allow_unused"));
  rush_value* gradients = keep(rush_gradients(&loss, nullptr, 1, inputs, 2, RUSH_ALLOW_UNUSED));
  EXPECT_THAT(elements_of(keep(rush_item(gradients, 0))), ElementsAre(3));
  EXPECT_EQ(rush_kind_of(keep(rush_item(gradients, 1))), RUSH_NONE);
}

TEST_F(CApiGradients, AreNotRecordedWhileDisabled) {
  rush_value* x = leaf({1});
  EXPECT_EQ(rush_set_grad_enabled(0), 1);
  EXPECT_EQ(rush_is_grad_enabled(), 0);
  EXPECT_EQ(rush_requires_grad(sum_of_cubes(x)), 0);
  EXPECT_EQ(rush_set_grad_enabled(1), 0);
  EXPECT_EQ(rush_requires_grad(sum_of_cubes(x)), 1);
}

TEST_F(CApiGradients, ReachTheParametersOfAModel) {
  rush_value* model = policy();
  rush_value* bias = keep(rush_get(keep(rush_parameters(model)), "actor.2.bias"));
  EXPECT_EQ(rush_requires_grad(bias), 0);
  EXPECT_EQ(rush_set_requires_grad(keep(rush_get(model, "actor")), 1), 0);
  rush_value* loss = op("aten::sum", {act(model)});
  EXPECT_EQ(rush_backward(&loss, nullptr, 1, 0), 0);
  EXPECT_THAT(elements_of(keep(rush_grad(bias))), testing::Each(1));
  EXPECT_EQ(rush_zero_grad(model), 0);
  EXPECT_EQ(rush_kind_of(keep(rush_grad(bias))), RUSH_NONE);
}

TEST_F(CApiGradients, AreOnlyForFloats) {
  const int64_t one = 1;
  EXPECT_THAT(error_of(rush_set_requires_grad(keep(rush_tensor(&one, RUSH_INT64, nullptr, 0)), 1)), HasSubstr("int64"));
  EXPECT_THAT(error_of(rush_set_requires_grad(keep(rush_int(1)), 1)), HasSubstr("the int 1"));
}

}  // namespace
