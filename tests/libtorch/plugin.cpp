// A plug-in that runs a model on two threads. test_libtorch.py loads several builds of it into one process.

#include <ATen/Parallel.h>
#include <torch/script.h>

/// Returns the sum of the model's result for ones, or -1 after an error. The thread count shows whose library it is.
extern "C" double run_plugin(const char* path, int64_t width, int threads, int* earlier_threads) {
  try {
    *earlier_threads = at::get_num_threads();
    at::set_num_threads(threads);
    const torch::NoGradGuard no_grad;
    return torch::jit::load(path).forward({torch::ones({256, width})}).toTensor().sum().item<double>();
  } catch (const std::exception&) {
    return -1;
  }
}
