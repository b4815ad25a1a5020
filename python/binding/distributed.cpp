// What `rushlight.distributed` and `rushlight.nn.parallel` give PyTorch's signatures.

#include "binding/classes.h"
#include "binding/module.h"
#include "binding/to_python.h"
#include "rushlight/distributed/collectives.h"
#include "rushlight/distributed/data_parallel.h"

namespace rush::python {
namespace {

using distributed::DistributedDataParallel;

void start_data_parallel(nb::handle self, const Module& module, int64_t bucket_bytes, bool broadcast_buffers) {
  const distributed::DataParallelOptions options{bucket_bytes, broadcast_buffers};
  adopt_module(self, without_gil([&] { return nn::make<DistributedDataParallel>(module.ref, options); }));
}

void bind_collectives(nb::module_& extension) {
  using namespace distributed;
  extension
      .def("init_process_group",
           [](double seconds) { without_gil([&] { init_process_group(std::chrono::duration<double>(seconds)); }); })
      .def("destroy_process_group", [] { without_gil(destroy_process_group); })
      .def("has_process_group", is_initialized)
      .def("get_rank", get_rank)
      .def("get_world_size", get_world_size)
      .def("barrier", [] { without_gil(barrier); })
      .def("all_reduce",
           [](const Tensor& x, uint8_t op) { without_gil([&] { all_reduce(x, static_cast<ReduceOp>(op)); }); })
      .def("broadcast", [](const Tensor& x, int source) { without_gil([&] { broadcast(x, source); }); })
      .def("all_gather", [](const Tensor& x) { return to_python(without_gil([&] { return all_gather(x); })); });
}

}  // namespace

void bind_distributed(nb::module_& extension) {
  using Wrapper = nn::Ref<DistributedDataParallel>;
  bind_collectives(extension);
  extension.def("start_data_parallel", start_data_parallel)
      .def("require_backward_grad_sync",
           [](const Module& self, bool required) { return Wrapper(self.ref)->require_backward_grad_sync(required); })
      .def("average_gradients",
           [](const Module& self) { without_gil([&] { Wrapper(self.ref)->average_gradients(); }); });
}

}  // namespace rush::python
