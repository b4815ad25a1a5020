#include "ops/autograd/views.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/context.h"
#include "core/format.h"
#include "core/layout.h"
#include "core/storage.h"
#include "core/view.h"
#include "ops/autograd/gradient_sum.h"
#include "ops/autograd/saved.h"
#include "ops/autograd/variable.h"
#include "ops/dispatch/dispatch.h"
#include "ops/dispatch/promotion.h"
#include "rushlight/ops/functions.h"

namespace rush::autograd {
namespace {

Tensor real_parts(const Tensor& x) { return is_complex(x.dtype()) ? ops::call("aten::view_as_real", x) : x; }

Tensor from_real_parts(const Tensor& x, DType dtype) {
  if (!is_complex(dtype)) return x;
  return ops::call("aten::view_as_complex", ops::call("aten::clone", x, kw("memory_format", 0)));
}

/// A vector for the `count` places from `origin` on, each with the sum of the values of the elements that lie there.
Tensor laid_out(const Tensor& values, const Region& region, int64_t origin, int64_t count) {
  Tensor memory = zeros({count}, values.dtype());
  if (region.may_overlap()) {
    return ops::call("aten::index_add", memory, 0, flatten(region.within(arange(count), origin)), flatten(values));
  }
  copy_(region.within(memory, origin), values);
  return memory;
}

/// The gradient of `whole` from that of any other region. Elements that share a place share its gradient equally.
Tensor through_memory(const Tensor& gradient, const Region& part, const Region& whole) {
  const int64_t origin = std::min(part.offset, whole.offset);
  const int64_t count = std::max(part.offset + extent(part.type), whole.offset + extent(whole.type)) - origin;
  Tensor memory = laid_out(gradient, part, origin, count);
  if (whole.may_overlap()) {
    memory = memory / maximum(laid_out(ones(whole.type.sizes, memory.dtype()), whole, origin, count), 1);
  }
  return whole.within(memory, origin);
}

class ViewGradFn final : public GradFn {
 public:
  ViewGradFn(Edge source, const Region& whole, const Region& part)
      : GradFn({std::move(source)}), dtype_(whole.type.dtype), whole_(whole.as_real()), part_(part.as_real()) {}

  std::shared_ptr<GradFn> copy(std::vector<Edge> inputs, std::span<const Tensor> /*saved*/) const override {
    const auto made = std::make_shared<ViewGradFn>(std::move(inputs[0]), whole_, part_);
    made->dtype_ = dtype_;
    return made;
  }

 private:
  void backward(std::span<Tensor> gradients, std::span<GradientSum* const> sums) override {
    const auto deliver = [&](const Tensor& x) { sums[0]->add(from_real_parts(x, dtype_)); };
    Tensor gradient = real_parts(std::exchange(gradients[0], {}));
    // The sum of nothing keeps these zeros on the tape, for a second derivative.
    if (gradient.numel() == 0 || whole_.type.sizes.contains(0))
      return deliver(zeros(whole_.type.sizes, gradient.dtype()) + sum(gradient));

    Region part = part_;
    if (is_expanded(part.type) && !part.rearranges(whole_)) {
      for (int64_t d = 0; d < part.type.sizes.size(); ++d) {
        if (part.type.strides[d] == 0) part.type.sizes[d] = 1;
      }
      gradient = reduced_to(gradient, part.type.sizes, gradient.dtype());
    }
    if (part.rearranges(whole_)) return deliver(rearranged(gradient, part, whole_));
    // Either way, the slices of a long sequence cost their own size each, and not that of the sequence.
    if (const std::optional<Slice> slice = is_complex(dtype_) ? std::nullopt : whole_.slice_like(part)) {
      if (sums[0]->add_slice(rearranged(gradient, part, slice->region), whole_.type.sizes, slice->dim, slice->start))
        return;
    }
    if (!can_add_in_place(part)) return deliver(through_memory(gradient, part, whole_));
    add_in_place(part.within(sums[0]->writable(whole_.type), whole_.offset), gradient);
  }

  bool can_add_in_place(const Region& part) const {
    return !context().grad_enabled && !is_complex(dtype_) && is_dense(whole_.type) && !part.may_overlap() &&
           part.offset >= whole_.offset && part.offset + extent(part.type) <= whole_.offset + extent(whole_.type);
  }

