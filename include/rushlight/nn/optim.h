#pragma once

#include <functional>
#include <map>
#include <vector>

#include "rushlight/module/module.h"

namespace rush::optim {

/// Parameters that share their settings. A parameter that several groups hold belongs to the first.
struct Group {
  /// Those of a module, whatever it holds at each step. `settings` go over the optimizer's, as in `{{"lr", 0.1}}`.
  Group(const nn::Ref<>& module, Dict settings = {});
  /// Those of whatever is at that place at each step, as in `model["fc"]`.
  Group(const nn::Slot& slot, Dict settings = {});
  /// Those of the module that they came from, unless the list has been changed since.
  Group(const nn::Parameters& parameters, Dict settings = {});
  Group(const std::vector<Tensor>& tensors, Dict settings = {});

  std::function<std::vector<Tensor>()> parameters;
  Dict settings;
};

/// Updates parameters from their gradients, as PyTorch's optimizers do. Those with no gradient are left alone.
class Optimizer {
 public:
  virtual ~Optimizer() = default;

  void step();
  void zero_grad();

  /// Fills in the settings that the group leaves out. An unknown one is an error. With "maximize", a step
  /// goes up the gradient.
  void add_param_group(Group group);
  /// Their settings may be changed at any time.
  std::vector<Group>& param_groups() { return groups_; }

  /// What it keeps for a parameter between steps, such as "exp_avg". It is empty before the first.
  Dict state(const Tensor& parameter) const;
  void set_state(const Tensor& parameter, Dict state);

  /// In PyTorch's layout, for `save_weights`. The tensors aren't copied.
  Dict state_dict();
  /// Throws, and changes nothing, unless the groups hold as many parameters of the same shapes.
  void load_state_dict(const Value& saved);

 protected:
  Optimizer(const std::vector<Group>& groups, Dict defaults);

  /// All tensors are contiguous, and float32 or float64. `state` starts empty.
  virtual void update(const Tensor& parameter, const Tensor& gradient, const Dict& settings,
                      const Dict& state) const = 0;

  /// What a step does to one parameter. The tensors have any layout and any floating-point dtype.
  struct Update {
    Tensor parameter;
    Tensor gradient;
    Dict settings;
    Dict state;
  };
  /// Does a whole step. By default it calls `update` for each parameter, on a copy where that needs one.
  virtual void update_all(const std::vector<Update>& updates) const;

 private:
  std::vector<std::vector<Tensor>> current_parameters();

  Dict defaults_;
  std::vector<Group> groups_;
  std::map<const void*, std::pair<Tensor, Dict>> states_;
};

struct SgdOptions {
  double lr = 1e-3;
  double momentum = 0;
  double dampening = 0;
  double weight_decay = 0;
  bool nesterov = false;
};

class SGD : public Optimizer {
 public:
  explicit SGD(const Group& parameters, const SgdOptions& options = {}) : SGD(std::vector{parameters}, options) {}
  explicit SGD(const std::vector<Group>& groups, const SgdOptions& options = {});

 private:
  void update(const Tensor& parameter, const Tensor& gradient, const Dict& settings, const Dict& state) const override;
  void update_all(const std::vector<Update>& updates) const override;
};

struct AdamOptions {
  double lr = 1e-3;
  std::pair<double, double> betas = {0.9, 0.999};
  double eps = 1e-8;
  std::optional<double> weight_decay;  ///< By default 0 for Adam, and 0.01 for AdamW.
  bool amsgrad = false;
};

class Adam : public Optimizer {
 public:
  explicit Adam(const Group& parameters, const AdamOptions& options = {}) : Adam(std::vector{parameters}, options) {}
  explicit Adam(const std::vector<Group>& groups, const AdamOptions& options = {}) : Adam(groups, options, false) {}

 protected:
  Adam(const std::vector<Group>& groups, const AdamOptions& options, bool decoupled);

 private:
  void update(const Tensor& parameter, const Tensor& gradient, const Dict& settings, const Dict& state) const override;
  void update_all(const std::vector<Update>& updates) const override;
};

class AdamW : public Adam {
 public:
  explicit AdamW(const Group& parameters, const AdamOptions& options = {}) : AdamW(std::vector{parameters}, options) {}
  explicit AdamW(const std::vector<Group>& groups, const AdamOptions& options = {}) : Adam(groups, options, true) {}
};

struct RmspropOptions {
  double lr = 1e-2;
  double alpha = 0.99;
  double eps = 1e-8;
  double weight_decay = 0;
  double momentum = 0;
  bool centered = false;
};

class RMSprop : public Optimizer {
 public:
  explicit RMSprop(const Group& parameters, const RmspropOptions& options = {})
      : RMSprop(std::vector{parameters}, options) {}
  explicit RMSprop(const std::vector<Group>& groups, const RmspropOptions& options = {});

 private:
  void update(const Tensor& parameter, const Tensor& gradient, const Dict& settings, const Dict& state) const override;
  void update_all(const std::vector<Update>& updates) const override;
};

struct AdagradOptions {
  double lr = 1e-2;
  double lr_decay = 0;
  double weight_decay = 0;
  double initial_accumulator_value = 0;
  double eps = 1e-10;
};

class Adagrad : public Optimizer {
 public:
  explicit Adagrad(const Group& parameters, const AdagradOptions& options = {})
      : Adagrad(std::vector{parameters}, options) {}
  explicit Adagrad(const std::vector<Group>& groups, const AdagradOptions& options = {});

 private:
  void update(const Tensor& parameter, const Tensor& gradient, const Dict& settings, const Dict& state) const override;
  void update_all(const std::vector<Update>& updates) const override;
};

/// Sets each group's rate to its first one times a factor, which depends on how often `step` has been called.
class Schedule {
 public:
  using Factor = std::function<double(int64_t steps)>;

  /// To resume, load the optimizer's state and pass the count of steps so far.
  Schedule(Optimizer& optimizer, Factor factor, int64_t steps = 0);
  void step();
  int64_t steps() const { return steps_; }

 private:
  void apply() const;

  Optimizer& optimizer_;
  Factor factor_;
  int64_t steps_;
};

/// Falls by `gamma` every `step_size` steps.
Schedule::Factor step_decay(int64_t step_size, double gamma = 0.1);
/// Falls from 1 to 0 along half a cosine.
Schedule::Factor cosine_decay(int64_t total_steps);
/// Goes from `start` to `end` in a straight line, and stays there.
Schedule::Factor linear_ramp(int64_t total_steps, double start, double end = 1);

/// The factors of those three after `steps` steps. Python's schedulers follow the same curves.
double step_factor(double steps, double step_size, double gamma);
double cosine_factor(double steps, double total_steps);
double linear_factor(double steps, double total_steps, double start, double end);

/// Scales the gradients down so that their joint norm is at most `max_norm`, and returns the norm that they had.
double clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm, double norm_type = 2);
void clip_grad_value_(const std::vector<Tensor>& parameters, double bound);

}  // namespace rush::optim
