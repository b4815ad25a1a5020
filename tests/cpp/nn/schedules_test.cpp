#include "expect_error.h"
#include "rushlight/nn/optim.h"
#include "rushlight/ops/functions.h"

namespace rush {
namespace {

/// The rates of six steps. After the third, a new optimizer and a new schedule resume from the saved state.
std::vector<double> rates_under(const optim::Schedule::Factor& factor) {
  const std::vector<Tensor> parameters = {zeros({1})};
  std::vector<double> rates;
  Value saved;
  for (const int64_t start : {0, 3}) {
    optim::SGD optimizer(optim::Group(parameters), {.lr = start == 0 ? 0.5 : 7.0});
    if (start > 0) optimizer.load_state_dict(saved);
    for (optim::Schedule schedule(optimizer, factor, start); schedule.steps() < start + 3; schedule.step())
      rates.push_back(optimizer.param_groups()[0].settings.at("lr").to_float());
    saved = optimizer.state_dict();
  }
  return rates;
}

TEST(Schedule, GivesTheRatesOfPyTorchsSchedulersAndResumes) {
  const auto are = [](const std::vector<double>& rates) {
    return testing::Pointwise(testing::DoubleNear(1e-12), rates);
  };
  EXPECT_THAT(rates_under(optim::step_decay(2, 0.5)), are({0.5, 0.5, 0.25, 0.25, 0.125, 0.125}));
  EXPECT_THAT(rates_under(optim::linear_ramp(4, 0.2)), are({0.1, 0.2, 0.3, 0.4, 0.5, 0.5}));
  EXPECT_THAT(rates_under(optim::cosine_decay(3)), are({0.5, 0.375, 0.125, 0, 0.125, 0.375}));
}

TEST(Schedule, RefusesALengthOfZero) {
  EXPECT_ERROR(optim::step_decay(0), "the step size must be positive, but it is 0");
  EXPECT_ERROR(optim::cosine_decay(0), "the number of steps must be positive");
  EXPECT_ERROR(optim::linear_ramp(0, 0.5), "the number of steps must be positive");
}

}  // namespace
}  // namespace rush
