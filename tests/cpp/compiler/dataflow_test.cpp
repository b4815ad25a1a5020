#include "compiler/dataflow/dataflow.h"

#include <gmock/gmock.h>

#include <stdexcept>

#include "compiler/constants/evaluate.h"
#include "compiler/passes/passes.h"
#include "compiler/test_device.h"
#include "expect_error.h"
#include "program.h"
#include "rushlight/ops/functions.h"

namespace rush::compiler {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Tensor as_weight(Tensor x) {
  x.storage()->hold_as(Storage::Role::Parameter);
  return x;
}

TEST(Dataflow, AFusedLoopKeepsItsBody) {
  const Program program("def f(x: Tensor, y: Tensor) -> Tensor:\n  return torch.tanh(torch.add(x, y, alpha=2))\n");
  Dataflow dataflow = program.convert({zeros({2, 3}), zeros({3})}).dataflow;
  EXPECT_EQ(dataflow.instructions[0]["alpha"].to_int(), 2);
  EXPECT_THAT([&] { dataflow.instructions[0]["beta"]; }, ThrowsMessage<std::logic_error>(HasSubstr("no parameter")));
  fuse_elementwise(dataflow);
  EXPECT_EQ(to_string(dataflow),
            "inputs %0: float32[2, 3], %1: float32[3]\n"
            "%3: float32[2, 3] = fused_loop(%0, %1) {\n"
            "  %2: float32[2, 3] = add(%0, %1, alpha=2)\n"
            "  %3: float32[2, 3] = tanh(%2)\n"
            "}\n"
            "outputs %3\n");
}

TEST(Dataflow, AReadIsNotFusedPastAnUpdate) {
  const Program program(R"(
def f(x: Tensor) -> Tensor:
  y = torch.exp(x)
  _0 = torch.zero_(torch.select(x, 0, 0))
  return torch.sin(y)
)");
  Dataflow dataflow = program.convert({zeros({2, 3})}).dataflow;
  fuse_elementwise(dataflow);
  EXPECT_EQ(dataflow.instructions.size(), 3);
}

class DerivedConstants : public testing::Test {
 protected:
  Tensor derived_from(const Tensor& weight) {
    return program_.convert({zeros({9}), weight}).dataflow.instructions.at(0)["other"].tensor();
  }

  Program program_{"def f(x: Tensor, w: Tensor) -> Tensor:\n  return torch.mul(x, torch.neg(torch.add(w, 1)))\n"};
  Tensor weight_ = as_weight(ones({9}));
};

TEST_F(DerivedConstants, ShowHowTheyAreMadeAndAreComputedOnDemand) {
  const Tensor constant = derived_from(weight_);
  ASSERT_TRUE(is_constant(constant) && constant.storage()->is_symbolic());
  EXPECT_EQ(constant.storage()->derived_constant()->op->name(), "aten::neg");
  EXPECT_THAT(evaluate(constant).to_vector<float>(), testing::Each(-2));
}

TEST_F(DerivedConstants, AreSharedForEqualContentsAlone) {
  const Tensor first = derived_from(weight_);
  const Tensor contents = evaluate(first);
  const Tensor copy(weight_.storage()->clone(), weight_.type());
  EXPECT_EQ(evaluate(derived_from(copy)).bytes(), contents.bytes());
  copy.mutable_data<float>()[0] = 2;
  EXPECT_EQ(evaluate(derived_from(copy)).to_vector<float>()[0], -3);
  EXPECT_EQ(evaluate(derived_from(weight_)).bytes(), contents.bytes());
}

class BrokenDataflows : public testing::Test {
 protected:
  void expect_refusal(const std::string& rule) {
    EXPECT_THAT([&] { verify(dataflow_); }, ThrowsMessage<std::logic_error>(HasSubstr(rule)));
  }

