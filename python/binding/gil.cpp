#include "binding/gil.h"

#include <unistd.h>

#include <atomic>

namespace nb = nanobind;

namespace rush::python {
namespace {

std::atomic<pid_t> exiting_thread = 0;

[[noreturn]] void sleep_for_good() {
  while (true) pause();
}

/// All that can leave a function of Python's by unwinding is the end of its thread.
template <typename Take>
auto take_gil(const Take& take) {
  try {
    sleep_if_abandoned();
    return take();
  } catch (...) {
    sleep_for_good();
  }
}

}  // namespace

void watch_for_exit() {
  nb::module_::import_("atexit").attr("register")(nb::cpp_function([] { exiting_thread = gettid(); }));
}

void sleep_if_abandoned() {
  if (Py_IsInitialized() == 0 && gettid() != (exiting_thread != 0 ? exiting_thread.load() : getpid())) sleep_for_good();
}

WithGil::WithGil() : before_(take_gil(PyGILState_Ensure)) {}

WithGil::~WithGil() {
  sleep_if_abandoned();  // Python code that ran in the scope may have lost the GIL for good.
  PyGILState_Release(before_);
}

WithoutGil::~WithoutGil() {
  take_gil([&] { PyEval_RestoreThread(thread_); });
}

nb::object call_with_gil(nb::handle function, const nb::tuple& args, nb::handle kwargs) {
  PyObject* result = take_gil([&] { return PyObject_Call(function.ptr(), args.ptr(), kwargs.ptr()); });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

void wait_without_gil(const std::function<void()>& wait) {
  nb::is_alive() && PyGILState_Check() != 0 ? without_gil(wait) : wait();
}

void check_signals() {
  if (gettid() != getpid()) return;  // Only the main thread handles signals, so the others needn't wait for the GIL.
  const WithGil gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

}  // namespace rush::python
