// Traces follow train and eval mode, and adapters merge.

#include <filesystem>

#include "expect_error.h"
#include "rushlight/rushlight.h"

namespace rush {
namespace {

struct Moody : nn::Def<Moody> {
  explicit Moody(double gain) : gain(gain) {}
  Tensor forward(const Tensor& x) const { return is_training() ? x * gain : x + 1; }

  double gain;
};

struct MoodyPair : nn::Def<MoodyPair> {
  void fields(nn::Fields& f) override {
    f("first", first);
    f("second", second);
  }
  Tensor forward(const Tensor& x) { return second(first(x)); }

  nn::Child<Moody> first = Moody(10);
  nn::Child<Moody> second = Moody(100);
};

nn::Ref<> through_a_file(const nn::Ref<>& module) {
  const std::string path = testing::TempDir() + std::to_string(getpid()) + "_home.pt";
  module->save(path);
  ScriptModule loaded = load(path);
  std::filesystem::remove(path);
  return loaded;
}

TEST(GoingHome, EachModuleOfATraceFollowsItsOwnMode) {
  for (const bool starts_training : {false, true}) {
    const nn::Ref<MoodyPair> model = MoodyPair();
    model->train(starts_training);
    const nn::Ref<> traced = trace(model, ones({1}));
    for (const nn::Ref<>& each : {through_a_file(traced), traced}) {
      const auto result = [&] { return each(ones({1})).tensor().item<float>(); };
      each->train();
      EXPECT_EQ(result(), 1000);
      each->get_submodule("first")->eval();
      EXPECT_EQ(result(), 200);
      each->eval();
      EXPECT_EQ(result(), 3);
    }
    EXPECT_EQ(model->first->is_training(), starts_training);
  }
}

TEST(GoingHome, AModeThatThrowsIsAnErrorInTheFile) {
  struct OnlyForEval : nn::Def<OnlyForEval> {
    Tensor forward(const Tensor& x) const {
      if (is_training()) throw std::logic_error("not for training");
      return x + 1;
    }
  };
  const nn::Ref<> model = OnlyForEval();
  model->eval();
  const nn::Ref<> loaded = through_a_file(trace(model, ones({1})));
  EXPECT_EQ(loaded(ones({1})).tensor().item<float>(), 2);
  loaded->train();
  EXPECT_ERROR(loaded(ones({1})), "not for training");
}

TEST(GoingHome, AnAdapterMergesAfterLoading) {
  const nn::Ref<nn::LoRA> adapter = nn::LoRA(nn::Linear(3, 2), 1, 4);
  const NoGrad no_grad;
  copy_(adapter->lora_B, 1);
  const Tensor x = ones({1, 3});
  const Tensor wanted = adapter(x);
  const nn::Ref<> merged = nn::merge_lora(through_a_file(adapter));
  EXPECT_EQ(merged->type_name(), "Linear");
  EXPECT_NEAR(sum(merged(x).tensor() - wanted).item<float>(), 0, 1e-5);
}

}  // namespace
}  // namespace rush
