#include "ops/aten/tensor/growing.h"

#include "base/budget.h"
#include "base/context.h"
#include "base/memory.h"
#include "core/copy.h"
#include "core/deferred_copy.h"
#include "core/layout.h"
#include "core/storage.h"
#include "ops/aten/tensor/memory_format.h"
#include "ops/dispatch/arguments.h"
#include "ops/dispatch/step.h"

namespace rush::ops {
namespace {

/// Elements of a stretch.
struct Located {
  Stretch stretch;
  TensorType type;  ///< With strides in the memory of its rows.
  int64_t offset;

  Tensor tensor() const { return {stretch.rows->memory.storage(), type, offset}; }
};

/// Where a view of `x`'s storage lies in that storage's source. Nothing if one of its dimensions crosses from row to
/// row.
std::optional<Located> locate(const Tensor& x, const TensorType& view) {
  DeferredCopy* deferred = x.storage()->deferred();
  std::optional<Stretch> stretch = deferred != nullptr && x.numel() > 0 ? deferred->source() : std::nullopt;
  if (!stretch || stretch->rows->memory.dtype() != view.dtype) return std::nullopt;
  const int64_t sizes[] = {stretch->rows->memory.size(0), stretch->repeats, stretch->length};
  const int64_t dense[] = {stretch->repeats * stretch->length, stretch->length, 1};
  const int64_t actual[] = {stretch->rows->memory.size(1), 0, 1};

  Located located{*std::move(stretch), view, 0};
  located.offset = located.stretch.begin;
  int64_t reached[3];
  for (int level = 0; level < 3; ++level) {
    reached[level] = x.offset() / dense[level] % sizes[level];
    located.offset += reached[level] * actual[level];
  }
  for (int64_t d = 0; d < view.sizes.size(); ++d) {
    const int64_t stride = view.strides[d];
    if (view.sizes[d] == 1 || stride == 0) continue;
    const int level = stride % dense[0] == 0 ? 0 : stride % dense[1] == 0 ? 1 : 2;
    reached[level] += (view.sizes[d] - 1) * (stride / dense[level]);
    if (reached[level] >= sizes[level]) return std::nullopt;
    located.type.strides[d] = stride / dense[level] * actual[level];
  }
  return located;
}

/// The strides of a tensor whose dimensions before `dim` count rows, and whose others are dense within a row.
Dims strides_over_rows(const Dims& sizes, int64_t dim, int64_t capacity) {
  Dims strides = contiguous_strides(sizes);
  for (int64_t d = dim - 1, stride = capacity; d >= 0; stride *= sizes[d--]) strides[d] = stride;
  return strides;
}

/// The stretch that is those elements, if they lie so in all of the rows.
std::optional<Stretch> as_stretch(const Located& x, int64_t dim) {
  const Tensor& memory = x.stretch.rows->memory;
  const Dims& sizes = x.type.sizes;
  if (sizes.slice(0, dim).product() != memory.size(0) ||
      !lies_as(x.type, strides_over_rows(sizes, dim, memory.size(1))))
    return std::nullopt;
  return Stretch{x.stretch.rows, x.offset, sizes.slice(dim).product()};
}

Tensor deferred_tensor(Stretch stretch, const TensorType& type) {
  const int64_t bytes = type.sizes.product() * size_of(type.dtype);
  return {make_recycled<Storage>(bytes, std::make_unique<DeferredCopy>(std::move(stretch))), type, 0};
}

void copy_into_rows(const GrowingRows& rows, int64_t at, const Tensor& x, int64_t dim) {
  const TensorType to{x.dtype(), x.sizes(), strides_over_rows(x.sizes(), dim, rows.memory.size(1))};
  StridedCopy(to, x.type()).overwrite(rows.memory.storage()->data() + at * size_of(x.dtype()), x.bytes());
}

/// Whether it adds a little to the end of a tensor, and has a contiguous result.
bool is_append(const Tensor& old, const Tensor& added, int64_t dim) {
  constexpr int64_t kLeastGrowthFactor = 4;
  constexpr int64_t kFewestElements = 256;  // Copying fewer takes no longer than keeping track of them.
  if (old.numel() < kFewestElements) return false;
  if (old.dtype() != added.dtype() || old.dim() != added.dim() || added.numel() == 0) return false;
  if (dim < 0 || dim >= old.dim() || added.sizes().with(dim, old.size(dim)) != old.sizes()) return false;
  return added.size(dim) <= old.size(dim) / kLeastGrowthFactor && !has_channels_innermost(old.type());
}

Tensor append(const Tensor& old, const Tensor& added, int64_t dim) {
  const auto type = TensorType::contiguous(old.dtype(), old.sizes().with(dim, old.size(dim) + added.size(dim)));
  const int64_t length = type.sizes.slice(dim).product();
  const std::optional<Located> located = locate(old, old.type());
  const Tensor addition = where_it_lies(added);
  if (std::optional<Stretch> stretch = located ? as_stretch(*located, dim) : std::nullopt) {
    // Of two calls that extend the same tensor, as two beams do, only the first finds the room behind it free.
    int64_t end = stretch->begin + stretch->length;
    const int64_t new_end = stretch->begin + length;
    if (new_end <= stretch->rows->memory.size(1) && stretch->rows->end.compare_exchange_strong(end, new_end)) {
      copy_into_rows(*stretch->rows, end, addition, dim);
      return deferred_tensor({std::move(stretch->rows), stretch->begin, length}, type);
    }
  }
  // Room for half as many again, in whole slices, so that each is aligned as the first.
  const int64_t capacity = length + type.sizes[dim] / 2 * type.strides[dim];
  auto rows = std::make_shared<GrowingRows>(old.dtype(), type.sizes.slice(0, dim).product(), capacity);
  copy_into_rows(*rows, 0, located ? located->tensor() : old, dim);
  copy_into_rows(*rows, old.size(dim) * type.strides[dim], addition, dim);
  rows->end = length;
  return deferred_tensor({std::move(rows), 0, length}, type);
}

Tensor join_growing(const Operator& cat, Args args) {
  const auto parts = args[0].items();
  if (parts.size() != 2 || !parts[0].is_tensor() || !parts[1].is_tensor()) return {};
  const Tensor& old = parts[0].tensor();
  const int64_t dim = args[1].to_int() < 0 ? args[1].to_int() + old.dim() : args[1].to_int();
  if (!is_append(old, parts[1].tensor(), dim)) return {};

  // Spare room would be wasted on a tensor that is appended to only once, or that is written to between appends.
  const Storage& storage = *old.storage();
  if (storage.deferred() != nullptr ? storage.deferred()->source().has_value() : storage.is_appended)
    return append(old, parts[1].tensor(), dim);
  Step step;
  cat.prepare(step, args);
  Tensor result = step.run_once().tensor();
  result.storage()->is_appended = storage.writes() == 0;
  return result;
}

/// A contiguous copy of a stretch that is broadcast along one dimension, between its rows and their elements.
Tensor repeat_growing(Args args) {
  const Tensor& x = args[0].tensor();
  if (x.storage()->deferred() == nullptr) return {};
  const TensorType type{unbox<DType>(args[1]), unbox<Dims>(args[2]), unbox<Dims>(args[3])};
  if (type.dtype != x.dtype() || type.sizes.size() != x.dim() || type.strides != contiguous_strides(type.sizes))
    return {};
  const Dims distinct = distinct_sizes(x.type());
  for (int64_t dim = 0; dim < x.dim(); ++dim) {
    if (type.sizes[dim] <= 1 || type.sizes.with(dim, 1) != distinct || x.sizes().with(dim, 1) != distinct) continue;
    if (x.size(dim) != 1 && x.size(dim) != type.sizes[dim]) break;
    const std::optional<Located> located = locate(x, {x.dtype(), distinct, x.strides()});
    std::optional<Stretch> stretch = located ? as_stretch(*located, dim) : std::nullopt;
    if (!stretch) break;
    check_allocatable(type.sizes.product(), size_of(type.dtype));
    stretch->repeats = type.sizes[dim];
    return deferred_tensor(*std::move(stretch), type);
  }
  return {};
}

/// A plan or a gradient must refer to the tensor itself.
bool may_stand_in(const Tensor& x) {
  return x.storage()->deferred() != nullptr && context().recorder == nullptr && !x.requires_grad();
}

}  // namespace

Tensor run_on_growing(const Operator& op, Args args) {
  using namespace std::string_view_literals;
  return op.name() == "aten::cat"sv    ? join_growing(op, args)
         : op.name() == "rush::copy"sv ? repeat_growing(args)
                                       : Tensor();
}

Tensor where_it_lies(const Tensor& x) {
  const std::optional<Located> located = may_stand_in(x) ? locate(x, x.type()) : std::nullopt;
  return located ? located->tensor() : x;
}

Tensor distinct_heads(const Tensor& x) {
  const std::optional<Stretch> stretch = may_stand_in(x) ? x.storage()->deferred()->source() : std::nullopt;
  if (!stretch || x.dim() != 4 || stretch->repeats == 1 || x.size(1) % stretch->repeats != 0) return {};
  const int64_t repeats = stretch->repeats;
  const TensorType grouped{x.dtype(), Dims{x.size(0), x.size(1) / repeats, repeats, x.size(2), x.size(3)},
                           Dims{x.stride(0), repeats * x.stride(1), x.stride(1), x.stride(2), x.stride(3)}};
  std::optional<Located> located = locate(x, grouped);
  if (!located || located->type.strides[2] != 0) return {};
  for (Dims* dims : {&located->type.sizes, &located->type.strides}) *dims = dims->slice(0, 2) + dims->slice(3);
  return located->tensor();
}

}  // namespace rush::ops
