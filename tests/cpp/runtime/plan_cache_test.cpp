#include "compiler/cache/plan_cache.h"

#include <gmock/gmock.h>

#include <random>

#include "backends/cpu/arena_layout.h"
#include "compiler/cache/runner.h"
#include "core/storage.h"
#include "program.h"
#include "rushlight/ops/functions.h"

namespace rush::runtime {
namespace {

class Plans : public testing::Test {
 protected:
  std::vector<float> call(Values arguments) {
    Runner runner(cache_);
    interpret::Interpreter interpreter(ops::OperatorTable::builtin(), nullptr, &runner);
    return interpreter.call(program_.function(), std::move(arguments)).tensor().to_vector<float>();
  }

  Program program_{"def f(x: Tensor, w: Tensor, n: int) -> Tensor:\n  return torch.add(torch.linear(x, w), n)\n"};
  PlanCache cache_{ops::OperatorTable::builtin()};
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
}  // namespace rush::runtime
