#include "ops/dispatch/table.h"

#include "expect_error.h"
#include "ops/dispatch/dispatch.h"
#include "rushlight/ops/functions.h"

namespace rush::ops {
namespace {

using testing::ElementsAre;

TEST(Schema, GivesTypesDefaultsAndKeywords) {
  const Operator op =
      parse_schema("my::f.name(Tensor(a) self, int[2] k=3, *, float? e=1e-05, str m=\"x\") -> (Tensor a, int)");
  EXPECT_EQ(
      to_string(op.signature),
      "my::f(self: Tensor, k: List[int] = [3, 3], *, e: Optional[float] = 1e-05, m: str = 'x') -> Tuple[Tensor, int]");
  EXPECT_ERROR(parse_schema("my::f(Tensr x) -> Tensor"), "expected a type before");
  EXPECT_ERROR(parse_schema("f(Tensor x) -> Tensor"), "expected a name");
}

TEST(OperatorTable, BindsByName) {
  const Tensor x = Tensor::from<float>({1, 2});
  EXPECT_THAT(call("aten::sub", kw("alpha", 2), kw("other", 1), kw("self", x)).to_vector<float>(), ElementsAre(-1, 0));
  EXPECT_ERROR(call("aten::sub", x, 1, kw("beta", 2)),
               "unsupported: (a float32[2] tensor, the int 1, beta: the int 2)");
  EXPECT_ERROR(call("aten::nothing", x), "the operator aten::nothing is unsupported");
}

TEST(OperatorTable, DerivesOtherForms) {
  const Tensor x = Tensor::from<int64_t>({1, 2});
  call("aten::mul_", x, 3);
  call("aten::__ior__", x, 8);
  call("aten::unsqueeze_", x, 0);
  EXPECT_EQ(repr(x), "tensor([[11, 14]], int64[1, 2])");
  EXPECT_ERROR(call("aten::mul_", x, 0.5), "the result is float32, but the tensor to store it in is int64");

  const Tensor out = zeros({0});
  call("aten::neg", x, kw("out", out));
  EXPECT_EQ(repr(out), "tensor([[-11.0, -14.0]], float32[1, 2])");
  EXPECT_NE(call("aten::view_copy", x, Dims{2}).storage(), x.storage());
}

}  // namespace
}  // namespace rush::ops
