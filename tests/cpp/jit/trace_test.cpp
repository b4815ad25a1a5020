#include <filesystem>
#include <unordered_map>

#include "expect_error.h"
#include "rushlight/rushlight.h"

namespace rush {
namespace {

ScriptModule reloaded(const ScriptModule& traced) {
  const std::string path = testing::TempDir() + std::to_string(getpid()) + "_trace.pt";
  traced->save(path);
  ScriptModule loaded = load(path);
  std::filesystem::remove(path);
  return loaded;
}

Tensor number(float value) { return Tensor::from<float>({value}); }

TEST(Trace, KeepsTheStructureOfAResult) {
  const auto function = [](const Tensor& x) {
    return Dict{{"z", Dict{{"b", x}, {"a", x + 1}}}, {"list", List{x}}, {"none", Value()}};
  };
  const ScriptModule traced = trace(function, number(1));
  EXPECT_EQ(repr(traced(number(5))), repr(function(number(5))));
  EXPECT_EQ(repr(reloaded(traced)(number(5))), repr(function(number(5))));
}

TEST(Trace, NamedTuplesKeepTheirFields) {
  const auto names = std::make_shared<TupleNames>(TupleNames{"Pair", {"left", "right"}});
  const auto swap = [&](const Value& pair) { return Tuple({pair["right"], pair[0]}, names); };
  const Value result =
      reloaded(trace(swap, Tuple({number(1), number(2)}, names)))(Tuple({number(3), number(4)}, names));
  EXPECT_EQ(result["left"].tensor().item<float>(), 4);
  EXPECT_EQ(result[1].tensor().item<float>(), 3);
}

TEST(Trace, BindsByKey) {
  const auto subtract = [](const std::unordered_map<std::string, Tensor>& d) { return d.at("a") - d.at("b"); };
  const ScriptModule saved = reloaded(trace(subtract, Dict{{"a", number(1)}, {"b", number(2)}}));
  EXPECT_EQ(saved(Dict{{"b", number(3)}, {"a", number(10)}}).tensor().item<float>(), 7);
  EXPECT_ERROR(saved(Dict{{"a", number(10)}}), "'b'");
}

TEST(Trace, SizesThatWereNotReadMayVary) {
  const ScriptModule saved =
      reloaded(trace([](const Tensor& x) { return flatten(slice(x, 1, 0, 100), 1); }, ones({1, 50, 2})));
  EXPECT_EQ(saved(ones({3, 200, 2})).tensor().sizes(), Dims({3, 200}));
}

TEST(Trace, ABranchOnAValueIsGuarded) {
  const ScriptModule traced = trace([](const Tensor& x) { return gt(x, 0).item<bool>() ? x + 1 : x * 10; }, number(1));
  EXPECT_ERROR(reloaded(traced)(number(-2)), "guard");
  EXPECT_EQ(traced(number(-2)).tensor().item<float>(), -20);
  EXPECT_EQ(reloaded(traced)(number(-3)).tensor().item<float>(), -30);
  EXPECT_EQ(reloaded(traced)(number(3)).tensor().item<float>(), 4);
}

}  // namespace
}  // namespace rush
