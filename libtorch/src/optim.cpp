// libtorch's optimizers over the library's.

#include "rushlight/libtorch/optim.h"

#include "crossing.h"
#include "rushlight/libtorch/autograd.h"
#include "rushlight/nn/optim.h"

namespace rush::libtorch::optim {
namespace {

rush::Dict settings_of(const SGDOptions& o) {
  return {{"lr", o.lr()},
          {"momentum", o.momentum()},
          {"dampening", o.dampening()},
          {"weight_decay", o.weight_decay()},
          {"nesterov", o.nesterov()}};
}

template <bool kDecoupled>
rush::Dict settings_of(const AdamKindOptions<kDecoupled>& o) {
  const auto [first, second] = o.betas();
  TORCH_CHECK(first >= 0 && first < 1 && second >= 0 && second < 1, "the betas must be from 0 up to 1, but they are ",
              first, " and ", second);
  return {{"lr", o.lr()},
          {"betas", Tuple{first, second}},
          {"eps", o.eps()},
          {"weight_decay", o.weight_decay()},
          {"amsgrad", o.amsgrad()}};
}

rush::Dict settings_of(const RMSpropOptions& o) {
  return {{"lr", o.lr()},
          {"alpha", o.alpha()},
          {"eps", o.eps()},
          {"weight_decay", o.weight_decay()},
          {"momentum", o.momentum()},
          {"centered", o.centered()}};
}

rush::Dict settings_of(const AdagradOptions& o) {
  return {{"lr", o.lr()},
          {"lr_decay", o.lr_decay()},
          {"weight_decay", o.weight_decay()},
          {"initial_accumulator_value", o.initial_accumulator_value()},
          {"eps", o.eps()}};
}

using Engine = std::shared_ptr<rush::optim::Optimizer>;
using Groups = std::vector<rush::optim::Group>;

Engine engine_for(const SGDOptions& /*options*/) { return std::make_shared<rush::optim::SGD>(Groups()); }
Engine engine_for(const AdamOptions& /*options*/) { return std::make_shared<rush::optim::Adam>(Groups()); }
Engine engine_for(const AdamWOptions& /*options*/) { return std::make_shared<rush::optim::AdamW>(Groups()); }
Engine engine_for(const RMSpropOptions& /*options*/) { return std::make_shared<rush::optim::RMSprop>(Groups()); }
Engine engine_for(const AdagradOptions& /*options*/) { return std::make_shared<rush::optim::Adagrad>(Groups()); }

}  // namespace

Optimizer::Optimizer(const std::vector<OptimizerParamGroup>& groups, std::unique_ptr<OptimizerOptions> defaults)
    : defaults_(std::move(defaults)) {
  for (const OptimizerParamGroup& group : groups) add_param_group(group);
}

void Optimizer::add_param_group(const OptimizerParamGroup& group) {
  for (const Tensor& parameter : group.params())
    TORCH_CHECK(own(parameter).is_leaf(), "a tensor that was computed from others can't be optimized");
  param_groups_.emplace_back(group.params(), (group.has_options() ? group.options() : *defaults_).clone());
}

void Optimizer::zero_grad(bool set_to_none) {
  for (const OptimizerParamGroup& group : param_groups_) {
    for (const Tensor& parameter : group.params()) detail::clear_gradient(parameter, set_to_none);
  }
}

size_t Optimizer::size() const noexcept {
  size_t count = 0;
  for (const OptimizerParamGroup& group : param_groups_) count += group.params().size();
  return count;
}

template <typename Options>
BuiltInOptimizer<Options>::BuiltInOptimizer(const std::vector<OptimizerParamGroup>& groups, const Options& defaults)
    : Optimizer(groups, defaults.clone()), engine_(engine_for(defaults)) {
  pass_groups_on();
}

template <typename Options>
void BuiltInOptimizer<Options>::pass_groups_on() {
  engine_->param_groups().clear();
  for (const OptimizerParamGroup& group : param_groups_) {
    const auto* options = dynamic_cast<const Options*>(&group.options());
    TORCH_CHECK(options, "a group of parameters has the options of another optimizer");
    guarded([&] { engine_->add_param_group({own(group.params()), settings_of(*options)}); });
  }
}

template <typename Options>
Tensor BuiltInOptimizer<Options>::step(LossClosure closure) {
  Tensor loss;
  if (closure) {
    const AutoGradMode recording(true);
    loss = closure();
  }
  pass_groups_on();
  guarded([&] { engine_->step(); });
  return loss;
}

template class BuiltInOptimizer<SGDOptions>;
template class BuiltInOptimizer<AdamOptions>;
template class BuiltInOptimizer<AdamWOptions>;
template class BuiltInOptimizer<RMSpropOptions>;
template class BuiltInOptimizer<AdagradOptions>;

void LRScheduler::step() {
  const std::vector<double> rates = get_lrs();
  TORCH_CHECK(rates.size() == optimizer_.param_groups().size(), "the schedule must give a rate for each group");
  for (size_t i = 0; i < rates.size(); ++i) optimizer_.param_groups()[i].options().set_lr(rates[i]);
  ++step_count_;
}

std::vector<double> LRScheduler::get_current_lrs() const {
  std::vector<double> rates;
  for (const OptimizerParamGroup& group : optimizer_.param_groups()) rates.push_back(group.options().get_lr());
  return rates;
}

StepLR::StepLR(Optimizer& optimizer, unsigned step_size, double gamma)
    : LRScheduler(optimizer), step_size_(step_size), gamma_(gamma) {
  TORCH_CHECK(step_size > 0, "the size of a step can't be 0");
}

std::vector<double> StepLR::get_lrs() {
  std::vector<double> rates = get_current_lrs();
  if (step_count_ > 0 && step_count_ % step_size_ == 0) {
    for (double& rate : rates) rate *= gamma_;
  }
  return rates;
}

}  // namespace rush::libtorch::optim
