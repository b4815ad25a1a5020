#include <numeric>

#include "kernels/harness.h"
#include "kernels/pooling.h"
#include "kernels/rows.h"

namespace rush::kernels {
namespace {

using Doubles = std::vector<double>;

template <typename Function>
Doubles map_rows(const std::vector<float>& x, int64_t columns, const Function& function) {
  Doubles y;
  for (auto row = x.begin(); row != x.end(); row += columns) {
    for (const double value : function(Doubles(row, row + columns))) y.push_back(value);
  }
  return y;
}

double total(const Doubles& row) { return std::accumulate(row.begin(), row.end(), 0.0); }

Doubles log_probabilities(Doubles row) {
  const double peak = std::ranges::max(row);
  double sum = 0;
  for (const double value : row) sum += std::exp(value - peak);
  for (double& value : row) value = value - peak - std::log(sum);
  return row;
}

void expect_softmax(const std::vector<float>& values, int64_t columns) {
  const int64_t rows = std::ssize(values) / columns;
  const Doubles logs = map_rows(values, columns, log_probabilities);
  Doubles probabilities = logs;
  for (double& value : probabilities) value = std::exp(value);
  on_every_target([&] {
    const Array x(values);
    const Array y(x.size());
    log_softmax(x.data(), y.data(), rows, columns);
    EXPECT_TRUE(close_to(y, logs, 5e-7)) << columns;
    softmax(x.data(), x.data(), rows, columns);
    EXPECT_TRUE(close_to(x, probabilities, 1e-6)) << columns;
  });
}

TEST(Softmax, MatchesAtOddLengthsAndFarFromZero) {
  for (const int64_t columns : {1, 5, 16, 77, 2051}) {
    expect_softmax(random_values(9 * columns, -9, 9), columns);
    expect_softmax(random_values(2 * columns, -1010, -1000), columns);
  }
}

TEST(Softmax, TreatsSpecialValuesAsPyTorchDoes) {
  expect_softmax({1, -kInfinity, 2, kNaN, 1, 2, 1, 2, kNaN, 0, kInfinity, 1, -kInfinity, -kInfinity, -kInfinity}, 3);
}

TEST(SumRows, StaysAccurateOnLongRows) {
  for (const int64_t columns : {1, 13, 100, 300'001}) {
    const std::vector<float> values = random_values(3 * columns, 0.1f, 0.2f);
    const Array x(values);
    const Doubles expected = map_rows(values, columns, [](const Doubles& row) { return Doubles{total(row) / 4}; });
    on_every_target([&] {
      const Array y(3);
      sum_rows(x.data(), y.data(), 3, columns, 0.25f);
      EXPECT_TRUE(close_to(y, expected, 2e-7)) << columns;
    });
  }
}

void expect_layer_norm(const LayerNorm& norm, const std::vector<float>& values, int64_t columns) {
  const Doubles expected = map_rows(values, columns, [&](Doubles row) {
    const double mean = total(row) / columns;
    double variance = 0;
    for (const double value : row) variance += (value - mean) * (value - mean) / columns;
    for (int64_t i = 0; i < columns; ++i) {
      row[i] = (row[i] - mean) / std::sqrt(variance + norm.epsilon);
      if (norm.weight != nullptr) row[i] *= norm.weight[i];
      if (norm.bias != nullptr) row[i] += norm.bias[i];
    }
    return row;
  });
  on_every_target([&] {
    const Array x(values);
    layer_norm(norm, x.data(), x.data(), x.size() / columns, columns);
    EXPECT_TRUE(close_to(x, expected, 5e-7)) << columns;
  });
}

TEST(LayerNorm, MatchesEvenWhenTheMeanDwarfsTheSpread) {
  for (const int64_t columns : {1, 7, 384, 1031}) {
    const Array weight(random_values(columns));
    const Array bias(random_values(columns));
    expect_layer_norm({weight.data(), bias.data(), 1e-5f}, random_values(25 * columns), columns);
    expect_layer_norm({nullptr, bias.data(), 1e-12f}, random_values(2 * columns, 10'000, 10'001), columns);
    expect_layer_norm({weight.data(), nullptr, 1e-12f}, std::vector<float>(columns, 0.1f), columns);
  }
}

void expect_pools(const PoolShape& shape, int64_t nan_at) {
  const Array x(random_values(shape.batch * shape.height * shape.width * shape.channels, -1, 3));
  x[nan_at] = kNaN;
  Doubles maxima;
  Doubles averages;
  const auto reduce = [&](const float* plane, const PoolSpan& rows, const PoolSpan& columns) {
    double peak = -kInfinity;
    double sum = 0;
    for (int64_t i = 0; i < rows.count * columns.count; ++i) {
      const int64_t row = rows.first + i / columns.count * shape.row_dilation;
      const int64_t column = columns.first + i % columns.count * shape.column_dilation;
      const double value = plane[(row * shape.width + column) * shape.channels];
      if (value > peak || std::isnan(value)) peak = value;
      sum += value;
    }
    maxima.push_back(peak);
    averages.push_back(sum / (rows.divisor * columns.divisor));
  };
  for (int64_t image = 0; image < shape.batch; ++image) {
    for (const PoolSpan& rows : shape.rows) {
      for (const PoolSpan& columns : shape.columns) {
        for (int64_t c = 0; c < shape.channels; ++c) reduce(&x[image * x.size() / shape.batch + c], rows, columns);
      }
    }
  }
  on_every_target([&] {
    const Array y(std::ssize(maxima));
    max_pool(shape, x.data(), y.data());
    EXPECT_TRUE(close_to(y, maxima, 0));
    average_pool(shape, x.data(), y.data());
    EXPECT_TRUE(close_to(y, averages, 1e-6));
  });
}

TEST(Pooling, ClippedDilatedAndEmptyWindows) {
  const PoolSpan rows[] = {{0, 2, 3}, {1, 3, 3}, {0, 0, 1}, {6, 1, 2}};
  const PoolSpan columns[] = {{0, 3, 3}, {2, 3, 4}, {8, 1, 1}, {0, 0, 2}};
  for (const int64_t channels : {1, 8, 85}) expect_pools({2, channels, 7, 9, rows, columns, 2, 3}, 3 * channels);
}

TEST(Pooling, Global) {
  const PoolSpan rows[] = {{0, 3, 3}};
  const PoolSpan columns[] = {{0, 300, 300}};
  expect_pools({1, 147, 3, 300, rows, columns}, 0);
}

}  // namespace
}  // namespace rush::kernels
