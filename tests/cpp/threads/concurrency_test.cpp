// These also run under ThreadSanitizer.
#include <gtest/gtest.h>

#include <malloc.h>

#include <atomic>
#include <thread>

#include "expect_error.h"
#include "rushlight/rushlight.h"

namespace rush {
namespace {

constexpr int kThreads = 8;

template <typename Work>
void on_all_threads(const Work& work) {
  std::vector<std::jthread> threads(kThreads);
  for (int i = 0; i < kThreads; ++i) threads[i] = std::jthread(work, i);
}

Tensor noise(const Dims& sizes) { return call_operator("aten::randn", Arguments::of(sizes)).tensor(); }

Tensor parameter(const Dims& sizes) { return nn::Parameter(noise(sizes), /*requires_grad=*/false); }

int64_t heap_in_use() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

ScriptModule stateless_model(int threads) {
  return script(R"(
import torch
def forward(self, x):
    y = torch.tanh(x @ self.weight)
    if y.sum() > 0:
        y = y[y[:, 0] > 0]
    return y.softmax(-1)
)",
                {{"weight", parameter({16, 8})}}, {.threads = threads});
}

TEST(Threads, GetTheSingleThreadedAnswersOnMixedShapesAndMemoryLevelsOff) {
  constexpr int kCalls = 10000;
  const ScriptModule model = stateless_model(2);
  std::vector<Tensor> inputs;
  std::vector<std::vector<float>> answers;
  for (int64_t rows = 1; rows <= 24; ++rows) {
    answers.push_back(model->clone()(inputs.emplace_back(noise({rows, 16}))).tensor().to_vector<float>());
  }
  std::atomic<int> wrong = 0;
  const auto heap_after = [&](int calls) {
    on_all_threads([&](int thread) {
      for (int call = 0; call < calls; ++call) {
        const size_t i = (call * 7 + thread) % inputs.size();
        wrong += model(inputs[i]).tensor().to_vector<float>() != answers[i] ? 1 : 0;
      }
    });
    return heap_in_use();
  };
  const int64_t early = heap_after(kCalls / 5);
  EXPECT_LT(heap_after(kCalls - kCalls / 5) - early, 256 << 10);  // Less than four bytes a call.
  EXPECT_EQ(wrong, 0);
}

TEST(Threads, ShareAPoolForLargeOperators) {
  const ScriptModule model =
      script("def forward(self, x):\n  return x @ self.weight\n", {{"weight", parameter({96, 96})}}, {.threads = 3});
  const Tensor x = noise({96, 96});
  const std::vector<float> answer = model(x).tensor().to_vector<float>();
  on_all_threads([&](int) {
    for (int call = 0; call < 10; ++call) EXPECT_EQ(model(x).tensor().to_vector<float>(), answer);
  });
}

TEST(Threads, KeepTheirStreamsApart) {
  const ScriptModule model = script(R"(
def forward(self, x):
    self.total += x @ self.weight
    self.last = x
    return self.total.clone()
)",
                                    {{"weight", parameter({4, 4})}, {"total", zeros({4})}, {"last", zeros({4})}});
  const Tensor x = noise({4});
  const auto fiftieth = [&](const ScriptModule& stream) {
    for (int call = 1; call < 50; ++call) stream(x);
    return stream(x).tensor().to_vector<float>();
  };
  const std::vector<float> answer = fiftieth(model.stream());
  on_all_threads([&](int) {
    for (int round = 0; round < 5; ++round) EXPECT_EQ(fiftieth(model.stream()), answer);
  });
  EXPECT_EQ(fiftieth(model), answer);
}

TEST(Threads, CancelACallAndLeaveTheModelUsable) {
  std::atomic<bool> cancelled = false;
  const auto check_interrupt = [&] {
    if (cancelled) throw Error("cancelled");
  };
  const ScriptModule model = script("def forward(n: int):\n  while n > 0:\n    n += 0\n  return n\n", {},
                                    {.check_interrupt = check_interrupt});
  on_all_threads([&](int thread) {
    if (thread == kThreads - 1) return void(cancelled = true);
    EXPECT_ERROR(model(1), "cancelled");
    EXPECT_EQ(model(0).to_int(), 0);
  });
}

TEST(Threads, AllLeaveAnOperatorThatIsCancelled) {
  const auto cancel = [] { throw Error("cancelled"); };
  const ScriptModule model =
      script("import torch\ndef forward(x):\n  return torch.avg_pool1d(x, [x.size(2) // 2], [1])\n", {},
             {.threads = 3, .check_interrupt = cancel});
  EXPECT_ERROR(model(ones({1, 1, 200'000})), "cancelled");
}

}  // namespace
}  // namespace rush
