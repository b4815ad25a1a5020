// What fuzzing has found. Each of these once overflowed, hung or took memory past the limit.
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
    {"aten.pad(torch.rand([1, 3]), [4611686018427387904, 2], 'replicate')", "overflows"},
    {"aten.conv_transpose1d(torch.rand([1, 1, 4]), torch.rand([1, 2, 3]), None, [2147483647])", "max_memory"},
};

TEST(FuzzFindings, AreRefused) {
  for (const auto& [expression, error] : kFindings) {
    SCOPED_TRACE(expression);
    const std::string source =
        fmt::format("import torch\nfrom torch.ops import aten\ndef forward():\n  return {}\n", expression);
    for (const bool compile : {false, true}) {
      EXPECT_ERROR(script(source, {}, {.threads = 1, .compile = compile, .max_memory = 16 << 20})(), error);
    }
  }
}

TEST(FuzzFindings, OurOwnPrimitivesCantBeNamed) {
  EXPECT_ERROR(script("import torch\ndef forward(x):\n  return torch.ops.rush.copy(x, 6, [9], [1])\n"),
               "torch.ops.rush");
}

}  // namespace
}  // namespace rush
