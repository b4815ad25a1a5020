#include "ops/autograd/gradient_sum.h"

#include <utility>

#include "base/context.h"
#include "base/parallel.h"
#include "core/layout.h"
#include "core/storage.h"
#include "kernels/pointwise.h"
#include "ops/aten/tensor/memory_format.h"
#include "ops/dispatch/dispatch.h"
#include "rushlight/ops/functions.h"

namespace rush::autograd {

void GradientSum::add(Tensor gradient) {
  is_writable_ = false;
  if (!total_.defined()) {
    total_ = std::move(gradient);
  } else if (claim(total_)) {
    add_in_place(total_, gradient);
  } else if (claim(gradient)) {
    add_in_place(gradient, total_);
    total_ = std::move(gradient);
  } else {
    total_ = total_ + gradient;
  }
}

bool GradientSum::add_slice(const Tensor& gradient, const Dims& sizes, int64_t dim, int64_t start) {
  if (slices_ == nullptr) slices_ = std::make_unique<Slices>(Slices{sizes, dim});
  if (slices_->dim != dim) return false;
  std::map<int64_t, Tensor>& parts = slices_->by_start;
  const auto after = parts.lower_bound(start + gradient.size(dim));
  if (after != parts.begin()) {
    auto& [its_start, before] = *std::prev(after);
    const bool is_same_part = its_start == start && before.size(dim) == gradient.size(dim);
    if (is_same_part) before = before + gradient;
    if (its_start + before.size(dim) > start) return is_same_part;
  }
  parts.emplace_hint(after, start, gradient);
  return true;
}

const Tensor& GradientSum::writable(const TensorType& layout) {
  if (!is_writable_ || total_.type() != layout)
    total_ = claim_or_copy(total_.defined() ? std::exchange(total_, {}) : zeros({}, layout.dtype), layout);
  is_writable_ = true;
  return total_;
}

Tensor GradientSum::take() {
  if (const std::unique_ptr<Slices> slices = std::move(slices_)) {
    const Tensor zero = zeros({}, slices->by_start.begin()->second.dtype());
    std::vector<Tensor> parts;
    int64_t end = 0;
    const auto fill_up_to = [&](int64_t start) {
      if (start > end) parts.push_back(expand(zero, slices->sizes.with(slices->dim, start - end)));
    };
    for (const auto& [start, part] : slices->by_start) {
      fill_up_to(start);
      end = start + parts.emplace_back(part).size(slices->dim);
    }
    fill_up_to(slices->sizes[slices->dim]);
    add(cat(parts, slices->dim));
  }
  is_writable_ = false;
  return std::exchange(total_, {});
}

bool claim(Tensor& gradient) {
  Storage& storage = *gradient.storage();
  if (context().grad_enabled || context().recorder != nullptr || storage.role() != Storage::Role::None ||
      storage.access() != Storage::Access::Private || storage.history() != nullptr)
    return false;
  if (gradient.numel() * size_of(gradient.dtype()) != storage.size() || !is_dense(gradient.type())) return false;
  // Handles to one tensor count once, so this one has to become a tensor of its own.
  gradient = Tensor(gradient.storage(), gradient.type());
  return gradient.storage().use_count() == 1;
}

Tensor claim_or_copy(Tensor gradient, const TensorType& layout) {
  if (gradient.sizes() != layout.sizes || !lies_as(gradient.type(), layout.strides) || !claim(gradient)) {
    return ops::copy_as(gradient, layout);
  }
  return {gradient.storage(), layout};
}

void add_in_place(const Tensor& total, const Tensor& gradient) {
  const bool is_on_host = total.storage()->device() == nullptr && gradient.storage()->device() == nullptr;
  if (!is_on_host || context().recorder != nullptr || total.dtype() != DType::Float32 || !is_dense(total.type()) ||
      !lies_as(gradient.type(), total.strides())) {
    return copy_(total, total + gradient);
  }
  auto* to = total.mutable_data<float>();
  const auto* from = gradient.data<float>();
  parallel_for(total.numel(), 1, [&](int64_t begin, int64_t end) {
    kernels::binary(kernels::Binary::Add, {to + begin}, {from + begin}, to + begin, end - begin);
  });
}

Tensor reduced_to(const Tensor& gradient, const Dims& sizes, DType dtype) {
  Tensor result = is_complex(gradient.dtype()) && !is_complex(dtype) ? ops::call("aten::real", gradient) : gradient;
  if (result.sizes() == sizes) return to(result, dtype);

  const int64_t added = result.dim() - sizes.size();
  Dims summed;
  for (int64_t d = 0; d < result.dim(); ++d) {
    if (result.size(d) != 1 && (d < added || sizes[d - added] == 1)) summed.push_back(d);
  }
  if (!summed.empty()) result = sum(result, summed, true);
  if (added > 0) result = view(result, result.sizes().slice(added));
  return expand(to(result, dtype), sizes);
}

}  // namespace rush::autograd
