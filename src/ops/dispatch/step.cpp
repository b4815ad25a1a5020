#include "ops/dispatch/step.h"

#include "base/budget.h"
#include "base/check.h"
#include "base/memory.h"
#include "base/watchdog.h"
#include "core/copy.h"
#include "core/format.h"
#include "core/layout.h"
#include "ops/dispatch/dispatch.h"

namespace rush::ops {
namespace {

bool same_layout(const TensorType& a, const TensorType& b) {
  return a.dtype == b.dtype && a.sizes == b.sizes && lies_as(a, b.strides);
}

int64_t bytes_of(const TensorType& type) { return checked_mul(extent(type), size_of(type.dtype)); }

}  // namespace

TensorType readable_as(const Tensor& x, DType dtype) {
  return x.dtype() == dtype ? x.type() : TensorType::contiguous(dtype, x.sizes());
}

Step Step::for_types() {
  Step step;
  step.for_types_ = true;
  return step;
}

Operand Step::add(Slot slot) {
  if (for_types_) return {};
  if (slots_.empty()) slots_.reserve(6);  // Few take more.
  transforms_ += slot.transform ? 1 : 0;
  slots_.push_back(std::move(slot));
  return {static_cast<int>(slots_.size() - 1)};
}

Operand Step::input(const Tensor& x) { return x.defined() ? input(x, x.dtype()) : Operand(); }

Operand Step::input(const Tensor& x, DType as) {
  return x.defined() ? input(x, TensorType::contiguous(as, x.sizes())) : Operand();
}

Operand Step::input(const Tensor& x, const TensorType& as) {
  if (!x.defined() || for_types_) return {};
  const Operand given = add({.kind = Step::Slot::Kind::Input, .tensor = x});
  if (same_layout(x.type(), as)) return given;
  const auto copied = [&](Operand from, const TensorType& source, const TensorType& target) {
    return derive(from, fmt::format("{}{}", target, target.strides), bytes_of(target), StridedCopy(target, source));
  };
  // Converting takes a call for each row, so short rows are brought into their order first.
  const TensorType ordered{x.dtype(), as.sizes, as.strides};
  constexpr int64_t kFewElements = 1024;
  constexpr int64_t kLongestShortRow = 8;
  const auto has_short_rows = [&] {
    return StridedLoop(as.sizes, {as.strides, broadcast_strides(x.type(), as.sizes)}).sizes().back() <=
           kLongestShortRow;
  };
  if (as.dtype == x.dtype() || extent(as) <= kFewElements || !is_dense(as) || !has_short_rows())
    return copied(given, x.type(), as);
  return copied(copied(given, x.type(), ordered), ordered, as);
}

Operand Step::update(const Tensor& x) {
  has_elements_ = has_elements_ || x.numel() > 0;
  return add({.kind = Step::Slot::Kind::Updated, .tensor = x});
}

Operand Step::derive(Operand from, const std::string& packing_format, int64_t bytes, Transform transform) {
  if (for_types_) return {};
  Slot& source = slots_[from.index];
  source.intermediate = true;
  return add({Step::Slot::Kind::Derived, source.tensor, from.index, bytes, std::move(transform),
              source.packing_format + "/" + packing_format});
}

Operand Step::output(DType dtype, const Dims& sizes) { return output(dtype, sizes, dtype); }

Operand Step::output(DType dtype, const Dims& sizes, DType as) {
  return output(TensorType::contiguous(dtype, sizes), TensorType::contiguous(as, sizes));
}

Operand Step::output(const TensorType& type, const TensorType& as) {
  check_allocatable(bytes_of(type));  // Before the primitive makes tables for sizes that can never be.
  const int number = results_.size();
  const TensorType& actual = placed_.empty() ? type : placed_[number].type();
  results_.push_back({type, as.strides});
  has_elements_ = has_elements_ || extent(type) > 0;
  const Operand result = add({.kind = Step::Slot::Kind::Result, .link = number});
  if (for_types_ || same_layout(actual, as)) return result;
  return add({.kind = Step::Slot::Kind::Staged,
              .link = result.index,
              .bytes = bytes_of(as),
              .transform = StridedCopy(actual, as)});
}

Operand Step::scratch(int64_t bytes) { return add({.kind = Step::Slot::Kind::Scratch, .bytes = bytes}); }

void Step::execute(void* const* pointers) const {
  if (!needs_kernel()) return;
  if (transforms_ == 0) return kernel_(Memory(pointers));
  for (size_t i = 0; i < slots_.size(); ++i) {
    const Slot& slot = slots_[i];
    if (slot.kind == Step::Slot::Kind::Derived && slot.transform) slot.transform(pointers[i], pointers[slot.link]);
  }
  kernel_(Memory(pointers));
  for (size_t i = 0; i < slots_.size(); ++i) {
    const Slot& slot = slots_[i];
    if (slot.kind == Step::Slot::Kind::Staged) slot.transform(pointers[slot.link], pointers[i]);
  }
}

void Step::shrink() {
  RecycledVector<Result>().swap(results_);
  if (transforms_ == 0) RecycledVector<Slot>().swap(slots_);
}

Value Step::run_once() const {
  RecycledVector<Tensor> results;
  results.reserve(results_.size());
  for (const Result& result : results_) results.push_back(Tensor::empty(result.type));

  RecycledVector<std::shared_ptr<std::byte>> temporaries;
  RecycledVector<void*> pointers;
  pointers.reserve(slots_.size());
  for (const Slot& slot : slots_) {
    if (slot.kind == Step::Slot::Kind::Updated) {
      pointers.push_back(slot.tensor.mutable_bytes());
    } else if (slot.kind == Step::Slot::Kind::Input || slot.kind == Step::Slot::Kind::Result) {
      pointers.push_back(
          const_cast<void*>((slot.kind == Step::Slot::Kind::Input ? slot.tensor : results[slot.link]).bytes()));
    } else {
      pointers.push_back(temporaries.emplace_back(allocate(slot.bytes)).get());
    }
  }
  // A composite may call primitives any number of times.
  constexpr int64_t kCostOfPreparing = 4096;
  checkpoint(kCostOfPreparing + (results.empty() ? 0 : results[0].numel()));
  execute(pointers.data());
  return results.empty() ? Value() : pack_results(results);
}

}  // namespace rush::ops
