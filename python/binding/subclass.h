// Modules whose class is written in Python: hand-written ones, and the layers of `rushlight.nn`.
#pragma once

#include "binding/module.h"

namespace rush::python {

/// Finishes a layer's `__init__`. Its settings become attributes of the module, which are saved with it.
void start_layer(nb::handle self, const nb::dict& settings, bool has_forward);

/// To be called when an entry of the module's `__dict__` has changed, since that may change what it computes.
void note_python_attribute(nb::handle self, std::string_view name);

/// The Python class and the `__dict__` that a module keeps alive, or null handles if its class isn't Python's.
std::pair<nb::handle, nb::handle> python_parts(const nn::Module& module);

/// A call from Python, for as long as it lasts. If it arrives at a Python `forward` unchanged, that gets the caller's
/// own objects and the caller its own result. So a list can be added to, and a dataclass stays one.
class DirectCall {
 public:
  DirectCall(const Arguments& converted, nb::handle args, nb::handle kwargs);
  ~DirectCall();
  DirectCall(const DirectCall&) = delete;
  DirectCall& operator=(const DirectCall&) = delete;

  /// Runs a Python `forward`, for this thread's innermost call or for any other caller.
  static Value run(nb::handle forward, const Arguments& arguments);
  /// The Python object for what the call gave.
  nb::object result(const Value& value) const;

 private:
  const Arguments& converted_;
  nb::handle args_;
  nb::handle kwargs_;
  DirectCall* outer_;
  Value converted_result_;
  nb::object result_;
};

}  // namespace rush::python