  DType dtype_;
  Region whole_;
  Region part_;
};

/// Its inputs are a family's contents before a write and what was written, and its result is the contents after.
class WriteGradFn final : public GradFn {
 public:
  WriteGradFn(Edge before, Edge source, Region base, Region target, DType source_dtype)
      : GradFn({std::move(before), std::move(source)}),
        base_(std::move(base)),
        target_(std::move(target)),
        source_dtype_(source_dtype) {}

  std::shared_ptr<GradFn> copy(std::vector<Edge> inputs, std::span<const Tensor> /*saved*/) const override {
    return std::make_shared<WriteGradFn>(std::move(inputs[0]), std::move(inputs[1]), base_, target_, source_dtype_);
  }

 private:
  void backward(std::span<Tensor> gradients, std::span<GradientSum* const> sums) override {
    const auto deliver = [&](const Tensor& x) { sums[1]->add(reduced_to(x, x.sizes(), source_dtype_)); };
    Tensor gradient = std::exchange(gradients[0], {});
    if (target_.rearranges(base_)) {
      if (sums[0] != nullptr) sums[0]->add(zeros(base_.type.sizes, base_.type.dtype));
      if (sums[1] != nullptr) deliver(rearranged(gradient, base_, target_));
      return;
    }
    gradient = claim_or_copy(std::move(gradient), base_.type);
    const int64_t bytes = target_.offset * size_of(target_.type.dtype) - base_.offset * size_of(base_.type.dtype);
    const Tensor written = view_of(gradient, target_.type, bytes / size_of(target_.type.dtype));
    if (sums[1] != nullptr) deliver(clone(written));
    if (sums[0] == nullptr) return;
    copy_(written, 0);
    sums[0]->add(std::move(gradient));
  }

  Region base_;
  Region target_;
  DType source_dtype_;
};

/// A family that has had no gradients knows none of its members, so its base is the whole storage.
Region first_base(const Tensor& target) {
  const int64_t size = target.storage()->size();
  if (target.numel() * size_of(target.dtype()) == size && is_dense(target.type())) return Region::of(target);
  const DType real = ops::real_dtype(target.dtype());
  return {TensorType::contiguous(real, {size / size_of(real)})};
}

}  // namespace

Edge view_edge(Edge source, const Region& whole, const Region& part) {
  return {std::make_shared<ViewGradFn>(std::move(source), whole, part)};
}

void follow(const Tensor& source, const Tensor& view) {
  const bool required = source.requires_grad();
  if (required && (!context().grad_enabled || ops::real_dtype(view.dtype()) != ops::real_dtype(source.dtype()))) {
    return start_family(view, {});
  }
  if (source.variable() && source.variable()->history) variable_of(view).history = source.variable()->history;
  if (!required) return;
  variable_of(view).is_view = true;
  if (Recorder* recorder = context().recorder) recorder->before_taping(source, Recorder::Taping::Read);
  variable_of(view).edge = view_edge(edge_of(source), Region::of(source), Region::of(view));
  variable_of(view).edits = history_of(source)->edits;
}

void check_writable(const Tensor& target) {
  const History* history = history_of(target).get();
  if (history == nullptr || history->edge.grad_fn == nullptr) return;
  check(!history->of_leaf,
        "the {} tensor is {}a leaf that requires gradients, so it can't be changed in place. Change it with gradients "
        "disabled, or change a clone",
        target.type(), target.is_leaf() ? "" : "a view of ");
  check<UnsupportedError>(target.requires_grad() || !is_differentiable(target.dtype()),
                          "gradients can't follow both {} and {} tensors in one storage", target.dtype(),
                          history->base.type.dtype);
}

void note_write(const Tensor& target, Edge source, DType source_dtype, Overwritten overwritten) {
  if (!is_differentiable(target.dtype()) || (source.grad_fn == nullptr && !target.requires_grad())) return;
  std::shared_ptr<History>& history = history_of(target);
  if (history == nullptr) history = std::make_shared<History>();
  if (history->edge.grad_fn == nullptr) history->base = first_base(target);

  const Region region = Region::of(target);
  const bool is_spent =
      overwritten == Overwritten::Consumed && source.grad_fn != nullptr && region.rearranges(history->base);
  history->edge = {std::make_shared<WriteGradFn>(is_spent ? Edge() : history->edge, std::move(source), history->base,
                                                 region, source_dtype)};
  ++history->edits;
  if (!history->is_data) Saved::drop_overwritten(*target.storage());
}

}  // namespace rush::autograd
