#pragma once

#include <nanobind/nanobind.h>

#include <functional>
#include <utility>

// Taking and releasing the GIL.
//
// While Python exits, it ends any daemon thread that asks for the GIL. Before 3.14 it does so by unwinding the thread's
// stack, which C++ answers by aborting the process. Here such a thread sleeps until the process ends, as in 3.14.

namespace rush::python {

/// Must be called on import, to learn which thread ends the interpreter.
void watch_for_exit();

/// Never returns if another thread is ending the interpreter.
void sleep_if_abandoned();

/// Holds the GIL for a scope, on any thread.
class WithGil {
 public:
  WithGil();
  ~WithGil();
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;

 private:
  PyGILState_STATE before_;
};

/// Releases it for a scope.
class WithoutGil {
 public:
  WithoutGil() : thread_(PyEval_SaveThread()) {}
  ~WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

 private:
  PyThreadState* thread_;
};

/// Anything that may compute or wait for a lock runs this way: the thread that holds the lock may need the GIL, to
/// call a custom operator or to let go of an array.
template <typename Work>
auto without_gil(Work&& work) {
  const WithoutGil released;
  return std::forward<Work>(work)();
}

/// Calls Python code, which may lose the GIL for good. The caller's frames are then never unwound, since their
/// destructors would touch objects without it.
nanobind::object call_with_gil(nanobind::handle function, const nanobind::tuple& args, nanobind::handle kwargs = {});

/// The library's wait wrapper: the thread that this one waits for may need the GIL.
void wait_without_gil(const std::function<void()>& wait);

/// Lets Ctrl-C end a call.
void check_signals();

}  // namespace rush::python
