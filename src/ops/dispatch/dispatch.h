#pragma once

#include <string_view>
#include <utility>

#include "ops/dispatch/arguments.h"
#include "ops/dispatch/operator.h"
#include "rushlight/base/error.h"

namespace rush {

/// While the context holds a recorder, it is handed every operator call but those of composites.
class Recorder {
 public:
  /// What the tape is about to do with a tensor.
  enum class Taping : uint8_t {
    Read,     ///< It is an argument of a call, or the source of a view.
    Written,  ///< It is changed in place.
    Opaque,   ///< It goes to an operator that reads its values before calling others.
  };

  virtual Value record(const ops::Operator& op, ops::Args args) = 0;
  /// Throws unless the recorder can go along with that. If it returns, the tape passes the call on to `record`.
  virtual void before_taping(const Tensor& x, Taping use) = 0;
  /// Comes before the compiler reads the elements of a constant.
  virtual void before_evaluating(const Tensor& /*constant*/) {}

 protected:
  ~Recorder() = default;
};

namespace ops {

/// The one way in for a bound call: it goes to the tape or the recorder, or runs.
Value dispatch(const Operator& op, Args args);

/// Runs an operator now, on real tensors.
Value run_eagerly(const Operator& op, Args args);

/// A primitive's results as its caller gets them: a tensor, or a tuple of several.
Value pack_results(std::span<const Tensor> results);

Value call_builtin(std::string_view name, const Arguments& arguments);

/// Calls a built-in operator by name, with values and `kw(name, value)`s. This is how composites use other operators.
template <typename Result = Tensor, typename... Ts>
Result call(std::string_view name, Ts&&... args) {
  return unbox<Result>(call_builtin(name, Arguments::of(std::forward<Ts>(args)...)));
}

/// Says which operator an error came from, unless the model raised it.
void blame(Error& error, std::string_view operator_name);

}  // namespace ops
}  // namespace rush
