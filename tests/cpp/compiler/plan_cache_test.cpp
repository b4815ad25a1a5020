#include "compiler/cache/plan_cache.h"

#include <gmock/gmock.h>

#include <random>

#include "backends/cpu/backend.h"
#include "compiler/arena_layout.h"
#include "compiler/cache/runner.h"
#include "core/storage.h"
#include "program.h"
#include "rushlight/ops/functions.h"

namespace rush::compiler {
namespace {

class Plans : public testing::Test {
 protected:
  std::vector<float> call(Values arguments) {
    Runner runner(cache_, target_);
    interpret::Interpreter interpreter(ops::OperatorTable::builtin(), nullptr, &runner);
    return interpreter.call(program_.function(), std::move(arguments)).tensor().to_vector<float>();
  }

  Program program_{"def f(x: Tensor, w: Tensor, n: int) -> Tensor:\n  return torch.add(torch.linear(x, w), n)\n"};
  PlanCache cache_{ops::OperatorTable::builtin(), {}};
  Target target_{&cpu::backend(), &cpu::backend()};
};

TEST_F(Plans, AreKeyedByTypesAndScalars) {
  for (int round = 0; round < 3; ++round) {
    EXPECT_THAT(call({ones({2}), ones({1, 2}), 1}), testing::ElementsAre(3));
    EXPECT_THAT(call({ones({3}), ones({1, 3}), 1}), testing::ElementsAre(4));
    EXPECT_THAT(call({ones({3}), ones({1, 3}), 2}), testing::ElementsAre(5));
  }
  EXPECT_EQ(cache_.plans_made(), 3);
}

TEST_F(Plans, FollowAChangedWeight) {
  const Tensor weight = ones({1, 2});
  weight.storage()->hold_as(Storage::Role::Parameter);
  EXPECT_THAT(call({ones({2}), weight, 0}), testing::ElementsAre(2));
  weight.mutable_data<float>()[0] = 5;
  EXPECT_THAT(call({ones({2}), weight, 0}), testing::ElementsAre(6));
  EXPECT_THAT(call({ones({2}), weight, 0}), testing::ElementsAre(6));
  EXPECT_EQ(cache_.plans_made(), 2);
}

TEST_F(Plans, StopBeingMadeForACounter) {
  for (int n = 0; n < 200; ++n) ASSERT_THAT(call({ones({2}), ones({1, 2}), n}), testing::ElementsAre(2 + n));
  EXPECT_LT(cache_.plans_made(), 12);
}

TEST_F(Plans, AreMadeOnceMoreWhenACounterStops) {
  for (int n = 0; n < 20; ++n) call({ones({2}), ones({1, 2}), n});
  const int64_t before = cache_.plans_made();
  for (int round = 0; round < 500; ++round) ASSERT_THAT(call({ones({2}), ones({1, 2}), 77}), testing::ElementsAre(79));
  EXPECT_EQ(cache_.plans_made(), before + 1);
}

TEST_F(Plans, StopBeingMadeForAListThatKeepsNesting) {
  const Program nesting("def f(x: Tensor) -> Any:\n  a = [x]\n  for i in range(100):\n    a = [a]\n  return a\n");
  Runner runner(cache_, target_);
  interpret::Interpreter(ops::OperatorTable::builtin(), nullptr, &runner).call(nesting.function(), {ones({1})});
  EXPECT_LT(cache_.plans_made(), 14);
}

TEST_F(Plans, AreKeyedByTheirTarget) {
  for (const int threads : {1, 2, 1, 2}) {
    target_.threads = threads;
    call({ones({2}), ones({1, 2}), 0});
  }
  EXPECT_EQ(cache_.plans_made(), 2);
}

TEST_F(Plans, RememberAFailure) {
  EXPECT_THROW(call({ones({3}), ones({1, 2}), 0}), Error);
  const int64_t before = cache_.plans_made();
  for (int round = 0; round < 200; ++round) ASSERT_THROW(call({ones({3}), ones({1, 2}), 0}), Error);
  EXPECT_EQ(cache_.plans_made(), before);
  EXPECT_THAT(call({ones({2}), ones({1, 2}), 0}), testing::ElementsAre(2));
}

TEST(PlanCache, IsBoundedInBytes) {
  // Each length has a constant of its own, of 16 MB.
  const Program program(
      "def f(x: Tensor) -> Tensor:\n  return torch.index_select(torch.ones([torch.add(4000000, torch.len(x))]), 0, "
      "x)\n");
  PlanCache cache(ops::OperatorTable::builtin(), {});
  const auto call = [&](int64_t length) {
    Runner runner(cache, {&cpu::backend(), &cpu::backend()});
    interpret::Interpreter(ops::OperatorTable::builtin(), nullptr, &runner)
        .call(program.function(), {zeros({length}, DType::Int64)});
    return cache.plans_made();
  };
  // Each is used twice, or the cache would stop planning for new lengths.
  for (int64_t i = 2; i < 2 * 17; ++i) ASSERT_EQ(call(i / 2), i / 2);
  EXPECT_EQ(call(14), 16);
  EXPECT_EQ(call(2), 17);
}

TEST(Arena, ShrinksWhenItHasLongBeenTooLarge) {
  const auto budget = std::make_shared<Budget>(Limits(), 100 << 20);
  const ContextScope scope;
  context().budget = budget.get();
  Arena arena(/*may_shrink=*/true);
  Arena::Lease(arena, 80 << 20).data();
  Arena::Lease(arena, 1 << 20).data();
  EXPECT_THROW(Charge(80 << 20), Error);
  for (int run = 0; run < 2000; ++run) Arena::Lease(arena, 1 << 20).data();
  EXPECT_NO_THROW(Charge(80 << 20));
}

TEST(ArenaLayout, NeverOverlapsLiveBlocksAndReusesRoom) {
  ArenaLayout arena;
  std::mt19937 random(0);
  std::map<int64_t, int64_t> live;
  for (int round = 0; round < 2000; ++round) {
    const int64_t size = 1 + random() % 1000;
    const int64_t offset = arena.take(size);
    ASSERT_EQ(offset % 64, 0);
    ASSERT_LE(offset + size, arena.size());
    for (const auto& [other, length] : live) ASSERT_TRUE(offset + size <= other || other + length <= offset);
    live[offset] = size;
    if (live.size() < 8) continue;
    const auto oldest = std::next(live.begin(), random() % live.size());
    arena.give_back(oldest->first, oldest->second);
    live.erase(oldest);
  }
  EXPECT_LT(arena.size(), 2 * 8 * 1024);
}

}  // namespace
}  // namespace rush::compiler
