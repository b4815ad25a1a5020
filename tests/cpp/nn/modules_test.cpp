#include "expect_error.h"
#include "rushlight/rushlight.h"

namespace rush {
namespace {

struct Net : nn::Def<Net> {
  nn::Child<nn::Linear> l1 = nn::Linear(4, 3);
  nn::Child<> head = nn::Linear(3, 2);

  void fields(nn::Fields& f) override {
    f("l1", l1);
    f("head", head);
  }
  Tensor forward(const Tensor& x) { return head(tanh(l1(x))).tensor(); }
};

TEST(Replace, TheMemberAndTheListHoldOneObject) {
  const nn::Ref<Net> net = Net();
  const auto expect_agreement = [&](int64_t features) {
    EXPECT_EQ(net->named_modules()[1].second.get(), net->l1.get());
    EXPECT_EQ(net->l1->weight.size(1), features);
    EXPECT_EQ(net(ones({1, features})).sizes(), Dims({1, 2}));
  };
  net->l1 = nn::Linear(5, 3);
  expect_agreement(5);
  net["l1"] = nn::Linear(6, 3);
  expect_agreement(6);
  net->replace_module("l1", nn::Linear(7, 3));
  expect_agreement(7);
  net->l1 = net->replace_module("l1", nn::Linear(8, 3));
  expect_agreement(8);
}

TEST(Replace, AnOptimizerFollows) {
  const nn::Ref<Net> net = Net();
  optim::SGD optimizer(net, {.lr = 0.1});
  net->head = nn::Linear(3, 1);
  const float before = net->attr("head.bias").tensor().item<float>();
  sum(net(ones({1, 4}))).backward();
  optimizer.step();
  EXPECT_FLOAT_EQ(net->attr("head.bias").tensor().item<float>(), before - 0.1f);
}

TEST(Replace, InALoadedModel) {
  const ScriptModule model = load("examples/shapes.pt");
  const Tensor image = ones({1, 1, 32, 32});
  model(image);
  EXPECT_ERROR(model->replace_module("clasify", nn::Identity()), "classify");
  const nn::Ref<nn::Linear> head =
      model->replace_module("classify", nn::Linear(model->attr("classify.weight").tensor().size(1), 9));
  model->set_attr("classify.bias", Tensor::from<float>({0, 0, 0, 0, 0, 0, 0, 1e6, 0}));
  EXPECT_EQ(model(image)["labels"].tensor().item<int64_t>(), 7);
  EXPECT_EQ(model->get_submodule("classify").get(), head.get());
}

TEST(Clone, KeepsTiesAndLeavesTheSource) {
  const nn::Ref<> chain = nn::Sequential({{"a", nn::Linear(2, 2)}, {"act", nn::ReLU()}, {"b", nn::Linear(2, 2)}});
  chain->set_attr("b.weight", chain->attr("a.weight"));
  const nn::Ref<> copy = chain->clone();
  EXPECT_EQ(to_string(*copy), to_string(*chain));
  EXPECT_EQ(copy->attr("a.weight").identity(), copy->attr("b.weight").identity());
  EXPECT_NE(copy->attr("a.weight").tensor().storage(), chain->attr("a.weight").tensor().storage());
}

}  // namespace
}  // namespace rush
