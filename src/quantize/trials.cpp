#include "quantize/trials.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "base/check.h"
#include "engine/dry_run.h"
#include "ops/dispatch/dispatch.h"
#include "program/module/tree.h"
#include "rushlight/ops/functions.h"

namespace rush::quantization {
namespace {

void name_tensors(const Value& value, const std::string& name, nn::Named<Tensor>& found) {
  if (value.is_tensor()) found.emplace_back(name, value.tensor().dense_copy(value.tensor().dtype()));
  if (value.is_dict()) {
    for (const auto& [key, item] : value.dict().entries())
      name_tensors(item, nn::join_path(name, key.is_string() ? key.string() : repr(key)), found);
  } else if (value.is_sequence()) {
    const TupleNames* names = value.is_tuple() ? value.tuple().names().get() : nullptr;
    for (size_t i = 0; i < value.items().size(); ++i)
      name_tensors(value.items()[i], nn::join_path(name, names != nullptr ? names->fields[i] : std::to_string(i)),
                   found);
  }
}

double scalar_of(std::string_view reduction, const Tensor& x) { return ops::call(reduction, x).item<double>(); }

Value call_once(const Calls& calls, const Arguments& arguments) {
  return calls.model.call(arguments, calls.method == "forward" ? "__call__" : calls.method);
}

}  // namespace

void Calls::make(FunctionRef<void(const Arguments&)> call) const {
  std::vector<Value> roots = {nn::as_value(model.self())};
  for (const Arguments& each : arguments) roots.emplace_back(List(each.to_vector()));
  const DryRun dry_run(roots);
  context().grad_enabled = true;  // A model may take gradients itself.
  if (model.is_training()) model.eval();
  for (size_t i = 0; i < arguments.size(); ++i) try {
      call(arguments[i]);
    } catch (Error& error) {
      if (arguments.size() > 1) error.add_note(fmt::format("for input {} of {}", i + 1, arguments.size()));
      throw;
    }
}

Results results_of(const Calls& calls) {
  Results results;
  calls.make(
      [&](const Arguments& arguments) { name_tensors(call_once(calls, arguments), "", results.emplace_back()); });
  return results;
}

std::vector<QuantizationReport::Output> compare(const Results& given, const Results& wanted) {
  nn::Named<Deviation> deviations;
  for (size_t i = 0; i < wanted.size(); ++i) {
    for (const auto& [name, tensor] : wanted[i]) {
      auto deviation = std::ranges::find(deviations, name, &nn::Named<Deviation>::value_type::first);
      if (deviation == deviations.end()) deviation = deviations.insert(deviation, {name, {}});
      const auto other = std::ranges::find(given[i], name, &nn::Named<Tensor>::value_type::first);
      // One that is missing counts as one of another shape.
      deviation->second.add(other != given[i].end() ? other->second : unsqueeze(tensor, 0), tensor);
    }
  }
  std::vector<QuantizationReport::Output> outputs;
  outputs.reserve(deviations.size());
  for (const auto& [name, deviation] : deviations) outputs.push_back({name, deviation.error(), deviation.largest()});
  return outputs;
}

double seconds_for(const Calls& calls) {
  constexpr int kTries = 5;
  std::chrono::duration<double> best(INFINITY);
  for (int i = 0; i < kTries; ++i) {
    Calls{calls.model, calls.method, calls.arguments.first(1)}.make([&](const Arguments& arguments) {
      const auto start = std::chrono::steady_clock::now();
      call_once(calls, arguments);
      best = std::min<std::chrono::duration<double>>(best, std::chrono::steady_clock::now() - start);
    });
  }
  return best.count();
}

void Deviation::add(const Tensor& given, const Tensor& wanted) {
  are_counts_ = !is_floating(wanted.dtype()) && !is_complex(wanted.dtype());
  if (given.sizes() != wanted.sizes()) {
    squared_difference_ = largest_ = INFINITY;
    return;
  }
  if (wanted.numel() == 0) return;
  const auto real = [](const Tensor& x) {
    return is_complex(x.dtype()) ? ops::call("aten::view_as_real", x) : to(x, DType::Float32);
  };
  const Tensor a = real(given);
  const Tensor b = real(wanted);
  // An infinity or a NaN that both have, as under a mask, is no difference.
  const Tensor agree = ops::call("aten::isclose", a, b, 0.0, 0.0, true);
  const Tensor difference =
      ops::call("aten::nan_to_num", ops::call("aten::masked_fill", a - b, agree, 0), INFINITY, INFINITY, INFINITY);
  largest_ = std::max(largest_, scalar_of("aten::max", abs(difference)));
  if (are_counts_) {
    squared_difference_ += scalar_of("aten::count_nonzero", ops::call("aten::ne", given, wanted));
    squared_size_ += wanted.numel();
  } else {
    squared_difference_ += std::pow(scalar_of("aten::linalg_vector_norm", difference), 2);
    squared_size_ += std::pow(scalar_of("aten::linalg_vector_norm", ops::call("aten::nan_to_num", b, 0, 0, 0)), 2);
  }
}

double Deviation::error() const {
  const double share = squared_difference_ == 0 ? 0 : squared_difference_ / squared_size_;
  return are_counts_ ? share : std::sqrt(share);
}

}  // namespace rush::quantization
