#include "kernels/compressed.h"

#include <bit>
#include <cstring>

#include "harness.h"
#include "kernels/int8/convolution.h"

namespace rush::kernels {
namespace {

using enum WeightFormat;

Array bytes_for(int64_t size) { return Array::aligned(ceil_div(size, sizeof(float))); }
std::byte* start_of(const Array& array) { return reinterpret_cast<std::byte*>(array.data()); }

double float16_value(uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  return std::ldexp((bits & 1023) + (exponent > 0 ? 1024 : 0), std::max(exponent, 1) - 25) * (bits >> 15 != 0 ? -1 : 1);
}

/// A random weight in some format, and the real numbers that it stands for.
class SmallWeight {
 public:
  /// `integer(i)` gives each 8-bit value of a row. By default they are random, and within `largest`.
  SmallWeight(const CompressedLayout& layout, int largest, int (*integer)(int64_t) = nullptr)
      : layout_(layout),
        values_(bytes_for(layout.packed_size())),
        scales_(bytes_for(4 * layout.scale_count())),
        zero_points_(bytes_for(4 * layout.scale_count())) {
    const int64_t stride = layout.format == Int4 ? ceil_div(layout.k, 2) : layout.k * (layout.has_integers() ? 1 : 2);
    std::vector<uint8_t> stored(layout.n * stride + 1);
    std::vector<float> scales = random_values(layout.n * layout.blocks(), 0.5f, 1);
    std::vector<float> zeros = random_values(std::ssize(scales), -3, 3);
    std::vector<uint16_t> short_scales;
    for (float& scale : scales) {
      short_scales.push_back(std::bit_cast<uint32_t>(scale) >> 16);
      scale = std::bit_cast<float>(uint32_t{short_scales.back()} << 16);
    }
    const std::vector<float> random = random_values(layout.n * layout.k);
    for (int64_t at = 0; at < std::ssize(random); ++at) {
      const int64_t row = at / layout.k, i = at % layout.k, group = row * layout.blocks() + i / 32;
      if (layout.has_integers()) {
        const int whole = layout.format == Int4 ? std::floor(8 * random[at])
                          : integer != nullptr  ? integer(i)
                                                : largest * random[at];
        layout.format == Int4 ? stored[row * stride + i / 2] |= (whole + 8) << i % 2 * 4 : stored[at] = whole;
        reals_.push_back((whole - (layout.rounds_inputs ? 0 : zeros[group])) * scales[group]);
      } else {
        // The float16 ones have every exponent up to that of 1, and so are sometimes denormal.
        const uint16_t bits = layout.format == BFloat16
                                  ? std::bit_cast<uint32_t>(random[at]) >> 16
                                  : static_cast<int>(std::abs(random[at]) * 0x3fff) | (at % 3 == 0 ? 0x8000 : 0);
        std::memcpy(&stored[2 * at], &bits, 2);
        reals_.push_back(layout.format == BFloat16 ? std::bit_cast<float>(uint32_t{bits} << 16) : float16_value(bits));
      }
    }
    const auto bytes = [](const auto& values) { return reinterpret_cast<const std::byte*>(values.data()); };
    pack_compressed(layout, bytes(stored), stride, start_of(values_));
    pack_scales(layout, layout.rounds_inputs ? bytes(short_scales) : bytes(scales), layout.rounds_inputs ? 2 : 4, 32,
                start_of(scales_));
    pack_scales(layout, bytes(zeros), 4, 32, start_of(zero_points_));
  }

  void multiply_by(const Array& a, int64_t m, const Array& c, const Epilogue& epilogue = {},
                   std::span<const int64_t> counts = {}) const {
    const Array scratch = bytes_for(compressed_scratch_size(layout_, m) * context().threads);
    const CompressedMatrix b{layout_, start_of(values_), start_of(scales_),
                             layout_.rounds_inputs ? nullptr : zero_points_.data()};
    multiply({m, a.data(), b, c.data(), epilogue, counts}, start_of(scratch));
  }

  std::vector<double> exact_product(const Array& a, int64_t m) const {
    std::vector<double> sums(m * layout_.n);
    for (int64_t at = 0; at < std::ssize(sums); ++at) {
      for (int64_t i = 0; i < layout_.k; ++i)
        sums[at] += a[at / layout_.n * layout_.k + i] * reals_[at % layout_.n * layout_.k + i];
    }
    return sums;
  }

