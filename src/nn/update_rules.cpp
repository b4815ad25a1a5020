// On the CPU, a step is one pass over all parameters, gradients and states. On a GPU it is a few operators for each.

#include <cmath>
#include <optional>
#include <utility>
#include <variant>

#include "base/check.h"
#include "core/format.h"
#include "core/layout.h"
#include "kernels/optimizers.h"
#include "nn/sweep.h"
#include "ops/dispatch/dispatch.h"
#include "ops/dispatch/promotion.h"
#include "rushlight/jit/devices.h"
#include "rushlight/nn/optim.h"
#include "rushlight/ops/functions.h"

namespace rush::optim {
namespace {

/// The tensor itself if it has the dtype and the layout of `type`, and else a copy on the CPU that does.
Tensor laid_out_as(const TensorType& type, const Tensor& x) {
  check(x.sizes() == type.sizes, "a {} parameter can't be updated with a gradient or a state that is {}", type,
        x.type());
  if (x.dtype() == type.dtype && lies_as(x.type(), type.strides) && is_on_cpu(x)) return x;
  Tensor copy = Tensor::empty(type);
  copy_(copy, to(x, Device()));
  return copy;
}

/// The elements of a tensor of the state. It starts as zeros, and lies as the parameter does.
template <typename T>
T* state_values(const Dict& state, const Value& name, const TensorType& type) {
  const Value* known = state.find(name);
  const Tensor values =
      laid_out_as(type, known != nullptr ? known->tensor() : expand(zeros({}, type.dtype), type.sizes));
  if (known == nullptr || known->identity() != values.identity()) state.set(name, values);
  return values.mutable_data<T>();
}

/// A tensor of the state, on the gradient's device.
Tensor state_like(const Dict& state, const Value& name, const Tensor& gradient) {
  const Tensor known =
      state.find(name) != nullptr ? state.at(name).tensor() : zeros(gradient.sizes(), gradient.dtype());
  state.set(name, to(known, device_of(gradient)));
  return state.at(name).tensor();
}

/// `a + factor * b`.
Tensor plus(const Tensor& a, double factor, const Tensor& b) { return ops::call("aten::add", a, b, factor); }

// A rule holds the settings of one group, and the keys of the state, which are costly to make for each parameter.

class SgdRule {
 public:
  template <typename T>
  using Step = kernels::SgdStep<T>;

  explicit SgdRule(const Dict& settings)
      : rate_(settings.at("lr").to_float()),
        weight_decay_(settings.at("weight_decay").to_float()),
        momentum_(settings.at("momentum").to_float()),
        dampening_(settings.at("dampening").to_float()),
        nesterov_(settings.at("nesterov").to_bool()) {}

  template <typename T>
  Step<T> prepare(const Tensor& parameter, const Tensor& gradient, const Dict& state) const {
    Step<T> step{parameter.mutable_data<T>(), gradient.data<T>()};
    step.rate = rate_;
    step.weight_decay = weight_decay_;
    step.momentum = momentum_;
    step.share = share(state);
    step.nesterov = nesterov_;
    if (momentum_ != 0) step.velocity = state_values<T>(state, velocity_, parameter.type());
    return step;
  }

  void apply_in_operators(const Tensor& parameter, const Tensor& gradient, const Dict& state) const {
    Tensor step = plus(gradient, weight_decay_, parameter);
    if (momentum_ != 0) {
      const double fresh = share(state);
      const Tensor velocity = state_like(state, velocity_, gradient);
      copy_(velocity, plus(velocity * momentum_, fresh, step));
      step = nesterov_ ? plus(step, momentum_, velocity) : velocity;
    }
    copy_(parameter, plus(parameter, -rate_, step));
  }

 private:
  double share(const Dict& state) const { return state.find(velocity_) == nullptr ? 1 : 1 - dampening_; }

  double rate_, weight_decay_, momentum_, dampening_;
  bool nesterov_;
  Value velocity_ = "momentum_buffer";
};

class AdamRule {
 public:
  template <typename T>
  using Step = kernels::AdamStep<T>;

