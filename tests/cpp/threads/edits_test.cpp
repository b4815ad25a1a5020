// Edits, readers and forks that meet calls on other threads.
#include <gtest/gtest.h>

#include <future>
#include <latch>

#include "racing.h"
#include "rushlight/rushlight.h"

namespace rush {
namespace {

using namespace std::chrono_literals;

/// Multiplies by `factor`.
ScriptModule scaler(float factor) {
  return script(
      "def forward(self, x):\n  return x * self.weight + self.shift\n",
      {{"weight", nn::Parameter(Tensor::from<float>({factor}), /*requires_grad=*/false)}, {"shift", zeros({1})}},
      {.threads = 1});
}

float result_of(const nn::Ref<>& module) { return module(ones({1})).tensor().item<float>(); }

/// A call on another thread, which stops in a hook of `inside` until this is destroyed.
class StoppedCall {
 public:
  StoppedCall(const nn::Ref<>& called, const nn::Ref<>& inside) {
    inside->register_forward_pre_hook([this, is_first = is_first_](nn::Module&, const Tuple&) {
      if (is_first->exchange(false)) {
        arrived_.count_down();
        released_.wait();
      }
      return Value();
    });
    thread_ = std::jthread([called] { result_of(called); });
    arrived_.wait();
  }
  ~StoppedCall() { released_.count_down(); }

