#pragma once

#include <functional>
#include <string>
#include <tuple>
#include <type_traits>
#include <variant>
#include <vector>

#include "rushlight/jit/script_module.h"
#include "rushlight/ops/indexing.h"

namespace rush {

/// What to trace, in full.
struct Traceable {
  std::function<Value(const Arguments&)> function;
  nn::Ref<> module;                ///< The module whose tree the trace takes on, if the function is its call.
  std::vector<std::string> names;  ///< Of the positional parameters. The rest are "input", "input1" and so on.
};

/// Runs the function on the example, and gives a module that repeats its operator calls, compiled. What the function
/// read to take its path becomes a guard: the keys of a dict, a scalar, a size, a tensor's value. When one fails, the
/// function is traced again, so it must stay valid. In a saved trace, that is an error that names the guard.
///
/// The trace follows `train()` and `eval()`. If the function asks a module for its mode, it is run for the other mode
/// too once the trace is switched, converted, copied or saved.
ScriptModule trace_call(const Traceable& traceable, const Arguments& example, const LoadOptions& options = {});

/// Traces a module, or a function that takes and returns whatever a `forward` may.
template <typename F, typename... Args>
ScriptModule trace(F subject, Args&&... example) {
  Traceable traceable;
  if constexpr (std::is_convertible_v<F, nn::Ref<>>) {
    traceable.module = std::move(subject);
    traceable.function = [module = traceable.module](const Arguments& arguments) { return module.call(arguments); };
  } else {
    traceable.function = [function = std::function(std::move(subject))](const Arguments& arguments) {
      using Parameters = typename decltype(nn::detail::shape_of(&decltype(function)::operator()))::parameters;
      if (!arguments.keywords().empty() || arguments.values().size() != std::tuple_size_v<Parameters>) {
        throw Error("the traced function takes " + std::to_string(std::tuple_size_v<Parameters>) +
                    " positional arguments");
      }
      return nn::detail::box(std::apply(function, nn::Unbox<Parameters>::from(Tuple(arguments.to_vector()))));
    };
  }
  return trace_call(traceable, Arguments::of(std::forward<Args>(example)...));
}

/// For a front end, which repeats another library's calls as Rushlight's while it is being traced.
namespace tracing {

/// Whether this thread is being traced.
bool is_active();
/// Whether that is for a mode in which nobody has called the trace. An `Error` then only leaves that mode out.
bool is_in_another_mode();
/// A clone of a trace with the paths that it has so far, for which no other mode is recorded.
nn::Ref<> clone_as_recorded(const nn::Ref<>& module);
/// A copy that the trace hears nothing of, for the other library to run on.
Tensor unheard_copy(const Tensor& tensor);
/// The same, but it keeps the strides even if they leave gaps or overlap.
Tensor unheard_twin(const Tensor& tensor);
/// Once the function returns, what it has done is undone and forgotten, and it is called again.
void start_again();

/// Calls an operator that gives a number, and returns a *symbol* for that number, which needs no guard. Operators take
/// it in the number's place, and the trace computes it afresh on each call.
Value symbol(std::string_view name, const Arguments& arguments);
/// What a symbol stands for in this call. With `guard`, the trace relies on that. `why` goes into the guard's message.
Value value_of(const Value& symbol, bool guard, std::string_view why = {});

/// Python's `start:stop:step`. Each part is None, an int, a symbol or a tensor that holds one int.
struct SymbolicSlice {
  Value start;
  Value stop;
  Value step;
};
/// An index, a symbol that stands for a position, or a slice that may hold symbols.
using SymbolicIndex = std::variant<Index, std::shared_ptr<Object>, SymbolicSlice>;

/// `rush::index` and `rush::index_put_`, for indices that the other library has accepted. `value` may be a symbol too.
/// They need no guard on any size or position.
Tensor get_item(const Tensor& x, const std::vector<SymbolicIndex>& indices);
void set_item(const Tensor& x, const std::vector<SymbolicIndex>& indices, const Value& value);

/// Marks the operator calls between the two as those of a module's `forward`. What isn't a tensor in the values
/// should differ whenever what the module is given, or gives, does.
void enter(const nn::Ref<>& module, const Value& arguments);
void leave(const Value& result);

}  // namespace tracing
}  // namespace rush
