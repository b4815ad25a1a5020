#include "rushlight/core/value.h"

#include "expect_error.h"

namespace rush {
namespace {

TEST(Value, PrintsAsPythonDoes) {
  const Value value = Dict{{"a", List{1, 2.0, true}}, {3, Tuple{"it's"}}, {Value(), Tensor::from<float>({0.5F, 2})}};
  EXPECT_EQ(repr(value), R"({'a': [1, 2.0, True], 3: ('it\'s',), None: tensor([0.5, 2.0], float32[2])})");
}

TEST(Value, IndexesContainers) {
  const auto names = std::make_shared<TupleNames>(TupleNames{"m.Point", {"x", "y"}});
  const Value value = Dict{{"points", List{Tuple({1, 2}, names)}}};
  EXPECT_EQ(value["points"][-1]["y"].to_int(), 2);
  EXPECT_ERROR(value["boxes"], "no key 'boxes'. Its keys are ['points']");
  EXPECT_ERROR(value["points"][1], "index 1 is out of range for a list of 1");
  EXPECT_ERROR(value["points"][0]["z"], "Point has no field 'z'. Its fields are x, y");
  EXPECT_ERROR(value.tensor(), "expected a tensor, but got a dict of 1");
}

TEST(Dict, KeepsOrderThroughErasing) {
  const Dict dict{{"a", 1}, {"b", 2}, {"c", 3}};
  EXPECT_TRUE(dict.erase("a"));
  dict.set("a", 4);
  dict.set("c", 5);
  EXPECT_EQ(repr(dict), "{'b': 2, 'c': 5, 'a': 4}");
}

}  // namespace
}  // namespace rush