  explicit AdamRule(const Dict& settings)
      : rate_(settings.at("lr").to_float()),
        weight_decay_(settings.at("weight_decay").to_float()),
        beta1_(settings.at("betas")[0].to_float()),
        beta2_(settings.at("betas")[1].to_float()),
        epsilon_(settings.at("eps").to_float()),
        decoupled_(settings.at("decoupled_weight_decay").to_bool()),
        amsgrad_(settings.at("amsgrad").to_bool()) {}

  template <typename T>
  Step<T> prepare(const Tensor& parameter, const Tensor& gradient, const Dict& state) const {
    T* const values = parameter.mutable_data<T>();
    Step<T> step = count_step<T>(state);
    step.parameter = values;
    step.gradient = gradient.data<T>();
    step.mean = state_values<T>(state, mean_, parameter.type());
    step.square = state_values<T>(state, square_, parameter.type());
    if (amsgrad_) step.largest_square = state_values<T>(state, largest_square_, parameter.type());
    return step;
  }

  void apply_in_operators(const Tensor& parameter, const Tensor& gradient, const Dict& state) const {
    const Step<double> s = count_step<double>(state);
    const Tensor slope = plus(gradient, s.weight_decay, parameter);
    const Tensor mean = state_like(state, mean_, gradient);
    const Tensor square = state_like(state, square_, gradient);
    copy_(mean, plus(mean, s.mean_share, slope - mean));
    copy_(square, plus(square, s.square_share, slope * slope - square));
    Tensor largest = square;
    if (amsgrad_) {
      largest = state_like(state, largest_square_, gradient);
      copy_(largest, maximum(square, largest));
    }
    copy_(parameter, plus(parameter * s.kept, -s.rate, mean / (sqrt(largest) * s.unbias + s.epsilon)));
  }

 private:
  /// The factors of the next step, with no operands yet.
  template <typename T>
  Step<T> count_step(const Dict& state) const {
    const double count = ++*state_values<float>(state, count_, TensorType());
    Step<T> step{};
    step.rate = rate_ / (1 - std::pow(beta1_, count));
    step.weight_decay = decoupled_ ? 0 : weight_decay_;
    step.kept = decoupled_ ? 1 - rate_ * weight_decay_ : 1;
    step.mean_share = 1 - beta1_;
    step.square_kept = beta2_;
    step.square_share = 1 - beta2_;
    step.unbias = 1 / std::sqrt(1 - std::pow(beta2_, count));
    step.epsilon = epsilon_;
    return step;
  }

  double rate_, weight_decay_, beta1_, beta2_, epsilon_;
  bool decoupled_, amsgrad_;
  Value count_ = "step", mean_ = "exp_avg", square_ = "exp_avg_sq", largest_square_ = "max_exp_avg_sq";
};

/// RMSprop, and Adagrad, which differs in that it forgets no square and lets its rate decay.
class RootMeanSquareRule {
 public:
  template <typename T>
  using Step = kernels::RmsStep<T>;

  explicit RootMeanSquareRule(const Dict& settings)
      : is_adagrad_(settings.find("lr_decay") != nullptr),
        rate_(settings.at("lr").to_float()),
        weight_decay_(settings.at("weight_decay").to_float()),
        epsilon_(settings.at("eps").to_float()),
        alpha_(is_adagrad_ ? 1 : settings.at("alpha").to_float()),
        momentum_(is_adagrad_ ? 0 : settings.at("momentum").to_float()),
        rate_decay_(is_adagrad_ ? settings.at("lr_decay").to_float() : 0),
        first_square_(is_adagrad_ ? settings.at("initial_accumulator_value").to_float() : 0),
        centered_(!is_adagrad_ && settings.at("centered").to_bool()),
        square_(is_adagrad_ ? "sum" : "square_avg") {}