 private:
  std::shared_ptr<std::atomic<bool>> is_first_ = std::make_shared<std::atomic<bool>>(true);
  std::latch arrived_{1};
  std::latch released_{1};
  std::jthread thread_;
};

bool waits_for(const nn::Ref<>& called, const nn::Ref<>& inside, const std::function<void()>& edit) {
  std::optional<StoppedCall> call(std::in_place, called, inside);
  std::future<void> editing = std::async(std::launch::async, edit);
  const bool has_waited = editing.wait_for(20ms) == std::future_status::timeout;
  call.reset();
  editing.get();
  return has_waited;
}

struct Holder : nn::Def<Holder> {
  nn::Child<> inner;
  explicit Holder(const nn::Ref<>& module) : inner(module) {}
  void fields(nn::Fields& f) override { f("inner", inner); }
  Tensor forward(const Tensor& x) { return inner(x).tensor(); }
};

TEST(Edits, OfEveryKindWaitForACallAbove) {
  const ScriptModule leaf = scaler(2);
  const nn::Ref<Holder> middle = Holder(leaf);
  const nn::Ref<> root = nn::Sequential{middle};
  const Dict snapshot = leaf.snapshot();
  nn::HookHandle hook;
  const std::function<void()> edits[] = {
      [&] { leaf->set_attr("shift", zeros({1})); },
      [&] { root->set_attr("0.inner.shift", zeros({1})); },
      [&] { leaf.restore(snapshot); },
      [&] { leaf->train(); },
      [&] { leaf->requires_grad_(false); },
      [&] { leaf->to(DType::Float32); },
      [&] { leaf->load_state_dict(leaf->state_dict()); },
      [&] { hook = leaf->register_forward_hook([](nn::Module&, const Tuple&, const Value&) { return Value(); }); },
      [&] { hook.remove(); },
      [&] { middle->register_buffer("extra", zeros({1})); },
      [&] { middle->unregister("extra"); },
      [&] { middle->inner = scaler(3); },
      [&] { root["0.inner"] = leaf; },
  };
  for (const auto& edit : edits) EXPECT_TRUE(waits_for(root, root, edit)) << &edit - edits;
}

TEST(Edits, WaitForACallBelow) {
  const ScriptModule leaf = scaler(2);
  const nn::Ref<> root = nn::Sequential{Holder(leaf)};
  EXPECT_TRUE(waits_for(leaf, leaf, [&] { root->eval(); }));
  EXPECT_TRUE(waits_for(leaf, leaf, [&] { root->set_attr("0.inner.shift", ones({1})); }));
}

TEST(Edits, FollowAChildIntoItsNewTreeAndOutOfIt) {
  const nn::Ref<> root = nn::Sequential{Holder(scaler(2))};
  EXPECT_EQ(result_of(root), 2);
  const ScriptModule leaf = scaler(3);
  root["0.inner"] = leaf;
  EXPECT_TRUE(waits_for(root, root, [&] { leaf->eval(); }));
  root["0.inner"] = scaler(4);
  const StoppedCall call(root, root);
  leaf->set_attr("shift", ones({1}));
  EXPECT_EQ(result_of(leaf), 4);
}

TEST(Edits, OfSharedParametersWaitForTheStreams) {
  const ScriptModule model = scaler(2);
  const ScriptModule stream = model.stream();
  EXPECT_TRUE(waits_for(stream, stream, [&] { model->to(DType::Float64); }));
}

TEST(Edits, LeaveUnrelatedModelsAlone) {
  const ScriptModule model = scaler(2);
  const ScriptModule running = model.stream();
  const ScriptModule idle = model.stream();
  const nn::Ref<> other = nn::Sequential{scaler(3)};
  std::future<void> waiting;
  const StoppedCall call(running, running);
  waiting = std::async(std::launch::async, [&] { running->eval(); });

  idle.restore(model.snapshot());
  idle->eval();
  other["0"] = scaler(5);
  other->train().to(DType::Float32);
  const nn::Ref<> around = nn::Sequential{model, other};
  EXPECT_EQ(result_of(around), 10);
  EXPECT_EQ(result_of(idle), 2);
}

TEST(Edits, AreWholeToCallsAndReaders) {
  const nn::Ref<> root = nn::Sequential{scaler(2), Holder(scaler(3))};
  const auto weights = [](float first, float second) {
    return Dict{{"0.weight", Tensor::from<float>({first})}, {"1.inner.weight", Tensor::from<float>({second})}};
  };
  const std::jthread threads[] = {
      repeating([&] { EXPECT_EQ(result_of(root), 6); }),
      repeating([&] { EXPECT_EQ(result_of(root->clone()), 6); }),
      repeating([&] {
        EXPECT_EQ(root->named_modules().size(), 4);
        EXPECT_TRUE(root->attr("1.inner.weight").is_tensor());
        const ScriptModule leaf = *ScriptModule::of(root["1.inner"]);
        EXPECT_EQ(leaf.stream().snapshot().entries().size(), leaf.snapshot().entries().size());
      }),
  };
  for (int round = 0; round < 8; ++round) {
    root->load_state_dict(weights(3, 2), /*strict=*/false);
    root["1.inner"] = scaler(2);
    root->train(round % 2 == 0);
    root->load_state_dict(weights(2, 3), /*strict=*/false);
    root["1"] = Holder(scaler(3));
  }
}

TEST(Edits, WaitForCallsThatBypassTheModule) {
  const ScriptModule model = scaler(2);
  const Method forward = model.method("forward");
  const Arguments x = Arguments::of(ones({1}));
  const Tensor y = zeros({1});
  const std::jthread caller = repeating([&] {
    forward.call_into(y, x);
    forward.compile(x);
    forward.profile(x, 1);
    EXPECT_EQ(y.item<float>(), 2);
  });
  for (int round = 0; round < 50; ++round) {
    model->set_attr("weight", Tensor::from<float>({2}));
    std::this_thread::sleep_for(200us);
  }
}

TEST(Edits, MayComeFromInsideTheCallsOfSeveralThreads) {
  const nn::Ref<> root = nn::Sequential{Holder(scaler(2))};
  const std::function<void()> renew = [&, module = root.get()] {
    const nn::Ref<> fresh = Holder(scaler(2));
    fresh["inner"]->register_forward_pre_hook([&](nn::Module&, const Tuple&) { return renew(), Value(); });
    module->replace_module("0", fresh);  // Drops the module that is running.
  };
  renew();
  const auto call = [&] {
    for (int round = 0; round < 10; ++round) EXPECT_EQ(result_of(root), 2);
  };
  const std::jthread threads[] = {std::jthread(call), std::jthread(call), std::jthread(call)};
}

TEST(Edits, LetACallFinishThatNeedsAnotherThreadToCall) {
  const ScriptModule leaf = scaler(2);
  const nn::Ref<> root = Holder(leaf);
  std::future<void> editing;
  root->register_forward_pre_hook([&](nn::Module&, const Tuple&) {
    editing = std::async(std::launch::async, [&] { leaf->eval(); });
    EXPECT_EQ(editing.wait_for(10ms), std::future_status::timeout);
    EXPECT_EQ(std::async(std::launch::async, result_of, leaf).get(), 2);
    return Value();
  });
  EXPECT_EQ(result_of(root), 2);
  editing.get();
}

TEST(Forks, LeaveBehindTheCallsAndEditsOfOtherThreads) {
  const nn::Ref<> root = nn::Sequential{scaler(2)};
  std::future<void> editing;
  const StoppedCall call(root, root);
  editing = std::async(std::launch::async, [&] { root["0"] = scaler(3); });
  EXPECT_EQ(editing.wait_for(20ms), std::future_status::timeout);
  EXPECT_TRUE(holds_in_child([&] {
    const float before = result_of(root);
    root["0"] = scaler(4);
    return before == 2 && result_of(root) == 4;
  }));
}

TEST(Forks, FindAModelWholeWhileItIsPlannedAndEdited) {
  const nn::Ref<> root = nn::Sequential{scaler(2), Holder(scaler(3))};
  int64_t size = 0;
  const std::jthread threads[] = {
      repeating([&] { root(ones({++size % 100 + 1})); }),
      repeating([&] { root->to(DType::Float64).to(DType::Float32).replace_module("0", scaler(2)); }),
  };
  for (int forks = 0; forks < 10; ++forks) {
    EXPECT_TRUE(holds_in_child([&] {
      const nn::Parameters weights = root->eval().parameters();
      return weights[0].dtype() == weights[1].dtype() && root(ones({200})).tensor().to_vector<float>()[0] == 6;
    }));
  }
}

}  // namespace
}  // namespace rush
