#include "compiler/constants/evaluate.h"

#include <algorithm>
#include <unordered_map>

#include "base/context.h"
#include "compiler/constants/pool.h"
#include "compiler/dataflow/buffer_table.h"
#include "core/layout.h"

namespace rush::compiler {
namespace {

// Passes look at small constants, such as the factors of a batch norm, again for each new shape.
constexpr int64_t kLargestKept = 16 << 10;

// From float32 to bytes.
constexpr int64_t kMostShrinking = 4;

/// Computes a derived constant and those that it depends on, each once. Each is let go after its last use.
class Evaluation {
 public:
  explicit Evaluation(const DerivedConstant& root) { count_use(root); }

  std::shared_ptr<Storage> take(const DerivedConstant& constant) {
    Needed& needed = needed_.at(constant.id);
    if (!needed.contents) needed.contents = compute(constant);
    return --needed.uses == 0 ? std::move(needed.contents) : needed.contents;
  }

 private:
  struct Needed {
    int64_t uses = 0;
    std::shared_ptr<Storage> contents;
  };

  void count_use(const DerivedConstant& constant) {
    Needed& needed = needed_[constant.id];
    if (needed.uses++ > 0) return;
    {
      const std::lock_guard lock(constant.entry->mutex);
      needed.contents = constant.entry->elsewhere.lock();
    }
    if (needed.contents) return;
    for (const Value& arg : constant.args) {
      for_each_tensor(arg, [&](const Tensor& x) {
        if (const DerivedConstant* source = x.storage()->derived_constant()) count_use(*source);
      });
    }
  }

  std::shared_ptr<Storage> compute(const DerivedConstant& constant) {
    Values args(constant.args.begin(), constant.args.end());
    for (Value& arg : args) {
      arg = map_tensors(arg, [&](const Tensor& x) {
        const DerivedConstant* source = x.storage()->derived_constant();
        if (source != nullptr) return Tensor(take(*source), x.type(), x.offset());
        return x.storage()->device() == nullptr ? x : with_own_storage(x);  // Only the result goes to a device.
      });
    }
    std::shared_ptr<Storage> contents;
    if (constant.op->kind == ops::Operator::Kind::Write) {
      const Tensor target = args[0].tensor();
      contents = Storage::allocate(target.storage()->size());
      std::copy_n(target.storage()->data(), contents->size(), contents->data());
      args[0] = Tensor(contents, target.type(), target.offset());
      ops::run_eagerly(*constant.op, args);
    } else {
      const Value results = ops::run_eagerly(*constant.op, args);
      contents = (results.is_tuple() ? results[constant.result] : results).tensor().storage();
    }
    for (const Value& arg : constant.args) {
      for_each_tensor(arg, [&](const Tensor& x) {
        // A table that gave a few rows, as for the positions of a sentence, will be asked for others.
        const bool is_replaced = contents->size() >= x.numel() * size_of(x.dtype()) / kMostShrinking;
        if (constant.entry->drops_pages && x.storage()->size() > kLargestKept && is_replaced) drop_pages(x);
      });
    }
    const std::lock_guard lock(constant.entry->mutex);
    constant.entry->elsewhere = contents;
    return contents;
  }

  WithArena<std::pmr::unordered_map<uint64_t, Needed>> needed_;
};

}  // namespace

Tensor evaluate(const Tensor& constant) {
  if (Recorder* recorder = context().recorder) recorder->before_evaluating(constant);
  const DerivedConstant* derived = constant.storage()->derived_constant();
  if (derived == nullptr) return constant;
  const ContextScope scope;
  context().observer = nullptr;  // A dry run must not undo the writes that make a constant.
  context().device = nullptr;
  std::shared_ptr<Storage> contents = Evaluation(*derived).take(*derived);
  if (contents->size() <= kLargestKept) {
    const std::lock_guard lock(derived->entry->mutex);
    derived->entry->kept = contents;
  }
  return {std::move(contents), constant.type(), constant.offset()};
}

Value read_constants(const ops::Operator& op, ops::Args args) {
  Values known;
  known.reserve(args.size());
  for (const Value& arg : args) known.push_back(map_tensors(arg, evaluate));
  return ops::run_eagerly(op, known);
}

Tensor with_own_storage(const Tensor& x) {
  return {std::make_shared<Storage>(x.storage()->data(), x.storage()->size(), x.storage()), x.type(), x.offset()};
}

void drop_pages(const Tensor& constant) {
  // Loading normalises bools where they lie, so their pages may differ from the file's.
  if (constant.dtype() == DType::Bool || constant.numel() == 0) return;
  const int64_t width = size_of(constant.dtype());
  constant.storage()->drop_pages(constant.offset() * width, extent(constant.type()) * width);
}

}  // namespace rush::compiler
