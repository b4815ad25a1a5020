#include "distributed/process_group.h"

#include <algorithm>
#include <climits>
#include <cstring>
#include <utility>

#include "base/check.h"
#include "core/format.h"
#include "kernels/optimizers.h"
#include "ops/dispatch/promotion.h"
#include "rushlight/autograd/autograd.h"
#include "rushlight/jit/devices.h"
#include "rushlight/ops/functions.h"

namespace rush::distributed {
namespace {

constexpr int64_t kMostBytesTogether = int64_t{4} << 20;

int64_t bytes_of(const Tensor& x) { return x.numel() * size_of(x.dtype()); }

Tensor row_major(const Tensor& x) { return x.is_contiguous() ? x : x.dense_copy(x.dtype()); }

Element element_of(DType dtype) {
  if (dtype == DType::Int64) return Element::Int64;
  return dtype == DType::Float32 || dtype == DType::Complex64 ? Element::Float32 : Element::Float64;
}

}  // namespace

DType reduced_dtype(DType dtype) {
  check<UnsupportedError>(!is_quantized(dtype), "{} tensors can't be reduced. Dequantize them first", dtype);
  return is_floating(dtype) || is_complex(dtype) ? ops::compute_dtype(dtype) : DType::Int64;
}

void overwrite(const Tensor& target, const Tensor& source) {
  const NoGrad no_grad;
  copy_(target, is_on_cpu(target) ? source : to(source, device_of(target)));
}

Work ProcessGroup::start(std::string description, Channel::Job job) const {
  if (channel_ == nullptr) return {};
  std::future<void> done = channel_->submit(description, std::move(job));
  return {std::move(description), std::move(done)};
}

void ProcessGroup::wait(Work work) const {
  if (!work.done.valid()) return;
  if (work.done.wait_for(timeout_) == std::future_status::ready) return work.done.get();
  const std::string reason = fmt::format(
      "rank {} waited {:g} s for the other ranks at {}. One has hung or is out of reach, or the timeout is too short",
      rank(), timeout_.count(), work.description);
  channel_->abandon(reason);
  throw Error(reason);
}

Work ProcessGroup::start_all_reduce(std::string description, const Tensor& values, ReduceOp op) const {
  const Element element = element_of(values.dtype());
  const int64_t count = values.numel() * (is_complex(values.dtype()) ? 2 : 1);
  return start(std::move(description), [=, owner = values, data = values.mutable_bytes()](Transport& transport) {
    transport.all_reduce(data, count, element, op);
    if (op != ReduceOp::Avg) return;
    const double share = 1.0 / transport.world_size();
    element == Element::Float32 ? kernels::scale_in_place(static_cast<float*>(data), count, share)
                                : kernels::scale_in_place(static_cast<double*>(data), count, share);
  });
}

void ProcessGroup::barrier(std::string description) const {
  wait(start(std::move(description), [](Transport&) {}));  // Agreeing on it is all that there is to do.
}

void ProcessGroup::broadcast(const std::string& description, std::span<const Tensor> tensors, int source) const {
  check(source >= 0 && source < world_size(), "the source must be a rank from 0 to {}, but is {}", world_size() - 1,
        source);
  while (channel_ != nullptr && !tensors.empty()) {
    size_t count = 1;
    for (int64_t bytes = bytes_of(tensors[0]); count < tensors.size(); ++count) {
      bytes += bytes_of(tensors[count]);
      if (bytes > kMostBytesTogether) break;
    }
    broadcast_together(description, tensors.first(count), source);
    tensors = tensors.subspan(count);
  }
}

void ProcessGroup::broadcast_together(const std::string& description, std::span<const Tensor> tensors,
                                      int source) const {
  int64_t total = 0;
  std::string types;
  for (const Tensor& x : tensors) {
    total += bytes_of(x);
    types += (types.empty() ? "" : ", ") + describe(x.type());
  }
  const Tensor message = Tensor::empty({total}, DType::UInt8);
  uint8_t* const data = message.mutable_data<uint8_t>();
  const auto for_each_part = [&](const auto& body) {
    uint8_t* part = data;
    for (const Tensor& x : tensors) {
      if (x.numel() > 0) body(x, part);
      part += bytes_of(x);
    }
  };
  if (rank() == source)
    for_each_part([](const Tensor& x, uint8_t* part) { std::memcpy(part, row_major(x).bytes(), bytes_of(x)); });
  wait(start(fmt::format("{} from rank {} of {}", description, source, types),
             [=, owner = message](Transport& transport) { transport.broadcast(data, total, source); }));
  if (rank() == source) return;
  for_each_part([](const Tensor& x, const uint8_t* part) {
    if (std::memcmp(row_major(x).bytes(), part, bytes_of(x)) == 0) return;
    const Tensor received = x.dense_copy(x.dtype());
    std::memcpy(received.mutable_bytes(), part, bytes_of(x));
    overwrite(x, received);
  });
}

Tensor ProcessGroup::all_gather(std::string description, const Tensor& tensor) const {
  check<UnsupportedError>(!is_quantized(tensor.dtype()), "{} tensors can't be gathered. Dequantize them first",
                          tensor.dtype());
  const Tensor own = tensor.dense_copy(tensor.dtype());
  if (channel_ == nullptr) return view(own, {1, own.numel()});
  const int64_t bytes = bytes_of(own);
  check<UnsupportedError>(bytes <= INT_MAX, "MPI gathers at most 2 GB from a rank, but {} is more", own.type());
  const Tensor all = Tensor::empty({world_size(), own.numel()}, own.dtype());
  wait(start(std::move(description), [channel = channel_, bytes, owners = std::pair(own, all), from = own.bytes(),
                                      to = all.mutable_bytes()](Transport&) { channel->all_gather(from, bytes, to); }));
  return all;
}

void ProcessGroup::leave() const {
  if (channel_ != nullptr) channel_->leave();
}

}  // namespace rush::distributed
