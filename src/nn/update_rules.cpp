// On the CPU, each rule is one pass over a parameter, its gradient and its state. On a GPU it is a few operators.

#include <algorithm>
#include <cmath>

#include "base/check.h"
#include "base/parallel.h"
#include "ops/dispatch/dispatch.h"
#include "rushlight/jit/devices.h"
#include "rushlight/nn/optim.h"
#include "rushlight/ops/functions.h"

namespace rush::optim {
namespace {

/// The elements of a tensor of the state, which starts as zeros.
template <typename T>
T* state_values(const Dict& state, const char* name, const Dims& sizes) {
  if (state.find(name) == nullptr) state.set(name, zeros(sizes, dtype_of<T>()));
  return state.at(name).tensor().mutable_data<T>();
}

/// The same tensor, on the gradient's device.
Tensor state_like(const Dict& state, const char* name, const Tensor& gradient) {
  const Tensor known =
      state.find(name) != nullptr ? state.at(name).tensor() : zeros(gradient.sizes(), gradient.dtype());
  state.set(name, to(known, device_of(gradient)));
  return state.at(name).tensor();
}

/// `a + factor * b`.
Tensor plus(const Tensor& a, double factor, const Tensor& b) { return ops::call("aten::add", a, b, factor); }

template <typename T>
void sgd_step(const Tensor& parameter, const Tensor& gradient, const Dict& settings, const Dict& state) {
  const auto setting = [&](const char* name) { return static_cast<T>(settings.at(name).to_float()); };
  const T rate = setting("lr"), momentum = setting("momentum"), decay = setting("weight_decay");
  const T share = state.find("momentum_buffer") == nullptr ? 1 : 1 - setting("dampening");
  const bool nesterov = settings.at("nesterov").to_bool();
  T* velocity = momentum != 0 ? state_values<T>(state, "momentum_buffer", parameter.sizes()) : nullptr;
  parallel_for(parameter.numel(), 4,
               [=, x = parameter.mutable_data<T>(), g = gradient.data<T>()](int64_t begin, int64_t end) {
                 for (int64_t i = begin; i < end; ++i) {
                   T step = g[i] + decay * x[i];
                   if (velocity != nullptr) {
                     const T v = velocity[i] = momentum * velocity[i] + share * step;
                     step = nesterov ? step + momentum * v : v;
                   }
                   x[i] -= rate * step;
                 }
               });
}

void sgd_step_in_operators(const Tensor& parameter, const Tensor& gradient, const Dict& settings, const Dict& state) {
  const auto setting = [&](const char* name) { return settings.at(name).to_float(); };
  const double momentum = setting("momentum");
  Tensor step = plus(gradient, setting("weight_decay"), parameter);
  if (momentum != 0) {
    const double share = state.find("momentum_buffer") == nullptr ? 1 : 1 - setting("dampening");
    const Tensor velocity = state_like(state, "momentum_buffer", gradient);
    copy_(velocity, plus(velocity * momentum, share, step));
    step = settings.at("nesterov").to_bool() ? plus(step, momentum, velocity) : velocity;
  }
  copy_(parameter, plus(parameter, -setting("lr"), step));
}

/// The numbers of one step of Adam. Making them counts the step.
template <typename T>
struct AdamFactors {
  AdamFactors(const Dict& settings, const Dict& state) : epsilon(settings.at("eps").to_float()) {
    const double count = ++*state_values<float>(state, "step", {});
    const double lr = settings.at("lr").to_float(), decay = settings.at("weight_decay").to_float();
    const double beta1 = settings.at("betas")[0].to_float(), beta2 = settings.at("betas")[1].to_float();
    const bool decoupled = settings.at("decoupled_weight_decay").to_bool();
    kept = decoupled ? 1 - lr * decay : 1;
    pull = decoupled ? 0 : decay;
    rate = lr / (1 - std::pow(beta1, count));
    unbias = 1 / std::sqrt(1 - std::pow(beta2, count));
    fresh1 = 1 - beta1;
    fresh2 = 1 - beta2;
  }

  T epsilon, kept, pull, rate, unbias, fresh1, fresh2;
};

void adam_step_in_operators(const Tensor& parameter, const Tensor& gradient, const Dict& settings, const Dict& state) {
  const AdamFactors<double> f(settings, state);
  const Tensor slope = plus(gradient, f.pull, parameter);
  const Tensor mean = state_like(state, "exp_avg", gradient);
  const Tensor square = state_like(state, "exp_avg_sq", gradient);
  copy_(mean, plus(mean, f.fresh1, slope - mean));
  copy_(square, plus(square, f.fresh2, slope * slope - square));
  Tensor largest = square;
  if (settings.at("amsgrad").to_bool()) {
    largest = state_like(state, "max_exp_avg_sq", gradient);
    copy_(largest, maximum(square, largest));
  }
  copy_(parameter, plus(parameter * f.kept, -f.rate, mean / (sqrt(largest) * f.unbias + f.epsilon)));
}

template <typename T>
void adam_step(const Tensor& parameter, const Tensor& gradient, const Dict& settings, const Dict& state) {
  const AdamFactors<T> f(settings, state);
  T* mean = state_values<T>(state, "exp_avg", parameter.sizes());
  T* square = state_values<T>(state, "exp_avg_sq", parameter.sizes());
  T* largest = settings.at("amsgrad").to_bool() ? state_values<T>(state, "max_exp_avg_sq", parameter.sizes()) : square;
  parallel_for(parameter.numel(), 16,
               [=, x = parameter.mutable_data<T>(), g = gradient.data<T>()](int64_t begin, int64_t end) {
                 for (int64_t i = begin; i < end; ++i) {
                   const T slope = g[i] + f.pull * x[i];
                   mean[i] += f.fresh1 * (slope - mean[i]);
                   square[i] += f.fresh2 * (slope * slope - square[i]);
                   largest[i] = std::max(square[i], largest[i]);
                   x[i] = x[i] * f.kept - f.rate * mean[i] / (std::sqrt(largest[i]) * f.unbias + f.epsilon);
                 }
               });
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
  if (!is_on_cpu(gradient)) return sgd_step_in_operators(parameter, gradient, settings, state);
  (parameter.dtype() == DType::Float32 ? sgd_step<float> : sgd_step<double>)(parameter, gradient, settings, state);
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
  if (!is_on_cpu(gradient)) return adam_step_in_operators(parameter, gradient, settings, state);
  (parameter.dtype() == DType::Float32 ? adam_step<float> : adam_step<double>)(parameter, gradient, settings, state);
}

}  // namespace rush::optim
