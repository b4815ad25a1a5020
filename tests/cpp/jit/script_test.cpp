#include "expect_error.h"
#include "rushlight/rushlight.h"

namespace rush {
namespace {

constexpr const char* kShift = R"(
def forward(self, x, times: int = 2):
    if self.bias is not None:
        x = x + self.bias
    return x * times
)";

TEST(Script, TypesAttributesByTheirValues) {
  const ScriptModule model = script(kShift, {{"bias", Value()}});
  EXPECT_EQ(model(ones({1})).tensor().item<float>(), 2);
  model->set_attr("bias", ones({1}));
  EXPECT_EQ(model(ones({1}), kw("times", 5)).tensor().item<float>(), 10);
  EXPECT_ERROR(script(kShift), "no attribute 'bias'");
  EXPECT_ERROR(script("def f(x:\n"), "<source>");
}

}  // namespace
}  // namespace rush
