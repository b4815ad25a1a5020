#include "compiler/constants/pool.h"

#include <algorithm>
#include <stdexcept>

#include "base/check.h"
#include "base/context.h"
#include "compiler/constants/evaluate.h"
#include "compiler/dataflow/call_key.h"
#include "core/layout.h"
#include "ops/dispatch/step.h"
#include "ops/quantized/compressed.h"

namespace rush::compiler {
namespace {

// Traced code does its arithmetic on sizes in tensors of one element, which are quicker to compute than to look up.
constexpr int64_t kMostElementsComputedAtOnce = 8;

// Evaluating, printing and destroying a derived constant all recurse this deep.
constexpr int kLongestChain = 48;

bool is_tiny(const TensorType& type) { return type.sizes.product() <= kMostElementsComputedAtOnce; }

}  // namespace

Value ConstantPool::derive(const ops::Operator& op, std::vector<Value> args) {
  const bool is_update = op.kind == ops::Operator::Kind::Write;
  bool are_tiny = !is_update;
  int depth = 1;
  for (const Value& arg : args) {
    for_each_tensor(arg, [&](const Tensor& x) {
      const DerivedConstant* source = x.storage()->derived_constant();
      are_tiny = are_tiny && source == nullptr && is_tiny(x.type());
      if (source != nullptr) depth = std::max(depth, source->depth + 1);
    });
  }
  ops::Step step = are_tiny ? ops::Step() : ops::Step::for_types();
  if (!are_tiny && ops::may_expand_weight(op)) {
    step = ops::uncharged_types(op, args);
  } else {
    op.prepare(step, args);
  }
  if (are_tiny && std::ranges::all_of(step.results(), is_tiny, &ops::Step::Result::type)) {
    if (Recorder* recorder = context().recorder) {
      for (const Value& arg : args) for_each_tensor(arg, [&](const Tensor& x) { recorder->before_evaluating(x); });
    }
    return step.run_once();
  }

  std::string key;
  key.reserve(kUsualKeySize);
  append_to_key(key, op, args);
  std::vector<Tensor> results;
  const auto add_result = [&](int64_t bytes, const TensorType& type, int64_t offset) {
    std::shared_ptr<PoolEntry> entry = entry_for(key += '.');
    auto constant = std::make_shared<const DerivedConstant>(
        DerivedConstant{&op, args, results.size(), depth, entry->id, std::move(entry)});
    const Tensor result(Storage::symbolic(bytes, std::move(constant)), type, offset);
    results.push_back(depth < kLongestChain ? result : with_own_storage(evaluate(result)));
  };
  if (is_update) add_result(args[0].tensor().storage()->size(), args[0].tensor().type(), args[0].tensor().offset());
  for (const ops::Step::Result& result : step.results()) {
    add_result(extent(result.type) * size_of(result.type.dtype), result.type, 0);
  }
  return ops::pack_results(results);
}

std::shared_ptr<PoolEntry> ConstantPool::entry_for(const std::string& key) {
  const std::lock_guard lock(mutex_);
  if (entries_.size() >= next_sweep_) {
    std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
    next_sweep_ = 2 * entries_.size() + 64;
  }
  std::weak_ptr<PoolEntry>& known = entries_[key];
  std::shared_ptr<PoolEntry> entry = known.lock();
  if (!entry) {
    known = entry = std::make_shared<PoolEntry>(drops_pages_);
    entry->id = ++last_id_;
  }
  return entry;
}

void Deriver::before_taping(const Tensor& /*x*/, Taping /*use*/) {
  throw std::logic_error("constants are derived with gradients switched off");
}

const void* PlanConstants::address_of(const Tensor& x) {
  if (x.storage()->derived_constant() == nullptr) {
    held_.push_back(x.storage());
    return x.bytes();
  }
  const std::byte* start = packed(bytes_of(x.storage()), "", [](const Tensor& elements) { return elements.storage(); });
  return start + (x.numel() == 0 ? 0 : x.offset() * size_of(x.dtype()));
}

const std::byte* PlanConstants::packed(const Tensor& x, std::string_view format, Pack pack) {
  key_.clear();
  append_to_key(key_, x);
  const std::shared_ptr<PoolEntry> held = pool_.entry_for(key_.append(format));
  held_.push_back(held);
  PoolEntry& entry = *held;
  std::unique_lock lock(entry.mutex);
  const auto start = [&] { return entry.kept->read_on(entry.kept->device()); };
  if (entry.kept) return start();
  // Packing may ask the caller whether to stop, which no lock may be held around. If two threads race, one copy stays.
  lock.unlock();
  std::shared_ptr<Storage> contents = pack(evaluate(x));
  if (entry.drops_pages) drop_pages(x);
  lock.lock();
  if (!entry.kept) {
    bytes_added_ += contents->size();
    entry.kept = std::move(contents);
  }
  return start();
}

}  // namespace rush::compiler
