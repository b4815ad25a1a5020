#include "base/parallel.h"
#include "ops/dispatch/compute.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

/// It probes the elements that PyTorch does, which decides the answer if the sequence holds NaN or isn't sorted.
template <typename T>
int64_t insertion_point(const T* sorted, int64_t length, T value, bool right) {
  int64_t low = 0;
  for (int64_t high = length; low < high;) {
    const int64_t middle = low + (high - low) / 2;
    if (right ? sorted[middle] > value : sorted[middle] >= value) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

void prepare_search(Step& step, const Tensor& sorted, const Tensor& x, bool right, DType dtype) {
  const int64_t batch = sorted.dim() - 1;
  check(batch == 0 ||
            (batch > 0 && x.dim() == sorted.dim() && x.sizes().slice(0, batch) == sorted.sizes().slice(0, batch)),
        "the sorted sequence {} must be a vector, or match the values {} in all but the last dimension", sorted.sizes(),
        x.sizes());
  require_same_dtype(x, sorted, "sorted sequence");
  const int64_t length = sorted.size(-1);
  const int64_t per_row = batch == 0 ? x.numel() : x.size(-1);
  Reals::visit(x.dtype(), [&]<typename T>() {
    const Operand rows = step.input(sorted, dtype_of<T>());
    const Operand values = step.input(x, dtype_of<T>());
    const Operand out = step.output(dtype, x.sizes(), DType::Int64);
    step.run([=, count = x.numel()](const Memory& m) {
      parallel_each(count, 32, [&](int64_t i) {
        m.get<int64_t>(out)[i] =
            insertion_point(m.get<T>(rows) + i / per_row * length, length, m.get<T>(values)[i], right);
      });
    });
  });
}

Tensor as_dtype(const Value& operand, DType dtype) { return to(as_tensor(operand, dtype), dtype); }

Tensor search(const Tensor& sorted, const Value& values, bool narrow, bool right) {
  const DType common = result_type({sorted, values});
  return call("rush::search", to(sorted, common), as_dtype(values, common), right,
              narrow ? DType::Int32 : DType::Int64);
}

Tensor searchsorted(const Tensor& sequence, const Value& values, bool narrow, bool right,
                    const std::optional<std::string>& side, const Tensor& sorter) {
  check(!side || side == "left" || side == "right", "side must be 'left' or 'right', but it is '{}'",
        side.value_or(""));
  check(side != "left" || !right, "side='left' contradicts right=True");
  check(!sorter.defined() || sorter.sizes() == sequence.sizes(), "the sorter must have the shape of the sequence, {}",
        sequence.sizes());
  return search(sorter.defined() ? gather(sequence, -1, sorter) : sequence, values, narrow, right || side == "right");
}

Tensor bucketize(const Value& values, const Tensor& boundaries, bool narrow, bool right) {
  check(boundaries.dim() == 1, "the boundaries {} must have one dimension", boundaries.sizes());
  return search(boundaries, values, narrow, right);
}

Tensor is_in(const Value& elements, const Value& candidates, Unused, bool invert) {
  const DType common = result_type({elements, candidates});
  const Tensor x = as_dtype(elements, common);
  Tensor set = flatten(as_dtype(candidates, common));
  if (set.numel() == 0) return full(x.sizes(), invert, DType::Bool);
  const auto sorted = [](const Tensor& values) { return call("aten::msort", values); };
  // NaN equals nothing and would mislead the search, so the least candidate takes its place.
  if (is_floating(common)) set = where(eq(set, set), set, select(sorted(set), 0, 0));
  set = sorted(set);
  const Tensor nearest = call("aten::take", set, minimum(search(set, x, false, false), set.numel() - 1));
  return invert ? ne(x, nearest) : eq(x, nearest);
}

}  // namespace

void define_searches(Definitions& ops) {
  ops.primitive("rush::search(Tensor sorted, Tensor values, bool right, ScalarType dtype) -> Tensor", prepare_search);
  ops.composite(
      "aten::searchsorted(Tensor sorted_sequence, Tensor|Scalar self, *, bool out_int32=False, bool right=False, "
      "str? side=None, Tensor? sorter=None) -> Tensor",
      searchsorted);
  ops.composite(
      "aten::bucketize(Tensor|Scalar self, Tensor boundaries, *, bool out_int32=False, bool right=False) -> Tensor",
      bucketize);
  for (const char* operands : {"Tensor elements, Tensor test_elements", "Tensor elements, Scalar test_element",
                               "Scalar element, Tensor test_elements"}) {
    ops.composite(fmt::format("aten::isin({}, *, bool assume_unique=False, bool invert=False) -> Tensor", operands),
                  is_in);
  }
}

}  // namespace rush::ops
