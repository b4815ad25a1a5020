#include "rushlight/distributed/data_parallel.h"

#include "distributed/reducer.h"
#include "rushlight/autograd/autograd.h"

namespace rush::distributed {

DistributedDataParallel::DistributedDataParallel(const nn::Ref<>& module, const DataParallelOptions& options)
    : module(module), reducer_(std::make_unique<Reducer>(module, options)) {}
DistributedDataParallel::DistributedDataParallel(DistributedDataParallel&&) noexcept = default;
DistributedDataParallel::~DistributedDataParallel() = default;

bool DistributedDataParallel::require_backward_grad_sync(bool required) {
  return std::exchange(reducer_->is_required, required);
}

void DistributedDataParallel::average_gradients() {
  reducer_->check_parameters(*module);
  reducer_->finish();
}

Value DistributedDataParallel::invoke(std::string_view method, const Arguments& arguments) {
  if (!has_method(method)) return Def::invoke(method, arguments);
  if (is_grad_enabled()) reducer_->check_parameters(*module);
  return module.call(arguments);
}

}  // namespace rush::distributed
