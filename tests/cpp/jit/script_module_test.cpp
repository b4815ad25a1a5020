#include <thread>

#include "expect_error.h"
#include "rushlight/rushlight.h"

namespace rush {
namespace {

using testing::ElementsAre;

class Shapes : public testing::TestWithParam<bool> {
 protected:
  ScriptModule model_ = load("examples/shapes.pt", {.threads = 2, .compile = GetParam()});
  Tensor disc_ = load_tensors("examples/disc.npy")[0].second;
};

INSTANTIATE_TEST_SUITE_P(Compiled, Shapes, testing::Bool());

TEST_P(Shapes, ReturnsADict) {
  const Value out = model_(kw("image", disc_));
  EXPECT_EQ(model_->attr("names")[out["labels"].tensor().item<int64_t>()].string(), "disc");
  EXPECT_EQ(out["boxes"].tensor().sizes(), Dims({1, 4}));
}

TEST_P(Shapes, ReadsTheCallersMemoryAfreshOnEachCall) {
  std::vector<float> pixels(disc_.numel());
  const Tensor image = Tensor::wrap(pixels.data(), disc_.sizes());
  model_.compile(image);
  const std::vector<float> blank = model_(image)["scores"].tensor().to_vector<float>();
  std::copy_n(disc_.data<float>(), pixels.size(), pixels.begin());
  const std::vector<float> scores = model_(image)["scores"].tensor().to_vector<float>();
  EXPECT_NE(scores, blank);
  EXPECT_EQ(scores, model_(disc_)["scores"].tensor().to_vector<float>());
}

TEST_P(Shapes, SeesChangesToAttributes) {
  model_(disc_);
  model_->set_attr("locate.weight", zeros({4, 512}));
  copy_(model_->attr("locate.bias").tensor(), 0);
  EXPECT_THAT(model_(disc_)["boxes"].tensor().to_vector<float>(), ElementsAre(16, 16, 16, 16));
  model_["locate"]->attr("bias").tensor().mutable_data<float>()[1] = 0.25F;
  EXPECT_THAT(model_(disc_)["boxes"].tensor().to_vector<float>(), ElementsAre(16, 24, 16, 16));
}

TEST_P(Shapes, NamesTheCauseOfAnError) {
  EXPECT_ERROR(model_(), "forward: the argument 'image' is missing");
  EXPECT_ERROR(model_(disc_, 1), "it takes at most 1 positional argument, but got 2");
  EXPECT_ERROR(model_(3), "image must be of type Tensor, but it is the int 3");
  EXPECT_ERROR(model_(to(disc_, DType::Float64)), "the input is float64[1, 1, 32, 32], but the weight is float32");
  EXPECT_ERROR(
      model_(zeros({1, 1, 64, 64})),
      "linear: the input [1, 2048] has 2048 features, but the weight [3, 512] takes 512\n  in module classify");
  EXPECT_ERROR(model_.method("predict"), "has no method 'predict'. Its methods are forward");
  EXPECT_ERROR(model_->attr("locate.weights"), "Linear has no attribute 'weights'");
  EXPECT_ERROR(model_->set_attr("names", 3), "names must be of type List[str], but it is the int 3");
  EXPECT_EQ(model_(disc_)["labels"].tensor().item<int64_t>(), 1);
}

TEST_P(Shapes, ServesManyThreadsAtOnce) {
  const auto call = [&](int64_t first) {
    for (int64_t i = 0; i < 30; ++i) {
      const Tensor batch = expand(disc_, {1 + (first + i) % 5, 1, 32, 32});
      ASSERT_THAT(model_(batch)["labels"].tensor().to_vector<int64_t>(), testing::Each(1));
    }
  };
  std::vector<std::jthread> threads(4);
  for (size_t i = 0; i < threads.size(); ++i) threads[i] = std::jthread(call, i);
}

TEST(CustomOperator, ReplacesABuiltInForOneModel) {
  const CustomOperator negate{"aten::softmax(Tensor self, int dim) -> Tensor",
                              [](std::span<const Value> args) { return -args[0].tensor(); }};
  const Tensor disc = load_tensors("examples/disc.npy")[0].second;
  EXPECT_NE(load("examples/shapes.pt", {.operators = {negate}})(disc)["labels"].tensor().item<int64_t>(), 1);
  EXPECT_EQ(load("examples/shapes.pt")(disc)["labels"].tensor().item<int64_t>(), 1);
}

}  // namespace
}  // namespace rush
