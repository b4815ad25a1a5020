#pragma once

#include <functional>
#include <memory>

#include "rushlight/libtorch/containers.h"
#include "rushlight/libtorch/nn/options.h"

// Optimizers and schedules. The built-in optimizers are Rushlight's own, behind libtorch's options.

namespace rush::optim {
class Optimizer;
}

namespace rush::libtorch::optim {

class OptimizerOptions {
 public:
  virtual ~OptimizerOptions() = default;
  virtual std::unique_ptr<OptimizerOptions> clone() const = 0;
  virtual double get_lr() const = 0;
  virtual void set_lr(double rate) = 0;
};

/// The base of options that have an `lr`.
template <typename Derived>
class OptimizerCloneableOptions : public OptimizerOptions {
 public:
  std::unique_ptr<OptimizerOptions> clone() const override {
    return std::make_unique<Derived>(static_cast<const Derived&>(*this));
  }
  double get_lr() const override { return static_cast<const Derived&>(*this).lr(); }
  void set_lr(double rate) override { static_cast<Derived&>(*this).lr(rate); }
};

/// Parameters that share their options. A group with none takes the optimizer's.
class OptimizerParamGroup {
 public:
  OptimizerParamGroup(std::vector<Tensor> params, std::unique_ptr<OptimizerOptions> options = nullptr)
      : params_(std::move(params)), options_(std::move(options)) {}
  OptimizerParamGroup(const OptimizerParamGroup& other)
      : params_(other.params_), options_(other.has_options() ? other.options().clone() : nullptr) {}

  std::vector<Tensor>& params() { return params_; }
  const std::vector<Tensor>& params() const { return params_; }
  bool has_options() const { return options_ != nullptr; }
  OptimizerOptions& options() const {
    TORCH_CHECK(has_options(), "the group of parameters has no options");
    return *options_;
  }
  void set_options(std::unique_ptr<OptimizerOptions> options) { options_ = std::move(options); }

 private:
  std::vector<Tensor> params_;
  std::unique_ptr<OptimizerOptions> options_;
};

class Optimizer {
 public:
  using LossClosure = std::function<Tensor()>;

  Optimizer(const std::vector<OptimizerParamGroup>& groups, std::unique_ptr<OptimizerOptions> defaults);
  Optimizer(Optimizer&&) = default;
  virtual ~Optimizer() = default;

  /// Returns what the closure does, which it calls first, with gradients enabled.
  virtual Tensor step(LossClosure closure = nullptr) = 0;
  void zero_grad(bool set_to_none = true);

  void add_param_group(const OptimizerParamGroup& group);
  std::vector<OptimizerParamGroup>& param_groups() noexcept { return param_groups_; }
  const std::vector<OptimizerParamGroup>& param_groups() const noexcept { return param_groups_; }
  OptimizerOptions& defaults() const noexcept { return *defaults_; }
  /// Those of the first group.
  std::vector<Tensor>& parameters() { return param_groups_.at(0).params(); }
  size_t size() const noexcept;

 protected:
  std::vector<OptimizerParamGroup> param_groups_;
  std::unique_ptr<OptimizerOptions> defaults_;
};

struct SGDOptions : OptimizerCloneableOptions<SGDOptions> {
  SGDOptions(double lr) : lr_(lr) {}
  TORCH_ARG(double, lr);
  TORCH_ARG(double, momentum) = 0;
  TORCH_ARG(double, dampening) = 0;
  TORCH_ARG(double, weight_decay) = 0;
  TORCH_ARG(bool, nesterov) = false;
};

/// Those of Adam, or of AdamW.
template <bool kDecoupled>
struct AdamKindOptions : OptimizerCloneableOptions<AdamKindOptions<kDecoupled>> {
  using betas_t = std::tuple<double, double>;

  AdamKindOptions(double lr = 1e-3) : lr_(lr) {}
  TORCH_ARG(double, lr);
  TORCH_ARG(betas_t, betas) = { 0.9, 0.999 };
  TORCH_ARG(double, eps) = 1e-8;
  TORCH_ARG(double, weight_decay) = kDecoupled ? 1e-2 : 0;
  TORCH_ARG(bool, amsgrad) = false;
};
using AdamOptions = AdamKindOptions<false>;
using AdamWOptions = AdamKindOptions<true>;

struct RMSpropOptions : OptimizerCloneableOptions<RMSpropOptions> {
  RMSpropOptions(double lr = 1e-2) : lr_(lr) {}
  TORCH_ARG(double, lr);
  TORCH_ARG(double, alpha) = 0.99;
  TORCH_ARG(double, eps) = 1e-8;
  TORCH_ARG(double, weight_decay) = 0;
  TORCH_ARG(double, momentum) = 0;
  TORCH_ARG(bool, centered) = false;
};

struct AdagradOptions : OptimizerCloneableOptions<AdagradOptions> {
  AdagradOptions(double lr = 1e-2) : lr_(lr) {}
  TORCH_ARG(double, lr);
  TORCH_ARG(double, lr_decay) = 0;
  TORCH_ARG(double, weight_decay) = 0;
  TORCH_ARG(double, initial_accumulator_value) = 0;
  TORCH_ARG(double, eps) = 1e-10;
};

/// The library defines it for each of the options above.
template <typename Options>
class BuiltInOptimizer : public Optimizer {
 public:
  explicit BuiltInOptimizer(const std::vector<OptimizerParamGroup>& groups, const Options& defaults = {});
  explicit BuiltInOptimizer(std::vector<Tensor> params, const Options& defaults = {})
      : BuiltInOptimizer({OptimizerParamGroup(std::move(params))}, defaults) {}

  Tensor step(LossClosure closure = nullptr) override;

 private:
  /// Tells the engine of the groups as they are now, since a program may change them at any time.
  void pass_groups_on();

  std::shared_ptr<rush::optim::Optimizer> engine_;
};

struct SGD : BuiltInOptimizer<SGDOptions> {
  using BuiltInOptimizer::BuiltInOptimizer;
};
struct Adam : BuiltInOptimizer<AdamOptions> {
  using BuiltInOptimizer::BuiltInOptimizer;
};
struct AdamW : BuiltInOptimizer<AdamWOptions> {
  using BuiltInOptimizer::BuiltInOptimizer;
};
struct RMSprop : BuiltInOptimizer<RMSpropOptions> {
  using BuiltInOptimizer::BuiltInOptimizer;
};
struct Adagrad : BuiltInOptimizer<AdagradOptions> {
  using BuiltInOptimizer::BuiltInOptimizer;
};

class LRScheduler {
 public:
  explicit LRScheduler(Optimizer& optimizer) : optimizer_(optimizer) {}
  virtual ~LRScheduler() = default;

  void step();

 protected:
  /// The next rate of each group.
  virtual std::vector<double> get_lrs() = 0;
  std::vector<double> get_current_lrs() const;

  unsigned step_count_ = 0;

 private:
  Optimizer& optimizer_;
};

class StepLR : public LRScheduler {
 public:
  StepLR(Optimizer& optimizer, unsigned step_size, double gamma = 0.1);

 private:
  std::vector<double> get_lrs() override;

  unsigned step_size_;
  double gamma_;
};

}  // namespace rush::libtorch::optim
