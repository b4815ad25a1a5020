#include "rushlight/quantize/quantize.h"

#include <gtest/gtest.h>

#include <cmath>

#include "rushlight/ops/random.h"
#include "rushlight/rushlight.h"

namespace rush {
namespace {

nn::Ref<> small_classifier() {
  set_random_state(0);
  return nn::Sequential{nn::Conv2d(3, 16, 3), nn::ReLU(), nn::Conv2d(16, 16, 3), nn::Flatten(), nn::Linear(256, 10)};
}

double relative_error(const Value& given, const Value& wanted) {
  const auto norm = [](const Tensor& x) { return std::sqrt(sum(x * x).item<double>()); };
  return norm(given.tensor() - wanted.tensor()) / norm(wanted.tensor());
}

TEST(Quantize, EachSchemeStaysNearTheFloatModel) {
  const nn::Ref<> model = small_classifier();
  const Tensor x = randn({2, 3, 8, 8});
  for (const auto& [scheme, most] : {std::pair("int8", 0.03), {"int4", 0.2}, {"float16", 0.001}, {"bfloat16", 0.01}}) {
    const double error = relative_error(quantize(model, scheme)(x), model(x));
    EXPECT_LT(error, most) << scheme;
    EXPECT_GT(error, 0) << scheme;
  }
}

TEST(Quantize, TheReportSaysWhatItCost) {
  const nn::Ref<> model = small_classifier();
  const Tensor x = randn({2, 3, 8, 8});
  const auto [quantized, report] =
      quantize_with_report(model, "int8", {.calibration = {Arguments::of(x)}, .skip = {"4"}});
  ASSERT_EQ(report.layers.size(), 3);
  EXPECT_EQ(report.layers[0].format, "int8 static");
  EXPECT_EQ(report.layers[2].format, "float32");
  EXPECT_LT(report.bytes_after, report.bytes_before);
  EXPECT_NEAR(report.outputs.at(0).error, relative_error(quantized(x), model(x)), 1e-5);
  EXPECT_LT(report.outputs[0].error, 0.05);
}

TEST(Quantize, AnUnknownSchemeIsRefused) { EXPECT_THROW(quantize(small_classifier(), "int3"), Error); }

}  // namespace
}  // namespace rush
