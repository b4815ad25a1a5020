#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "cli/commands.h"
#include "cli/failure.h"
#include "cli/json.h"
#include "cli/literal.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "rushlight/io/tensor_files.h"
#include "rushlight/ops/functions.h"
#include "rushlight/vision/images.h"

namespace rush::cli {
namespace {

/// What a result holds, by dotted path.
using Leaves = std::vector<std::pair<std::string, Value>>;

bool is_list_of_numbers(const Value& value) {
  return value.is_list() && !value.items().empty() && std::ranges::all_of(value.items(), &Value::is_number);
}

/// Printing unfolds the containers that a result shares, or that hold themselves.
void check_size(const Value& value, int depth, int64_t& values, const Limits& limits) {
  constexpr int kDeepest = 200;
  if (depth > kDeepest) fail("the result is nested more than {} levels deep", kDeepest);
  if (++values > limits.values) fail("the result has too many values, past the limit values={}", limits.values);
  if (value.is_dict()) {
    for (const auto& [key, item] : value.dict().entries()) check_size(Tuple{key, item}, depth, values, limits);
  } else if (value.is_sequence()) {
    for (const Value& item : value.items()) check_size(item, depth + 1, values, limits);
  }
}

/// A dict or a named tuple at the top lends its keys as they are. Anything else there is named "output".
void flatten(const Value& value, const std::string& path, int depth, Leaves& leaves) {
  const auto check_stack = [&](const std::string& key, const Value& item) {
    flatten(item, depth == 0 ? key : path + "." + key, depth + 1, leaves);
  };
  if (value.is_dict()) {
    for (const auto& [key, item] : value.dict().entries()) check_stack(to_string(key), item);
  } else if (value.is_tuple() && value.tuple().names()) {
    for (const std::string& field : value.tuple().names()->fields) check_stack(field, value[field]);
  } else if (depth == 0) {
    check_stack("output", value);
  } else if (value.is_sequence() && !is_list_of_numbers(value)) {
    for (size_t i = 0; i < value.items().size(); ++i) check_stack(std::to_string(i), value.items()[i]);
  } else {
    leaves.emplace_back(path, value);
  }
}

/// Undefined for what a tensor file can't hold.
Tensor as_tensor(const Value& leaf) {
  if (leaf.is_number()) return tensor_of({&leaf, 1}, {});
  if (leaf.is_list()) return tensor_of(leaf.items(), Dims::filled(1, leaf.items().size()));
  return leaf.is_tensor() ? leaf.tensor() : Tensor();
}

void save(const Leaves& leaves, const std::string& path) {
  NamedTensors tensors;
  std::set<std::string> names;
  for (const auto& [name, leaf] : leaves) {
    if (!names.insert(name).second) fail("two parts of the result would both be saved as '{}'", name);
    if (Tensor tensor = as_tensor(leaf); tensor.defined()) {
      tensors.emplace_back(name, std::move(tensor));
    } else {
      say(stderr, "rushlight: '{}' is {}, which {} can't hold\n", name, describe(leaf), path);
    }
  }
  save_tensors(path, tensors);
  say(stderr, "Saved {} tensor{} to {}\n", tensors.size(), tensors.size() == 1 ? "" : "s", path);
}

std::string show_element(std::complex<double> element, DType dtype) {
  if (dtype == DType::Bool) return element == 0.0 ? "False" : "True";
  if (is_complex(dtype)) return fmt::format("{:.5g}{:+.5g}j", element.real(), element.imag());
  return is_integer(dtype) ? fmt::format("{:.0f}", element.real()) : fmt::format("{:.5g}", element.real());
}

/// The range and the mean of the finite elements, and how many others there are.
std::string statistics(const Tensor& tensor) {
  std::vector<double> values = tensor.to_vector<double>();
  const size_t others = std::erase_if(values, [](double value) { return !std::isfinite(value); });
  if (values.empty()) return "none is finite";
  const auto [least, most] = std::ranges::minmax(values);
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / values.size();
  return fmt::format("min {:.5g}, mean {:.5g}, max {:.5g}{}", least, mean, most,
                     others == 0 ? "" : fmt::format(", {} not finite", others));
}

/// The first elements in row-major order, and statistics if those aren't all.
std::string summarise(const Tensor& tensor) {
  const int64_t shown = tensor.numel() <= 8 ? tensor.numel() : 4;
  const Tensor first = tensor.dense_copy(tensor.dtype()).view_at({shown}, {1}, 0);
  std::string text;
  for (const std::complex<double> element : first.to_vector<std::complex<double>>()) {
    text += show_element(element, tensor.dtype()) + " ";
  }
  if (shown == tensor.numel()) return text;
  return is_complex(tensor.dtype()) ? text + "..." : fmt::format("{}... ({})", text, statistics(tensor));
}

void print_summary(const Leaves& leaves) {
  Table rows;
  for (const auto& [name, leaf] : leaves) {
    if (leaf.is_tensor()) {
      rows.push_back({name, describe(leaf.tensor().type()), summarise(leaf.tensor())});
    } else {
      rows.push_back({name, "", repr(leaf)});
    }
  }
  print_table(rows, "<<<");
}

/// Prints the likeliest classes, if the result is one row of scores for them.
void print_classes(const Leaves& leaves, const std::vector<std::string>& classes) {
  constexpr size_t kShown = 5;
  const Value& scores = leaves[0].second;
  if (leaves.size() != 1 || !scores.is_tensor() || classes.empty() || scores.tensor().numel() != classes.size()) return;
  const auto chances = softmax(scores.tensor(), -1).to_vector<double>();
  std::vector<size_t> order(classes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return chances[i]; });
  order.resize(std::min(order.size(), kShown));
  Table rows;
  for (const size_t i : order) rows.push_back({fmt::format("{:.1f}%", 100 * chances[i]), classes[i]});
  print_table(rows, "><");
}

}  // namespace

void run(const Request& request) {
  const std::string& output = request.output;
  if (!output.empty() && !output.ends_with(".npz") && !output.ends_with(".safetensors") && !output.ends_with(".npy")) {
    fail<UsageError>("--output must end in .npz or .safetensors, or .npy for one tensor, but is '{}'", output);
  }
  const ScriptModule model = open_model(request.model, request.options);
  const Value result = Call(model, request)();
  int64_t values = 0;
  check_size(result, 0, values, request.options.limits);
  Leaves leaves;
  flatten(result, "", 0, leaves);
  if (!output.empty()) save(leaves, output);
  if (request.json) {
    print_json(result);
  } else if (leaves.empty()) {
    say(stdout, "{}\n", repr(result));
  } else if (output.empty()) {
    print_summary(leaves);
    if (const auto recipe = vision::Recipe::of(model)) print_classes(leaves, recipe->classes);
  }
}

}  // namespace rush::cli
