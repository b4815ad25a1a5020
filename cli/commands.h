#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/inputs.h"
#include "rushlight/jit/script.h"

namespace rush::cli {

/// The flags of `finetune`.
struct Training {
  std::string data;
  std::string head;
  int64_t epochs = 5;
  double lr = 1e-3;
  int64_t batch_size = 32;
  std::optional<double> val;
  int64_t size = 0;  ///< 0, like an empty `mean` or `std`, keeps the model's own.
  std::vector<double> mean;
  std::vector<double> std;
  std::vector<std::string> unfreeze;
  int64_t lora = 0;
  bool merge = false;
  std::string weights;  ///< Where to save the state dict too, if anywhere.
};

/// The flags of `quantize`.
struct Quantizing {
  std::string scheme = "int8";
  std::vector<std::string> calibration;
  int64_t count = 100;  ///< The most files to take from a folder.
  std::vector<std::string> skip;
  std::optional<double> max_error;
};

/// What the command line asks for. Each command reads the fields that it has flags for.
struct Request {
  std::string model;
  LoadOptions options;
  std::string method = "forward";
  std::vector<Input> inputs;
  uint64_t seed = 0;
  std::string output;
  double seconds = 1;
  bool profile = false;
  std::string grouping;  ///< Of the profile: "step", "operator" or "module". Empty keeps the steps in their order.
  std::string filter;
  std::string stage = "source";
  int depth = 0;
  std::string tensorboard;
  Training training;
  Quantizing quantizing;
  bool json = false;
};

/// The commands. Each prints its result on stdout, or throws.
void run(const Request& request);
void inspect(const Request& request);
void bench(const Request& request);
void graph(const Request& request);
void finetune(const Request& request);
void quantize(const Request& request);
void list_operators(const Request& request);

/// A `.py` file is scripted, and any other loaded.
inline ScriptModule open_model(const std::string& path, const LoadOptions& options) {
  return path.ends_with(".py") || path.ends_with(".PY") ? script_file(path, {}, options) : load(path, options);
}

/// The call that a request describes, ready to be made.
class Call {
 public:
  Call(ScriptModule model, const Request& request)
      : model_(std::move(model)),
        method_(model_.method(request.method)),
        is_forward_(request.method == "forward"),
        arguments_(bind_inputs(model_, request.method, request.inputs, request.seed, request.options.limits)) {}

  /// `forward` goes through the module, which runs its hooks.
  Value operator()() const { return is_forward_ ? model_.call(arguments_) : method_.call(arguments_); }
  Profile profile() const { return method_.profile(arguments_); }

 private:
  ScriptModule model_;
  Method method_;
  bool is_forward_;
  Arguments arguments_;
};

}  // namespace rush::cli
