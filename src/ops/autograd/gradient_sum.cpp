#include "ops/autograd/gradient_sum.h"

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

const Tensor& GradientSum::writable(const TensorType& layout) {
  total_ = claim_or_copy(total_.defined() ? take() : zeros({}, layout.dtype), layout);
  return total_;
}

bool claim(Tensor& gradient) {
  Storage& storage = *gradient.storage();
  if (context().grad_enabled || storage.role() != Storage::Role::None || storage.access() != Storage::Access::Private ||
      storage.history() != nullptr)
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
  if (!is_on_host || total.dtype() != DType::Float32 || !is_dense(total.type()) ||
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