  template <typename T>
  Step<T> prepare(const Tensor& parameter, const Tensor& gradient, const Dict& state) const {
    T* const values = parameter.mutable_data<T>();
    Step<T> step = count_step<T>(parameter, state);
    step.parameter = values;
    step.gradient = gradient.data<T>();
    step.square = state_values<T>(state, square_, parameter.type());
    if (momentum_ > 0) step.velocity = state_values<T>(state, velocity_, parameter.type());
    if (centered_) step.mean = state_values<T>(state, mean_, parameter.type());
    return step;
  }

  void apply_in_operators(const Tensor& parameter, const Tensor& gradient, const Dict& state) const {
    const Step<double> s = count_step<double>(parameter, state);
    const Tensor slope = plus(gradient, weight_decay_, parameter);
    Tensor variance = state_like(state, square_, gradient);
    copy_(variance, plus(variance * s.square_kept, s.share, slope * slope));
    if (centered_) {
      const Tensor mean = state_like(state, mean_, gradient);
      copy_(mean, plus(mean, s.share, slope - mean));
      variance = variance - mean * mean;
    }
    Tensor step = slope / (sqrt(variance) + epsilon_);
    if (momentum_ > 0) {
      const Tensor velocity = state_like(state, velocity_, gradient);
      copy_(velocity, plus(step, momentum_, velocity));
      step = velocity;
    }
    copy_(parameter, plus(parameter, -s.rate, step));
  }

 private:
  /// The factors of the next step, with no operands yet.
  template <typename T>
  Step<T> count_step(const Tensor& parameter, const Dict& state) const {
    const double earlier = (*state_values<float>(state, count_, TensorType()))++;
    if (state.find(square_) == nullptr) state.set(square_, full(parameter.sizes(), first_square_, parameter.dtype()));
    Step<T> step{};
    step.rate = rate_ / (1 + earlier * rate_decay_);
    step.weight_decay = weight_decay_;
    step.square_kept = alpha_;
    step.share = is_adagrad_ ? 1 : 1 - alpha_;
    step.momentum = momentum_;
    step.epsilon = epsilon_;
    return step;
  }

  bool is_adagrad_;
  double rate_, weight_decay_, epsilon_, alpha_, momentum_, rate_decay_, first_square_;
  bool centered_;
  Value square_, count_ = "step", velocity_ = "momentum_buffer", mean_ = "grad_avg";
};

/// Collects the steps of many parameters, and takes them in one sweep.
template <typename Rule>
class FusedStep {
 public:
  void add(const Tensor& parameter, const Tensor& gradient, const Dict& settings, const Dict& state) {
    if (settings.identity() != std::exchange(settings_, settings.identity())) rule_.emplace(settings);
    if (can_sweep(parameter) && gradient.dtype() == parameter.dtype() && can_sweep(gradient) &&
        lies_as(gradient.type(), parameter.strides())) {
      return enqueue(parameter, gradient, state);
    }
    // Copies are used at once, so that they take the memory of one parameter and not of all.
    const TensorType type = can_sweep(parameter)
                                ? parameter.type()
                                : TensorType::contiguous(ops::compute_dtype(parameter.dtype()), parameter.sizes());
    run();
    const Tensor working = laid_out_as(type, parameter), slope = laid_out_as(type, gradient);
    enqueue(working, slope, state);
    run();
    if (working.identity() != parameter.identity()) copy_(parameter, working);
  }

  void run() {
    Sweep(parameters_).run([&](const Sweep::Piece& piece) {
      std::visit([&](const auto& step) { kernels::take_step(step, piece.begin, piece.end); }, steps_[piece.tensor]);
    });
    parameters_.clear();
    steps_.clear();
  }

 private:
  void enqueue(const Tensor& parameter, const Tensor& gradient, const Dict& state) {
    if (parameter.dtype() == DType::Float32) {
      steps_.emplace_back(rule_->template prepare<float>(parameter, gradient, state));
    } else {
      steps_.emplace_back(rule_->template prepare<double>(parameter, gradient, state));
    }
    parameters_.push_back(parameter);
  }

