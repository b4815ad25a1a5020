// This program counts the calls that reach the system's allocator and its locks.
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <pthread.h>

#include "expect_error.h"
#include "racing.h"
#include "rushlight/rushlight.h"

namespace {

thread_local int64_t system_calls = 0;

template <typename Function>
Function* counted(const char* name) {
  ++system_calls;
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {
void* __libc_malloc(size_t size);
void* malloc(size_t size) noexcept {
  ++system_calls;
  return __libc_malloc(size);
}
int posix_memalign(void** memory, size_t alignment, size_t size) noexcept {
  return counted<int(void**, size_t, size_t)>("posix_memalign")(memory, alignment, size);
}
int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  return counted<int(pthread_mutex_t*)>("pthread_mutex_lock")(mutex);
}
int pthread_rwlock_rdlock(pthread_rwlock_t* lock) noexcept {
  return counted<int(pthread_rwlock_t*)>("pthread_rwlock_rdlock")(lock);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier,readability-identifier-naming)

namespace rush {
namespace {

/// The allocations and locks of some rounds of `work`, after two that warm up.
int64_t steady_cost(int rounds, const std::function<void()>& work) {
  work();
  work();
  const int64_t before = system_calls;
  for (int round = 0; round < rounds; ++round) work();
  return system_calls - before;
}

Tensor noise(const Dims& sizes) { return call_operator("aten::randn", Arguments::of(sizes)).tensor(); }

TEST(SteadyState, TheCounterCounts) {
  std::vector<std::unique_ptr<int>> kept(1);
  EXPECT_EQ(steady_cost(3, [&] { kept[0] = std::make_unique<int>(); }), 3);
}

TEST(SteadyState, AControlLoopNeitherAllocatesNorLocks) {
  const ScriptModule model = load("examples/policy.pt", {.threads = 1, .realtime = true});
  const Method reset = model.method("reset_memory");
  const Tensor x = noise({1, 47});
  model.compile(x);
  reset.compile({});
  const auto episode = [&] {
    reset();
    for (int tick = 0; tick < 1000; ++tick) model(x);
  };
  EXPECT_EQ(steady_cost(100, episode), 0);
  EXPECT_ERROR(model(noise({1, 47}).dense_copy(DType::Float64)), "real-time mode");
}

TEST(SteadyState, AnySizeOfARangeAndAChangingGainCostNothing) {
  const ScriptModule model = script(
      "def forward(self, x):\n  self.gain *= 0.999\n  return torch.conv1d(x, self.filter, padding=1).tanh() * "
      "self.gain\n",
      {{"filter", noise({2, 2, 3})}, {"gain", 1.0}}, {.threads = 1, .realtime = true});
  const Method forward = model.method("forward");
  std::vector<Arguments> blocks;
  blocks.reserve(200);
  for (int64_t i = 0; i < 200; ++i) blocks.push_back(Arguments::of(noise({1, 2, 1 + i * 77 % 200})));
  forward.compile_range(Arguments::of(noise({1, 2, 1})), Arguments::of(noise({1, 2, 200})));
  forward.call(blocks[0]);

  const int64_t before = system_calls;
  for (const Arguments& block : blocks) forward.call(block);
  EXPECT_EQ(system_calls - before, 0);
  EXPECT_ERROR(model(noise({1, 2, 201})), "real-time mode");
}

TEST(SteadyState, ALargeResultGoesStraightToTheCaller) {
  const ScriptModule model = script("def forward(x):\n  return x.tanh() * 2\n", {}, {.threads = 1});
  const Method forward = model.method("forward");
  const Arguments x = Arguments::of(noise({1 << 18}));
  const Tensor y = zeros({1 << 18});
  EXPECT_EQ(steady_cost(5, [&] { forward.call(x); }), 5);  // The elements. Their count of owners is recycled.
  EXPECT_EQ(steady_cost(5, [&] { forward.call_into(y, x); }), 0);
  EXPECT_EQ(y.to_vector<float>(), forward.call(x).tensor().to_vector<float>());
}

TEST(SteadyState, HoldsOnSeveralThreadsWhileAnotherModelIsEdited) {
  const ScriptModule model = script("def forward(x):\n  return x.tanh() * 2\n", {}, {.threads = 2});
  const Method forward = model.method("forward");
  const Arguments x = Arguments::of(noise({1 << 18}));
  const Tensor y = zeros({1 << 18});
  const nn::Ref<> other = nn::Sequential{nn::Linear(2, 2)};
  const std::jthread editor = repeating([&] { other->train().replace_module("0", nn::Linear(2, 2)); });
  EXPECT_EQ(steady_cost(200, [&] { forward.call_into(y, x); }), 0);
}

TEST(SuppliedOutputs, MayBeInputsAndMustFit) {
  const Method swap = script("def forward(a, b):\n  return b.flip(0), {'a': a}\n").method("forward");
  const Tensor a = Tensor::from<float>({1, 2});
  const Tensor b = Tensor::from<float>({3, 4});
  swap.call_into(Tuple{a, Dict{{"a", b}}}, Arguments::of(a, b));
  EXPECT_EQ(repr(Tuple{a, b}), repr(Tuple{Tensor::from<float>({4, 3}), Tensor::from<float>({1, 2})}));
  EXPECT_ERROR(swap.call_into(a, Arguments::of(a, b)), "the result has a tuple of 2 where the outputs have");
  EXPECT_ERROR(swap.call_into(Tuple{zeros({3}), Dict{{"a", b}}}, Arguments::of(a, b)), "float32[3]");
}

TEST(SuppliedOutputs, DontBecomeState) {
  const ScriptModule model =
      script("def forward(self, x):\n  self.sum = self.sum + x\n  return self.sum\n", {{"sum", zeros({1})}});
  const Tensor y = zeros({1});
  model.method("forward").call_into(y, Arguments::of(ones({1})));
  *y.mutable_data<float>() = 100;
  EXPECT_EQ(model(ones({1})).tensor().item<float>(), 2);
}

}  // namespace
}  // namespace rush
