#include "distributed/reducer.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <numeric>
#include <utility>

#include "base/check.h"
#include "base/settings.h"
#include "core/copy.h"
#include "core/format.h"
#include "core/layout.h"
#include "core/storage.h"
#include "kernels/checksum.h"
#include "rushlight/autograd/autograd.h"
#include "rushlight/jit/devices.h"
#include "rushlight/ops/functions.h"

namespace rush::distributed {
namespace {

/// Equal for replicas, and short enough for an error.
std::string summary_of(const nn::Module& module) {
  int64_t elements = 0, trainable = 0;
  std::string layout;
  const std::vector<Tensor> parameters = module.parameters();
  for (const Tensor& x : parameters) {
    elements += x.numel();
    trainable += x.requires_grad() ? 1 : 0;
    layout += fmt::format("{} {} ", x.type(), x.requires_grad());
  }
  return fmt::format("{} parameters ({} trainable, {} elements, shapes {:08x})", parameters.size(), trainable, elements,
                     kernels::crc32(layout));
}

/// 0 if the tensor may be written unnoticed.
uint64_t contents_of(const Tensor& x) {
  return x.storage()->access() == Storage::Access::Private ? x.storage()->contents_id() : 0;
}

void copy_on_host(const Tensor& to, const Tensor& from) {
  StridedCopy(to.type(), from.type()).overwrite(to.mutable_bytes(), from.bytes());
}

}  // namespace

Reducer::Reducer(nn::Ref<> module, const DataParallelOptions& options)
    : module_(std::move(module)), options_(options), group_(ProcessGroup::current()) {
  check(options.bucket_bytes > 0, "the size of a bucket must be positive, but is {} bytes", options.bucket_bytes);
  group_->barrier(fmt::format("wrapping {} in buckets of {} bytes", summary_of(*module_), options.bucket_bytes));
  static constinit std::atomic<int> count = 0;
  number_ = ++count;
  const std::vector<Tensor> parameters = module_->parameters();
  for (const Tensor& x : parameters) {
    if (!x.requires_grad()) continue;
    entry_of_.emplace(x.identity(), entries_.size());
    entries_.push_back({x, x.type()});
  }
  check(!entries_.empty(), "the module has no parameter that requires gradients, so there is nothing to average");
  if (group_->world_size() == 1) return;

  group_->broadcast("the first weights", parameters, 0);
  if (options.broadcast_buffers) spread_changed_buffers();
  // Until a pass has been seen, the last layers are taken to finish first.
  std::vector<size_t> order;
  for (size_t i = entries_.size(); i-- > 0;) {
    order.push_back(i);
    watch(i);
  }
  make_buckets(order);
}

void Reducer::watch(size_t entry) {
  const Tensor& parameter = entries_[entry].parameter;
  entries_[entry].hook = autograd::on_gradient(parameter, [this, entry] { on_gradient(entry); });
  entries_[entry].variable = parameter.variable();
}

void Reducer::check_parameters(const nn::Module& module) {
  for (const auto& [name, x] : module.named_parameters()) {
    if (!x.requires_grad()) continue;
    const auto found = entry_of_.find(x.identity());
    const Entry* entry = found == entry_of_.end() ? nullptr : &entries_[found->second];
    check(entry != nullptr && entry->type.dtype == x.dtype() && entry->type.sizes == x.sizes(),
          "the parameter {} was replaced, converted or unfrozen after the module was wrapped, so the ranks wouldn't "
          "share its gradient. Make a new DistributedDataParallel in place of this one",
          name);
    if (entry->hook && entry->variable != x.variable()) watch(found->second);
  }
}

void Reducer::make_buckets(const std::vector<size_t>& order) {
  struct Open {
    std::vector<size_t> entries;
    int64_t elements = 0;
  };
  buckets_.clear();
  const auto close = [&](DType dtype, Open open) {
    const Tensor values = Tensor::empty({open.elements}, dtype);
    int64_t offset = 0;
    for (const size_t i : open.entries) {
      Entry& entry = entries_[i];
      entry.bucket = buckets_.size();
      entry.values = values.view_at(entry.type.sizes, contiguous_strides(entry.type.sizes), offset);
      entry.count = values.view_at({}, {}, offset + entry.values.numel());
      offset += entry.values.numel() + 1;
    }
    buckets_.push_back({std::move(open.entries), values});
  };
  std::map<DType, Open> by_dtype;
  for (const size_t i : order) {
    const DType dtype = reduced_dtype(entries_[i].type.dtype);
    Open& open = by_dtype[dtype];
    open.entries.push_back(i);
    open.elements += entries_[i].type.sizes.product() + 1;
    if (open.elements * size_of(dtype) >= options_.bucket_bytes) close(dtype, std::exchange(open, {}));
  }
  for (auto& [dtype, open] : by_dtype) {
    if (!open.entries.empty()) close(dtype, std::move(open));
  }
}

void Reducer::on_gradient(size_t entry) {
  if (!is_required) return;
  if (pass_.expired()) {
    reset();
    const auto pass = std::make_shared<char>();
    pass_ = pass;
    autograd::after_backward([this, pass] { finish(); });
  }
  check<UnsupportedError>(!entries_[entry].is_packed,
                          "a backward pass inside another reached a parameter whose gradient has been sent already");
  if (!follows_arrivals_) arrivals_.push_back(entry);
  pack(entries_[entry]);
  send_full_buckets();
}

void Reducer::pack(Entry& entry) {
  const SharedThreads threads;
  const Tensor gradient = entry.parameter.grad();
  check(!gradient.defined() || gradient.sizes() == entry.type.sizes,
        "a parameter that was {} when the module was wrapped has a gradient of another shape", entry.type);
  copy_on_host(entry.values, gradient.defined() ? gradient : zero_);
  copy_on_host(entry.count, gradient.defined() ? one_ : zero_);
  entry.is_packed = true;
  ++buckets_[entry.bucket].packed;
}

void Reducer::send_full_buckets() {
  while (sent_.size() < buckets_.size()) {
    const Bucket& next = buckets_[sent_.size()];
    if (next.packed < next.entries.size()) return;
    sent_.push_back(
        group_->start_all_reduce(fmt::format("averaging the gradients of model {} (bucket {} of {}, {})", number_,
                                             sent_.size() + 1, buckets_.size(), next.values.type()),
                                 next.values, ReduceOp::Avg));
  }
}

void Reducer::finish() {
  if (buckets_.empty()) return;
  if (pass_.expired()) reset();
  pass_.reset();
  for (const Bucket& bucket : buckets_) {
    for (const size_t i : bucket.entries) {
      if (!entries_[i].is_packed) pack(entries_[i]);
    }
    send_full_buckets();
  }
  const SharedThreads threads;
  for (size_t i = 0; i < buckets_.size(); ++i) {
    group_->wait(std::exchange(sent_[i], {}));
    for (const size_t entry : buckets_[i].entries) unpack(entries_[entry]);
  }
  if (!follows_arrivals_) follow_order_of_arrival();
  if (options_.broadcast_buffers) spread_changed_buffers();
}

void Reducer::unpack(const Entry& entry) const {
  if (entry.count.item<double>() == 0) return;
  const Tensor& parameter = entry.parameter;
  // A gradient that `create_graph` recorded may be needed as it is.
  if (parameter.grad().defined() && !parameter.grad().requires_grad()) return overwrite(parameter.grad(), entry.values);
  const Tensor gradient = Tensor::empty(
      is_dense(parameter.type()) ? parameter.type() : TensorType::contiguous(parameter.dtype(), parameter.sizes()));
  copy_on_host(gradient, entry.values);
  parameter.set_grad(to(gradient, device_of(parameter)));
}

/// A pass that failed may have left buckets on their way.
void Reducer::reset() {
  for (Work& work : sent_) group_->wait(std::exchange(work, {}));
  sent_.clear();
  arrivals_.clear();
  for (Entry& entry : entries_) entry.is_packed = false;
  for (Bucket& bucket : buckets_) bucket.packed = 0;
}

/// A bucket waits for its last gradient, and holds back those behind it. So the first pass of rank 0 sets their order,
/// and the parameters that it didn't reach go last.
void Reducer::follow_order_of_arrival() {
  std::vector<int64_t> positions(entries_.size(), entries_.size());
  for (size_t i = 0; i < arrivals_.size(); ++i) positions[arrivals_[i]] = i;
  const Tensor message = Tensor::from(positions);
  group_->broadcast("the order of the gradients", {&message, 1}, 0);
  positions = message.to_vector<int64_t>();
  std::vector<size_t> order(entries_.size());
  std::iota(order.rbegin(), order.rend(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t entry) { return positions[entry]; });
  make_buckets(order);
  follows_arrivals_ = true;
}

/// Masks and tables of positions are buffers too, and needn't travel at each step.
void Reducer::spread_changed_buffers() {
  const std::vector<Tensor> buffers = module_->buffers();
  if (buffers.empty()) return;
  buffer_contents_.resize(buffers.size());
  const Tensor flags = Tensor::empty({std::ssize(buffers)}, DType::Int64);
  int64_t* const has_changed = flags.mutable_data<int64_t>();
  for (size_t i = 0; i < buffers.size(); ++i)
    has_changed[i] = buffer_contents_[i] == 0 || buffer_contents_[i] != contents_of(buffers[i]) ? 1 : 0;
  group_->wait(group_->start_all_reduce(fmt::format("comparing {} buffers", buffers.size()), flags, ReduceOp::Max));
  std::vector<Tensor> changed;
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (has_changed[i] != 0) changed.push_back(buffers[i]);
  }
  group_->broadcast("the buffers", changed, 0);
  std::ranges::transform(buffers, buffer_contents_.begin(), contents_of);
}

}  // namespace rush::distributed