 private:
  CompressedLayout layout_;
  std::vector<double> reals_;
  Array values_;
  Array scales_;
  Array zero_points_;
};

/// Rows that rounding leaves as they are: small whole numbers, after the largest that there may be in each block.
std::vector<float> already_rounded(const CompressedLayout& layout, int64_t m) {
  std::vector<float> values = random_values(m * layout.k, -31, 31);
  for (int64_t at = 0; at < std::ssize(values); ++at) {
    const int64_t i = at % layout.k;
    values[at] = std::ldexp(i % 32 == 0   ? 127
                            : i % 32 == 1 ? 0
                                          : std::trunc(values[at]),
                            -10 - static_cast<int>(i / 32 % 3));
  }
  return values;
}

TEST(CompressedProduct, EveryFormatAndShape) {
  const std::pair<WeightFormat, bool> formats[] = {{Float16, false}, {BFloat16, false}, {Int8, false},
                                                   {Int4, false},    {Int8, true},      {Int4, true}};
  const MatmulShape shapes[] = {{1, 1, 1},    {1, 83, 161},  {2, 17, 32},   {3, 64, 7},   {4, 5, 0},   {5, 9, 33},
                                {11, 70, 64}, {13, 131, 95}, {400, 20, 40}, {7, 33, 256}, {2, 40, 300}};
  on_every_target([&] {
    for (const auto& [format, rounds_inputs] : formats) {
      for (const auto& [m, n, k] : shapes) {
        SCOPED_TRACE(testing::Message() << static_cast<int>(format) << " " << rounds_inputs << " " << m << "x" << n
                                        << "x" << k);
        const CompressedLayout layout{format, k, n, rounds_inputs};
        const SmallWeight weight(layout, rounds_inputs ? 32 : 128);
        const Array a(already_rounded(layout, m));
        const std::vector<double> sums = weight.exact_product(a, m);
        const Epilogues epilogues(m * n, n);
        for (const Epilogue& epilogue : epilogues.all()) {
          const Array c(m * n);
          weight.multiply_by(a, m, c, epilogue);
          EXPECT_TRUE(close_to(c, epilogues.apply(epilogue, sums), 3e-6));
        }
      }
    }
  });
}

TEST(CompressedProduct, SumsNeitherWrapAroundNorSaturate) {
  // At the limit of 16-bit sums, just past it, as far past it as can be, and with all the weight in one pair.
  constexpr int (*kIntegers[])(int64_t) = {[](int64_t) { return 45; }, [](int64_t) { return -45; },
                                           [](int64_t) { return 46; }, [](int64_t) { return -128; },
                                           [](int64_t i) { return i < 2 ? 127 : 0; }};
  on_every_target([&] {
    for (const auto integer : kIntegers) {
      const SmallWeight weight({Int8, 64, 16, true}, 0, integer);
      for (const float size : {1e-25f, -3.0f, 1e30f}) {
        for (const int64_t count : {2, 64}) {
          std::vector<float> values(64);
          std::fill_n(values.begin(), count, size);
          const Array a(values);
          const Array c(16);
          weight.multiply_by(a, 1, c);
          EXPECT_TRUE(close_to(c, weight.exact_product(a, 1), 0.01));
        }
      }
    }
  });
}

TEST(CompressedProduct, AnOutlierCostsOnlyItsBlockItsPrecision) {
  on_every_target([&] {
    const SmallWeight weight({Int8, 96, 20, true}, 0, [](int64_t i) { return i < 32 ? 0 : 9; });
    for (const float outlier : {1.0f, 1e3f, 1e6f}) {
      const Array a(random_values(96, 0.5f, 1));
      a[5] = outlier;
      const Array c(20);
      weight.multiply_by(a, 1, c);
      EXPECT_TRUE(close_to(c, weight.exact_product(a, 1), 0.005)) << outlier;
    }
  });
}

TEST(CompressedProduct, ANaNOrAnInfinitySpoilsOnlyItsRow) {
  on_every_target([&] {
    const SmallWeight weight({Int8, 70, 5, true}, 32);
    const Array a(random_values(4 * 70));
    std::fill_n(a.data() + 3 * 70, 70, 0.0f);
    a[69] = kNaN;
    a[70] = -kInfinity;
    const Array c(4 * 5);
    weight.multiply_by(a, 4, c);
    for (int64_t i = 0; i < c.size(); ++i) EXPECT_EQ(std::isfinite(c[i]), i >= 10) << i;
    EXPECT_EQ(c[19], 0);

    // An infinite result never has the wrong sign.
    const SmallWeight positive({Int8, 70, 5, true}, 0, [](int64_t) { return 3; });
    a[70] = kInfinity;
    positive.multiply_by(a, 4, c);
    EXPECT_FALSE(c[5] < kInfinity);
  });
}

TEST(CompressedProduct, PaddedRowsBecomeZeros) {
  on_every_target([&] {
    const CompressedLayout layout{Int4, 96, 130, true};
    const SmallWeight weight(layout, 0);
    const int64_t counts[] = {9, 0, 1, 4};
    const Array a(already_rounded(layout, 36));
    std::vector<double> sums = weight.exact_product(a, 36);
    for (int64_t at = 0; at < std::ssize(sums); ++at) sums[at] = at / 130 % 9 < counts[at / 130 / 9] ? sums[at] : 0;
    const Array c(36 * 130);
    weight.multiply_by(a, 36, c, {}, counts);
    EXPECT_TRUE(close_to(c, sums, 3e-6));
  });
}

/// Whether a 2-d convolution gives the exact sums. Weights are within `largest_weight`, or all equal to it.
void expect_exact_sums(IntegerShape shape, const Multiplier& multiplier, int largest_weight, bool is_extreme) {
  constexpr int kZeroPoint = 9;
  const int64_t inputs = shape.in_channels / shape.groups;
  const Window &height = shape.height, &width = shape.width;
  std::vector<int16_t> weights;
  for (const float x : random_values(shape.out_channels * shape.taps() * inputs))
    weights.push_back(largest_weight * (is_extreme ? 1 : x));
  std::vector<uint8_t> image;
  for (const float x : random_values(height.input * width.input * shape.in_channels, 0, 1))
    image.push_back(is_extreme ? shape.largest_input : (shape.largest_input + 1) * x);

  const auto method = IntegerConvolution::choose(shape, multiplier);
  const Array packed = bytes_for(method->packed_size());
  const Array scratch = bytes_for(method->scratch_size());
  method->pack(weights.data(), start_of(packed));
  std::vector<int32_t> given(shape.pixels() * shape.out_channels);
  const auto keep = [&](const Sums& sums) {
    for (int64_t at = 0; at < sums.rows * sums.columns; ++at) {
      const int64_t r = at / sums.columns, c = at % sums.columns;
      given[(sums.first_row + r) * shape.out_channels + sums.first_column + c] =
          sums.values[r * sums.stride + c] - sums.zero_point * sums.weight_sums[c];
    }
  };
  method->run(image.data(), kZeroPoint, start_of(packed), keep, start_of(scratch));

  std::vector<int32_t> wanted(given.size());
  for (int64_t at = 0; at < std::ssize(wanted); ++at) {
    const int64_t pixel = at / shape.out_channels, output = at % shape.out_channels;
    for (int64_t tap = 0; tap < shape.taps(); ++tap) {
      const int64_t y = pixel / width.output * height.stride - height.padding + tap / width.taps;
      const int64_t x = pixel % width.output * width.stride - width.padding + tap % width.taps;
      if (y < 0 || y >= height.input || x < 0 || x >= width.input) continue;
      const uint8_t* from =
          &image[(y * width.input + x) * shape.in_channels + output / (shape.out_channels / shape.groups) * inputs];
      for (int64_t c = 0; c < inputs; ++c)
        wanted[at] += (from[c] - kZeroPoint) * weights[(output * shape.taps() + tap) * inputs + c];
    }
  }
  EXPECT_EQ(given, wanted);
}

/// Whether a matrix product gives the same bits when it may dequantize its sums in registers.
void expect_same_when_fused(int64_t rows, int64_t columns, const Activation& activation, bool adds, bool keeps_floats) {
  const IntegerShape shape{rows, 20, columns};
  const auto method = IntegerConvolution::choose(shape, Multiplier::choose(255, /*byte_weights=*/true));
  const Array packed = bytes_for(method->packed_size());
  const Array scratch = bytes_for(method->scratch_size());
  const std::vector<float> weights = random_values(columns * 20, -127, 127), pixels = random_values(rows * 20, 0, 255);
  method->pack(std::vector<int16_t>(weights.begin(), weights.end()).data(), start_of(packed));
  const std::vector<uint8_t> image(pixels.begin(), pixels.end());
  const Array scale(random_values(columns, 1e-5f, 1e-4f)), bias(random_values(columns));
  const Array steps(random_values(columns, 10, 40)), residual(random_values(rows * columns));

  const auto results = [&](bool is_fused) {
    const Array floats(std::vector<float>(rows * columns));
    std::vector<uint8_t> bytes(rows * columns + 64);
    const Dequantization how{0.7f,
                             {scale.data(), bias.data(), adds ? residual.data() : nullptr, activation},
                             {keeps_floats ? floats.data() : nullptr, bytes.data(), steps.data(), {1, 30, 0, 127}},
                             columns};
    const auto sink = [&](const Sums& sums) { dequantize(sums, how); };
    is_fused ? method->run_and_dequantize(image.data(), 99, start_of(packed), how, start_of(scratch))
             : method->run(image.data(), 99, start_of(packed), sink, start_of(scratch));
    return std::pair(std::vector(floats.begin(), floats.end()), bytes);
  };
  EXPECT_EQ(results(true), results(false)) << rows << "x" << columns << " " << static_cast<int>(activation.function);
}

TEST(IntegerConvolution, DequantizingInRegistersChangesNoResult) {
  const Activation activations[] = {{}, {Unary::Clamp, 0, 2}, {Unary::Silu}, {Unary::HardSwish}};
  on_every_target([&] {
    for (const int64_t rows : {1, 6, 7, 11, 13, 29, 131}) {
      for (const int64_t columns : {3, 16, 24, 32, 77}) {
        for (int form = 0; form < 16; ++form)
          expect_same_when_fused(rows, columns, activations[form % 4], form / 4 % 2 == 1, form >= 8);
      }
    }
  });
}

TEST(IntegerConvolution, EveryMultiplierGivesExactSums) {
  const IntegerShape shapes[] = {{1, 76, 21, 1, {}, window(5, 1), window(7, 1)},
                                 {1, 3, 17, 1, {}, window(9, 3, 2, 1), window(8, 5, 2, 2)},
                                 {1, 32, 32, 1, {}, window(12, 3, 1, 1), window(12, 3, 1, 1)},
                                 {1, 10, 6, 2, {}, window(4, 2), window(6, 3)},
                                 {1, 19, 19, 19, {}, window(6, 3, 1, 1), window(9, 3, 2, 1)}};
  const auto try_all = [&] {
    for (const Multiplier* multiplier : Multiplier::available()) {
      for (IntegerShape shape : shapes) {
        SCOPED_TRACE(testing::Message() << multiplier->name << ", " << shape.in_channels << " channels");
        shape.largest_input = multiplier->largest_input;
        expect_exact_sums(shape, *multiplier, 127, false);
        // Sixteen weights of 16 are the most that a short sum holds.
        shape.largest_input = kLargestShortInput;
        for (const int weight : {16, -16, 17}) expect_exact_sums(shape, *multiplier, weight, true);
        expect_exact_sums(shape, *multiplier, 16, false);
      }
    }
  };
  on_every_target(try_all, {2});
}

TEST(IntegerConvolution, DepthwiseWindowsOfEverySize) {
  const auto try_all = [] {
    for (int64_t taps = 1; taps <= 9; ++taps) {
      for (const int64_t stride : {1, 2, 3}) {
        for (const int64_t padding : {int64_t{0}, taps / 2, taps + 1}) {
          SCOPED_TRACE(testing::Message() << taps << " taps, stride " << stride << ", padding " << padding);
          const int64_t channels = 5 * taps + stride;
          expect_exact_sums({1,
                             channels,
                             channels,
                             channels,
                             {},
                             window(10, 10 - taps, stride, padding),
                             window(9 + 4 * taps, taps, stride, padding)},
                            Multiplier::choose(255, true), 127, false);
        }
      }
    }
  };
  on_every_target(try_all, {2});
}

TEST(IntegerConvolution, WinogradIsExactUpToItsLimitOnChannels) {
  const auto try_all = [] {
    for (const auto& [channels, largest] : {std::pair(224, 255), {240, 255}, {448, 127}, {464, 127}, {48, 127}}) {
      const IntegerShape shape{1, channels, 16, 1, {}, window(14, 3), window(26, 3), true, largest};
      for (const int weight : {-128, 127}) expect_exact_sums(shape, Multiplier::choose(largest, true), weight, true);
    }
  };
  on_every_target(try_all, {1});
}

}  // namespace
}  // namespace rush::kernels
