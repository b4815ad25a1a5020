// The lifetimes of dicts that contain themselves. This program runs under LeakSanitizer.

#include <random>

#include "expect_error.h"
#include "rushlight/rushlight.h"

namespace rush {
namespace {

TensorDict with_leaf() { return {{{"x", ones({2})}}, {2}}; }

/// Expires when the dict's tensor is freed.
std::weak_ptr<Storage> watch(const TensorDict& dict) { return dict.tensor("x").storage(); }

TEST(Cycles, ADictThatHoldsItselfIsFreed) {
  std::weak_ptr<Storage> leaf;
  {
    const TensorDict dict = with_leaf();
    dict.set("self", dict);
    leaf = watch(dict);
    EXPECT_EQ(dict.child({"self", "self"}).identity(), dict.identity());
    const TensorDict doubled = dict * 2;
    EXPECT_EQ(doubled.child("self").identity(), doubled.identity());
    EXPECT_ERROR(dict.flatten_keys(), "self");
  }
  EXPECT_TRUE(leaf.expired());
}

TEST(Cycles, AHandleToAnyNodeKeepsTheRest) {
  for (int kept = 0; kept < 3; ++kept) {
    std::vector<TensorDict> ring = {with_leaf(), with_leaf(), with_leaf()};
    for (int i = 0; i < 3; ++i) ring[i].set("next", ring[(i + 1) % 3]);
    const std::weak_ptr<Storage> leaf = watch(ring[0]);
    TensorDict handle = ring[kept];
    ring.clear();
    EXPECT_FALSE(leaf.expired());
    EXPECT_EQ(handle.child({"next", "next", "next"}).identity(), handle.identity());
    handle = TensorDict();
    EXPECT_TRUE(leaf.expired());
  }
}

TEST(Cycles, RandomGraphsAndWhatIsMadeOfThemAreFreed) {
  std::mt19937 random(7);
  for (int round = 0; round < 200; ++round) {
    std::vector<TensorDict> nodes(6);
    std::ranges::generate(nodes, with_leaf);
    std::vector<std::weak_ptr<Storage>> leaves(nodes.size());
    std::ranges::transform(nodes, leaves.begin(), watch);
    for (int edge = 0; edge < 12; ++edge) nodes[random() % 6].set(std::to_string(random() % 2), nodes[random() % 6]);
    nodes.push_back(nodes[0].clone());
    nodes.push_back(lazy_stack({nodes[1], nodes[1]}));
    nodes.push_back(nodes[2].sub_view({0}));
    std::ranges::shuffle(nodes, random);
    nodes.clear();
    EXPECT_TRUE(std::ranges::all_of(leaves, &std::weak_ptr<Storage>::expired)) << "round " << round;
  }
}

TEST(Cycles, AVeryLongChainClonesAndFrees) {
  constexpr int kDepth = 100'000;
  for (const bool closed : {false, true}) {
    TensorDict last = with_leaf();
    const std::weak_ptr<Storage> leaf = watch(last);
    TensorDict first = last;
    for (int i = 0; i < kDepth; ++i) first = TensorDict(Dims{2}).set("next", first);
    if (closed) last.set("first", first);

    NestedKey path;
    path.parts.assign(kDepth, "next");
    path.parts.emplace_back("x");
    EXPECT_EQ(first.clone().tensor(path).to_vector<float>(), std::vector<float>({1, 1}));
    first = last = TensorDict();
    EXPECT_TRUE(leaf.expired());
  }
}

}  // namespace
}  // namespace rush