  Program program_{R"(
def f(x: Tensor) -> Tensor:
  y = torch.exp(x)
  _0 = torch.zero_(torch.select(x, 0, 0))
  return torch.sin(torch.mul(x, y))
)"};
  Dataflow dataflow_ = program_.convert({zeros({2, 3})}).dataflow;
  std::vector<Instruction>& code_ = dataflow_.instructions;  // exp, write, mul, sin
};

TEST_F(BrokenDataflows, StartOutSound) { EXPECT_NO_THROW(verify(dataflow_)); }

TEST_F(BrokenDataflows, ReadWhatIsNotDefined) {
  code_.erase(code_.begin());
  expect_refusal("mul: it reads a buffer that nothing before it defines");
}

TEST_F(BrokenDataflows, ReadAnOldVersion) {
  code_[2]["self"] = dataflow_.inputs[0];
  expect_refusal("an update has overwritten");
}

TEST_F(BrokenDataflows, DefineABufferTwice) {
  code_[3].results = code_[2].results;
  expect_refusal("defined twice");
}

TEST_F(BrokenDataflows, HaveWrongTypes) {
  code_[3].results = {new_buffer(TensorType::contiguous(DType::Float32, {3, 2}))};
  expect_refusal("its results don't have their types");
}

TEST_F(BrokenDataflows, HaveArgumentsThatDontFit) {
  code_[2]["other"] = zeros({4});
  expect_refusal("don't broadcast");
}

TEST_F(BrokenDataflows, AreOutOfOrder) {
  std::swap(code_[0].position, code_[1].position);
  expect_refusal("out of the program's order");
}

TEST_F(BrokenDataflows, WriteToAConstant) {
  code_[1]["self"] = zeros({3});
  expect_refusal("it writes to a constant");
}

TEST_F(BrokenDataflows, GiveAnInputAsAnOutput) {
  dataflow_.outputs = {dataflow_.inputs[0].storage()};
  expect_refusal("an output isn't");
}

TEST_F(BrokenDataflows, HideAReadInABody) {
  fuse_elementwise(dataflow_);
  code_.back().args.pop_back();
  expect_refusal("neither an argument nor an earlier result");
}

TEST(TestDevice, KeepsItsMemoryFromTheHost) {
  TestDevice device([](std::string_view) { return false; });
  const std::shared_ptr<Storage> memory = Storage::allocate(2, &device);
  EXPECT_DEATH(*static_cast<volatile std::byte*>(memory->read_on(&device)) = std::byte{1}, "");
}

TEST(TestDevice, EachSideOfAStorageSeesTheWritesOfTheOther) {
  TestDevice device([](std::string_view) { return false; });
  const Tensor x = Tensor::from<uint8_t>({1, 2});
  ASSERT_TRUE(x.storage()->move_to(&device));
  constexpr std::byte kSeven{7};
  device.upload(x.storage()->update_on(&device), &kSeven, 1);
  EXPECT_THAT(x.to_vector<uint8_t>(), ElementsAre(7, 2));

  x.mutable_data<uint8_t>()[1] = 9;
  std::byte seen[2];
  device.download(seen, x.storage()->read_on(&device), 2);
  EXPECT_THAT(seen, ElementsAre(kSeven, std::byte{9}));
}

TEST(TestDevice, AStorageThatLeavesLetsGoOfItsMemoryThere) {
  TestDevice device([](std::string_view) { return false; });
  std::shared_ptr<std::byte> memory = device.allocate(1);
  const std::weak_ptr<std::byte> watched = memory;
  constexpr std::byte kSeven{7};
  device.upload(memory.get(), &kSeven, 1);
  Storage storage(memory.get(), 1, memory, Storage::Access::Private, &device);
  memory.reset();
  ASSERT_TRUE(storage.move_to(nullptr));
  EXPECT_TRUE(watched.expired());
  EXPECT_EQ(*storage.data(), kSeven);
}

}  // namespace
}  // namespace rush::compiler
