#include "compiler/capture/converter.h"

#include <gmock/gmock.h>

#include <thread>

#include "base/context.h"
#include "compiler/passes/passes.h"
#include "program.h"
#include "rushlight/ops/functions.h"

namespace rush::compiler {
namespace {

using testing::HasSubstr;

TEST(Converter, EvaluatesWhatIsKnownAndTypesTheRest) {
  const Program program(R"(
def f(x: Tensor, n: int) -> Tensor:
  y = torch.t(x)
  for i in range(n):
    y = torch.mul(y, torch.exp(torch.zeros([torch.size(x, 0)])))
  return y
)");
  EXPECT_EQ(to_string(program.convert({zeros({2, 3}, DType::Int64), 1}).dataflow),
            "inputs %0: int64[2, 3]\n"
            "$0: float32[2] = literal\n"
            "%1: float32[3, 2] strides [1, 3] = mul(%0 as int64[3, 2] strides [1, 3], $0)\n"
            "outputs %1\n");
}

TEST(Converter, TurnsAWriteIntoOneUpdateAndChangesNothing) {
  const Program program(R"(
def f(x: Tensor) -> NoneType:
  _0 = torch.fill_(torch.select(x, 1, 0), 7)
  return None
)");
  const Tensor x = zeros({2, 3});
  EXPECT_EQ(to_string(program.convert({x}).dataflow),
            "inputs %0: float32[2, 3]\n"
            "$0: float32[2] strides [0] = literal\n"
            "%1: float32[2, 3] = write(%0 as float32[2] strides [3], $0) in place\n"
            "outputs \n");
  EXPECT_THAT(x.to_vector<float>(), testing::Each(0));
}

TEST(Converter, StopsWhereAValueIsNeeded) {
  const Program program(R"(
def f(x: Tensor) -> Tensor:
  y = torch.sum(x)
  return torch.mul(x, float(y))
)");
  const Conversion conversion = program.convert({zeros({2})});
  EXPECT_EQ(conversion.dataflow.instructions.size(), 1);
  EXPECT_THAT(conversion.obstacle->reason, HasSubstr("needs the values"));
  EXPECT_EQ(conversion.obstacle->site.node->line, 4);
}

TEST(Converter, KeepsOptionsApartAcrossThreads) {
  const Program program("def f(x: Tensor) -> Tensor:\n  return torch.mul(torch.neg(x), 0.5)\n");
  ops::OperatorTable overridden(&ops::OperatorTable::builtin());
  ops::Operator identity = ops::parse_schema("aten::neg(Tensor self) -> Tensor");
  identity.body = [](ops::Args args) { return args[0]; };
  overridden.add(identity);

  const auto convert_often = [&](DType dtype, const ops::OperatorTable* operators, size_t instructions) {
    context().default_dtype = dtype;
    for (int i = 0; i < 500; ++i) {
      const Dataflow dataflow = program.convert({zeros({2}, DType::Int64)}, *operators).dataflow;
      ASSERT_EQ(dataflow.instructions.size(), instructions);
      ASSERT_EQ(dataflow.instructions.back().results[0].dtype(), dtype);
    }
  };
  const std::jthread first(convert_often, DType::Float32, &ops::OperatorTable::builtin(), 2);
  const std::jthread second(convert_often, DType::Float64, &overridden, 1);
}

TEST(Passes, KeepImagesChannelsLastBetweenConvolutions) {
  const Program program(R"(
def f(x: Tensor, w: Tensor) -> Tensor:
  y = torch.max_pool2d(torch.conv2d(x, w), [2, 2])
  return torch.conv2d(torch.sin(torch.slice(y, 1, 0, 2)), w)
)");
  Dataflow dataflow = program.convert({zeros({1, 2, 4, 4}), zeros({3, 2, 1, 1})}).dataflow;
  choose_layouts(dataflow);
  EXPECT_THAT(to_string(dataflow),
              HasSubstr("strides [8, 1, 4, 2] = sin(%3 as float32[1, 2, 2, 2] strides [12, 1, 6, 3])"));
  EXPECT_TRUE(dataflow.instructions.back().results[0].is_contiguous());
}

}  // namespace
}  // namespace rush::compiler