  const void* settings_ = nullptr;
  std::optional<Rule> rule_;
  std::vector<Tensor> parameters_;
  std::vector<std::variant<typename Rule::template Step<float>, typename Rule::template Step<double>>> steps_;
};

/// Does the updates whose gradients are on the CPU, and returns the others.
template <typename Rule, typename Update>
std::vector<Update> update_on_cpu(const std::vector<Update>& updates) {
  FusedStep<Rule> step;
  std::vector<Update> others;
  for (const Update& update : updates) {
    if (is_on_cpu(update.gradient)) {
      step.add(update.parameter, update.gradient, update.settings, update.state);
    } else {
      others.push_back(update);
    }
  }
  step.run();
  return others;
}

}  // namespace

SGD::SGD(const std::vector<Group>& groups, const SgdOptions& options)
    : Optimizer(groups, {{"lr", options.lr},
                         {"momentum", options.momentum},
                         {"dampening", options.dampening},
                         {"weight_decay", options.weight_decay},
                         {"nesterov", options.nesterov}}) {
  check(!options.nesterov || (options.momentum > 0 && options.dampening == 0),
        "Nesterov's method needs momentum, and no dampening");
}

void SGD::update(const Tensor& parameter, const Tensor& gradient, const Dict& settings, const Dict& state) const {
  SgdRule(settings).apply_in_operators(parameter, gradient, state);
}

void SGD::update_all(const std::vector<Update>& updates) const {
  Optimizer::update_all(update_on_cpu<SgdRule>(updates));
}

Adam::Adam(const std::vector<Group>& groups, const AdamOptions& options, bool decoupled)
    : Optimizer(groups, {{"lr", options.lr},
                         {"betas", Tuple{options.betas.first, options.betas.second}},
                         {"eps", options.eps},
                         {"weight_decay", options.weight_decay.value_or(decoupled ? 0.01 : 0)},
                         {"amsgrad", options.amsgrad},
                         {"decoupled_weight_decay", decoupled}}) {
  for (const double beta : {options.betas.first, options.betas.second})
    check(beta >= 0 && beta < 1, "a beta must be from 0 up to 1, but one is {}", beta);
}

void Adam::update(const Tensor& parameter, const Tensor& gradient, const Dict& settings, const Dict& state) const {
  AdamRule(settings).apply_in_operators(parameter, gradient, state);
}

void Adam::update_all(const std::vector<Update>& updates) const {
  Optimizer::update_all(update_on_cpu<AdamRule>(updates));
}

RMSprop::RMSprop(const std::vector<Group>& groups, const RmspropOptions& options)
    : Optimizer(groups, {{"lr", options.lr},
                         {"alpha", options.alpha},
                         {"eps", options.eps},
                         {"weight_decay", options.weight_decay},
                         {"momentum", options.momentum},
                         {"centered", options.centered}}) {}

void RMSprop::update(const Tensor& parameter, const Tensor& gradient, const Dict& settings, const Dict& state) const {
  RootMeanSquareRule(settings).apply_in_operators(parameter, gradient, state);
}

void RMSprop::update_all(const std::vector<Update>& updates) const {
  Optimizer::update_all(update_on_cpu<RootMeanSquareRule>(updates));
}

Adagrad::Adagrad(const std::vector<Group>& groups, const AdagradOptions& options)
    : Optimizer(groups, {{"lr", options.lr},
                         {"lr_decay", options.lr_decay},
                         {"weight_decay", options.weight_decay},
                         {"initial_accumulator_value", options.initial_accumulator_value},
                         {"eps", options.eps}}) {}

void Adagrad::update(const Tensor& parameter, const Tensor& gradient, const Dict& settings, const Dict& state) const {
  RootMeanSquareRule(settings).apply_in_operators(parameter, gradient, state);
}

void Adagrad::update_all(const std::vector<Update>& updates) const {
  Optimizer::update_all(update_on_cpu<RootMeanSquareRule>(updates));
}

}  // namespace rush::optim
