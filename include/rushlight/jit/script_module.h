#pragma once

#include <cstddef>
#include <functional>
#include <iosfwd>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "rushlight/base/limits.h"
#include "rushlight/core/signature.h"
#include "rushlight/core/value.h"
#include "rushlight/jit/report.h"
#include "rushlight/module/module.h"

namespace rush {

namespace ir {
class Function;
class Instance;
}  // namespace ir

/// An operator that the caller supplies to one model. It may replace a built-in one.
struct CustomOperator {
  /// PyTorch's schema for it, such as "my::scale(Tensor x, float by=2.0) -> Tensor".
  std::string schema;
  /// Gets one argument for each parameter. It runs between plans, on real tensors.
  std::function<Value(std::span<const Value>)> function;
};

/// How a loaded model runs.
struct LoadOptions {
  int threads = 0;                       ///< The most that a call uses. 0 takes every available core.
  bool compile = true;                   ///< False runs one operator at a time, in the interpreter.
  bool winograd = true;                  ///< False keeps convolutions direct, which is slower but rounds less.
  DType default_dtype = DType::Float32;  ///< What `torch.set_default_dtype` would set.
  std::vector<CustomOperator> operators;
  /// A call that is still running after this many seconds throws. 0 sets no limit.
  double timeout = 0;
  /// Called about every 50 ms during a call, on its thread. It cancels the call by throwing.
  std::function<void()> check_interrupt;
  /// The bytes that the model may hold in tensors, plans, strings and containers, beside its mapped file. 0 sets no
  /// limit. A result counts for as long as the caller keeps it.
  int64_t max_memory = 0;
  Limits limits;
  bool verify_checksums = true;  ///< False leaves those of the weights untested.
  /// Brings the weights into memory on loading, and makes a call throw if it needs a plan that `compile` hasn't made.
  bool realtime = false;
  std::string device = "cpu";  ///< Or "cuda" or "cuda:N", which need the CUDA plug-in.
  /// Whether a GPU may round the factors of float32 products to TF32. By default, as in PyTorch, only convolutions may.
  std::optional<bool> tf32;
  /// Lets the CPU leave out the tokens that an attention mask hides at the end of each sequence. The outputs at those
  /// places then mean nothing.
  bool skip_padding = false;
  /// Each call takes as many threads as `set_num_threads` then allows, in place of `threads`.
  bool follow_num_threads = false;
};

/// A method bound to its module.
class Method {
 public:
  /// Its parameters, without `self`, and its result.
  const Signature& signature() const;

  /// Calls it with values, and with `kw(name, value)` for arguments passed by name.
  template <typename... Args>
  Value operator()(Args&&... args) const {
    return call(Arguments::of(std::forward<Args>(args)...));
  }
  Value call(const Arguments& arguments) const;
  /// Puts the result in tensors of the caller's: one tensor, or a tuple, list or dict of them like the result's.
  void call_into(const Value& outputs, const Arguments& arguments) const;

  /// Compiles for arguments like these ahead of the first call. Neither the module nor the arguments change.
  void compile(const Arguments& example) const;
  /// The same for every size from one example's to the other's. Dimensions that span the same range vary together.
  void compile_range(const Arguments& smallest, const Arguments& largest) const;
  /// Times each step, taking its best of `calls` calls. Neither the module nor the arguments change.
  Profile profile(const Arguments& example, int calls = 10) const;

  /// The inputs that it was traced or exported with, if the file has them.
  std::optional<std::vector<Value>> example_inputs() const;

 private:
  friend class ScriptModule;
  Method(std::shared_ptr<ir::Instance> self, const ir::Function& function);

  std::shared_ptr<ir::Instance> self_;
  const ir::Function* function_;
};

/// A handle to a loaded, traced or scripted module. It is called and indexed like any `nn::Ref`, and `->` reaches what
/// every module has, such as `attr`, `named_parameters`, `replace_module` and `save`.
class ScriptModule : public nn::Ref<> {
 public:
  /// The module as one of these, or nothing if it is of another kind.
  static std::optional<ScriptModule> of(const nn::Ref<>& module);

  /// Compiles `forward` for arguments like these ahead of the first call. Changes no state.
  template <typename... Args>
  void compile(Args&&... example) const {
    method("forward").compile(Arguments::of(std::forward<Args>(example)...));
  }

  /// For a trace: records the path that these arguments take too, so that a saved file holds it as a branch.
  template <typename... Args>
  void add_example(Args&&... example) const {
    add_path(Arguments::of(std::forward<Args>(example)...));
  }
  void add_path(const Arguments& example) const;

  /// A module with the same parameters and a copy of the state as it is now, for another thread or another signal.
  ScriptModule stream() const;
  /// A copy of the state: the buffers and attributes of this module and those below it, by dotted path.
  Dict snapshot() const;
  /// Goes back to a snapshot of this module or of one of its streams. Throws, and changes nothing, if it doesn't fit.
  void restore(const Value& snapshot) const;

  std::vector<std::string> method_names() const;
  /// The error for an unknown name lists the methods that there are.
  Method method(std::string_view name) const;

  /// The most threads that a call uses.
  int threads() const;
  /// The operators that this module's code may reach and that Rushlight lacks.
  std::vector<MissingOperator> missing_operators() const;
  /// The extra files that were saved with the model, by name.
  const std::map<std::string, std::string>& extra_files() const;

 private:
  explicit ScriptModule(const nn::Ref<>& module) : Ref(module) {}
  ir::Instance& instance() const;
};

/// Opens a model that PyTorch saved. Its weights are mapped, so leave the file as it is while the model is in use.
ScriptModule load(const std::string& path, const LoadOptions& options = {});
/// The same from the contents of a file. They are copied, so the caller may free or reuse its memory at once.
ScriptModule load(std::span<const std::byte> contents, const LoadOptions& options = {});
/// The same from a stream, which is read from its position to its end, and needn't be able to seek.
ScriptModule load(std::istream& stream, const LoadOptions& options = {});

}  // namespace rush
