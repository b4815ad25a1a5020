// Each rule is one pass over a parameter, its gradient and its state.

#include <algorithm>
#include <cmath>

#include "base/check.h"
#include "base/parallel.h"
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

template <typename T>
void check_stack(const Tensor& parameter, const Tensor& gradient, const Dict& settings, const Dict& state) {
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

template <typename T>
void adapt(const Tensor& parameter, const Tensor& gradient, const Dict& settings, const Dict& state) {
  const double count = ++*state_values<float>(state, "step", {});
  const double lr = settings.at("lr").to_float(), decay = settings.at("weight_decay").to_float();
  const double beta1 = settings.at("betas")[0].to_float(), beta2 = settings.at("betas")[1].to_float();
  const bool decoupled = settings.at("decoupled_weight_decay").to_bool();
  const T kept = decoupled ? 1 - lr * decay : 1, pull = decoupled ? 0 : decay, epsilon = settings.at("eps").to_float();
  const T rate = lr / (1 - std::pow(beta1, count)), unbias = 1 / std::sqrt(1 - std::pow(beta2, count));
  const T fresh1 = 1 - beta1, fresh2 = 1 - beta2;
  T* mean = state_values<T>(state, "exp_avg", parameter.sizes());
  T* square = state_values<T>(state, "exp_avg_sq", parameter.sizes());
  T* largest = settings.at("amsgrad").to_bool() ? state_values<T>(state, "max_exp_avg_sq", parameter.sizes()) : square;
  parallel_for(parameter.numel(), 16,
               [=, x = parameter.mutable_data<T>(), g = gradient.data<T>()](int64_t begin, int64_t end) {
                 for (int64_t i = begin; i < end; ++i) {
                   const T slope = g[i] + pull * x[i];
                   mean[i] += fresh1 * (slope - mean[i]);
                   square[i] += fresh2 * (slope * slope - square[i]);
                   largest[i] = std::max(square[i], largest[i]);
                   x[i] = x[i] * kept - rate * mean[i] / (std::sqrt(largest[i]) * unbias + epsilon);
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
  (parameter.dtype() == DType::Float32 ? check_stack<float> : check_stack<double>)(parameter, gradient, settings,
                                                                                   state);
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
  (parameter.dtype() == DType::Float32 ? adapt<float> : adapt<double>)(parameter, gradient, settings, state);
}

}  // namespace rush::optim
