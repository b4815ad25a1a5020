#pragma once

#include <cstdint>

namespace rush {

class Accelerator;
class Budget;
class Recorder;
class Tracer;
class TransferListener;
class Watchdog;
class WriteObserver;
enum class DType : uint8_t;

/// Which float32 products a GPU may compute as TF32, which keeps 10 bits of each factor's mantissa.
enum class Tf32 : uint8_t { None, Convolutions, All };

/// What the current thread's operator calls run under. This is the library's only ambient state.
struct Context {
  int threads = 0;  ///< The most that may share a job. 0 until a model or a `SharedThreads` sets it, and runs as 1.
  Tracer* tracer = nullptr;               ///< Hears of operator calls before composites expand.
  Recorder* recorder = nullptr;           ///< Takes over the operators that touch tensor data.
  WriteObserver* observer = nullptr;      ///< Hears of each write to a storage before it happens.
  Budget* budget = nullptr;               ///< Null stands for the default limits.
  Watchdog* watchdog = nullptr;           ///< Null lets a call run for as long as it takes.
  uint64_t* random_position = nullptr;    ///< If set, it takes the place of the process's random generator.
  Accelerator* device = nullptr;          ///< Where operators run whose arguments are all on the host.
  TransferListener* transfers = nullptr;  ///< Set while a call is profiled.
  DType default_dtype = DType{6};         ///< DType::Float32, which a higher layer defines.
  bool grad_enabled = true;
  bool in_model = false;  ///< Whether the code that is running is that of a model.
  bool winograd = true;   ///< Whether convolutions may use Winograd's method.
  Tf32 tf32 = Tf32::Convolutions;
};

Context& context();

/// Restores the context on leaving a scope, whatever was changed inside it.
class ContextScope {
 public:
  ContextScope() : saved_(context()) {}
  ~ContextScope() { context() = saved_; }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  Context saved_;
};

}  // namespace rush
