// What fuzzing has found, and faults of the same kinds. Each of these once overflowed, hung or took memory past the
// limit.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include "expect_error.h"
#include "rushlight/rushlight.h"

namespace rush {
namespace {

struct Finding {
  const char* expression;
  const char* error;
};

constexpr Finding kFindings[] = {
    {"torch.unbind(torch.rand([5, 4294967296, 2]), 1)", "max_memory"},
    {"torch.unbind(torch.rand([4000000000000, 0]))", "max_memory"},
    {"torch.split(torch.rand([4000000000000, 5, 0]), 2)", "max_memory"},
    {"torch.tensor_split(torch.rand([5]), 2147483647)", "max_memory"},
    {"torch.combinations(torch.rand([4]), 2147483647)", "max_memory"},
    {"torch.triu_indices(20, 9223372036854775807)", "overflows"},
    {"torch.triu_indices(20, 2147483647)", "max_memory"},
    {"aten.upsample_nearest1d(torch.rand([2, 3, 4]), [2147483647])", "max_memory"},
    {"aten.upsample_linear1d(torch.rand([0, 3, 4]), [2147483647], True)", "max_memory"},
    {"aten._upsample_bilinear2d_aa(torch.rand([0, 3, 10, 4000000000000]), [3, 3], False)", "max_memory"},
    {"aten.adaptive_avg_pool1d(torch.rand([3, 8, 8]), [2147483647])", "max_memory"},
    {"aten.avg_pool1d(torch.rand([0, 3, 4000000000000]), [3], [1], [1])", "max_memory"},
    {"aten.tolist(torch.rand([4000000000000, 0]))", "max_memory"},
    {"aten.pad(torch.rand([1, 3]), [4611686018427387904, 2], 'replicate')", "overflows"},
    {"aten.conv2d(torch.rand([1, 4, 2, 2]), torch.rand([3, 4, 1, 1]), None, 2147483647, 1073741824)", "overflows"},
    {"aten.conv2d(torch.rand([1, 1, 2, 2]), torch.rand([3, 1, 1, 1]), None, 2147483647, 1073741824)", "overflows"},
    {"aten.conv_transpose1d(torch.rand([1, 1, 4]), torch.rand([1, 2, 3]), None, [2147483647])", "max_memory"},
};

// Each needs little memory, and would run for minutes or for years.
constexpr const char* kLongCalls[] = {
    "aten.conv_transpose3d(torch.rand(1, 1, 2, 999, 999), torch.rand(1, 1, 2, 999, 999), None, 2, 1, 1, 1, [2, 1, 1])",
    "aten.conv1d(torch.rand([1, 1, 4000000]), torch.rand([1, 1, 2000000]))",
    "aten.conv1d(torch.rand([1, 2, 4000000]), torch.rand([1, 2, 2000000]))",
    "aten.avg_pool1d(torch.rand([1, 1, 2000000]), [1900000], [1])",
    "aten.max_pool1d(torch.rand([1, 1, 2000000]).double(), [1900000], [1])",
    "aten.max_pool1d_with_indices(torch.rand([1, 1, 2000000]), [1900000], [1])[1]",
    "aten.scaled_dot_product_attention(torch.rand([200000, 8]), torch.rand([200000, 8]), torch.rand([200000, 8]))",
    "aten.embedding_bag(torch.rand([1, 1000000]), torch.zeros([1000000]).long(), torch.zeros([1]).long())[0]",
    "torch.zeros([1]).scatter_add(0, torch.zeros([1]).long().expand([2 ** 50]), torch.ones([1]).expand([2 ** 50]))",
    "torch.diff(torch.rand([2000000]), 2000000)",
    "torch.ops.torchvision.nms(torch.zeros([500000, 4]), torch.rand([500000]), 0.5)",
    "torch.ops.torchvision.roi_align(torch.rand([1, 1, 4, 4]), torch.zeros([1, 5]), 1.0, 99, 99, 4096, False)",
    "torch.ops.torchvision.roi_pool(torch.rand(1, 1, 2000, 2000), torch.eye(5)[3:].sum(0).repeat(99999, 1), 2e3, 1, 1)",
};

std::string returning(std::string_view expression) {
  return fmt::format("import torch\nfrom torch.ops import aten\ndef forward():\n  return {}\n", expression);
}

TEST(FuzzFindings, AreRefused) {
  for (const auto& [expression, error] : kFindings) {
    SCOPED_TRACE(expression);
    for (const bool compile : {false, true}) {
      EXPECT_ERROR(script(returning(expression), {}, {.threads = 1, .compile = compile, .max_memory = 16 << 20})(),
                   error);
    }
  }
}

TEST(FuzzFindings, LongOperatorsHeedTheTimeout) {
  for (const char* expression : kLongCalls) {
    SCOPED_TRACE(expression);
    for (const int threads : {1, 3}) {
      EXPECT_ERROR(script(returning(expression), {}, {.threads = threads, .timeout = 0.2})(), "timeout");
    }
  }
}

TEST(FuzzFindings, SearchingAStringTakesLinearTime) {
  const std::string run(4'000'000, 'a');
  for (const char* name : {"aten::find", "aten::rfind"}) {
    EXPECT_EQ(call_operator(name, Arguments::of(run + run, run + "b" + run.substr(0, 1000))).to_int(), -1);
  }
}

TEST(FuzzFindings, OurOwnPrimitivesCantBeNamed) {
  EXPECT_ERROR(script("import torch\ndef forward(x):\n  return torch.ops.rush.copy(x, 6, [9], [1])\n"),
               "torch.ops.rush");
}

}  // namespace
}  // namespace rush
