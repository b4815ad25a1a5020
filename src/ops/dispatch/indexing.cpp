#include "rushlight/ops/indexing.h"

#include <algorithm>

#include "base/check.h"
#include "core/copy.h"
#include "core/format.h"
#include "core/layout.h"
#include "core/overlap.h"
#include "ops/aten/tensor/indices.h"
#include "ops/dispatch/dispatch.h"
#include "ops/dispatch/observed.h"
#include "ops/dispatch/subscript.h"
#include "rushlight/ops/functions.h"

namespace rush {
namespace ops {

int64_t dims_taken(const Index& index) {
  if (const auto* tensor = std::get_if<Tensor>(&index)) return is_mask(*tensor) ? tensor->dim() : 1;
  return std::holds_alternative<int64_t>(index) || std::holds_alternative<rush::Slice>(index) ? 1 : 0;
}

Indices spell_out(const Indices& indices, int64_t rank) {
  int64_t taken = 0;
  for (const Index& index : indices) taken += dims_taken(index);
  check<IndexingError>(taken <= rank, "there are too many indices: they take {} dimensions of {}", taken, rank);

  Indices spelled;
  spelled.reserve(indices.size());
  bool had_ellipsis = false;
  for (const Index& index : indices) {
    const auto* tensor = std::get_if<Tensor>(&index);
    if (std::holds_alternative<Ellipsis>(index)) {
      check<IndexingError>(!std::exchange(had_ellipsis, true), "there can be only one ellipsis among the indices");
      spelled.insert(spelled.end(), rank - taken, rush::Slice{});
    } else if (tensor != nullptr && !is_mask(*tensor)) {
      check<IndexingError>(tensor->defined() && is_integer(tensor->dtype()),
                           "a tensor that indexes must hold integers or bools");
      spelled.push_back(tensor->dim() == 0 ? Index(call<int64_t>("aten::item", *tensor)) : index);
    } else {
      spelled.push_back(index);
    }
  }
  return spelled;
}

bool selects_view(const Indices& indices) {
  return std::ranges::none_of(indices, [](const Index& index) { return std::holds_alternative<Tensor>(index); });
}

}  // namespace ops

namespace {

/// Indexing in PyTorch's two stages: ints, slices and new axes take a view, and then the tensors index that.
struct Selection {
  Selection(const Tensor& x, const Indices& indices) : view(x) {
    int64_t dim = 0;
    int64_t first_free = 0;  // The dimension that the next of `tensors` would index.
    for (const Index& index : ops::spell_out(indices, x.dim())) {
      if (const auto* position = std::get_if<int64_t>(&index)) {
        view = select(view, dim, *position);
      } else if (const auto* range = std::get_if<Slice>(&index)) {
        const bool whole = !range->start && !range->stop && range->step == 1;
        if (!whole) view = slice(view, dim, range->start, range->stop, range->step);
        ++dim;
      } else if (const auto* tensor = std::get_if<Tensor>(&index)) {
        const bool is_flag = tensor->dim() == 0;
        if (is_flag) view = unsqueeze(view, dim);
        tensors.resize(tensors.size() + dim - first_free);
        tensors.push_back(is_flag ? unsqueeze(*tensor, 0) : *tensor);
        first_free = dim += ops::dims_taken(tensors.back());
      } else {
        view = unsqueeze(view, dim++);
      }
    }
  }

  Tensor view;
  std::vector<Tensor> tensors;  ///< As `aten::index` takes them.
};

template <typename Work>
auto blaming_indices(const Work& work) {
  try {
    return work();
  } catch (const UnsupportedError&) {
    throw;
  } catch (const Error& error) {
    throw IndexingError(error.what());
  }
}

/// `aten::index_put_` computes a whole new tensor and copies it back, as plans and gradients need it to. This touches
/// only the elements picked, which is what a buffer larger than memory needs. Returns false if the layout forbids it.
bool put_directly(const Selection& selection, const Tensor& values) {
  const Tensor& x = selection.view;
  if (is_expanded(x.type()) || is_quantized(x.dtype())) return false;
  const auto index = blaming_indices([&] { return ops::FlatIndex(x, selection.tensors); });
  const int64_t count = index.positions.numel();
  if (index.flat.storage() != x.storage() || count == 0 || x.numel() == 0) return false;

  const Tensor spread = expand(overlap(x, values) ? clone(values) : values, index.result_sizes);
  const Tensor source = reshape(spread, index.flat.sizes().with(index.dim, count));
  const StridedCopy copy(select(index.flat, index.dim, 0).type(), select(source, index.dim, 0).type());
  const std::vector<int64_t> positions = index.positions.to_vector<int64_t>();
  auto* to = static_cast<std::byte*>(index.flat.mutable_bytes());
  const auto* from = static_cast<const std::byte*>(source.bytes());
  const int64_t to_step = index.flat.stride(index.dim) * size_of(x.dtype());
  const int64_t from_step = source.stride(index.dim) * size_of(source.dtype());
  for (int64_t i = 0; i < count; ++i) copy(to + positions[i] * to_step, from + i * from_step);
  return true;
}

/// A value may have more dimensions than its place, if the extra ones lead and are of size 1.
Tensor without_leading_ones(Tensor value, int64_t rank) {
  while (value.dim() > rank && value.size(0) == 1) value = squeeze(value, 0);
  return value;
}

/// The rank of what the tensors of a selection pick.
int64_t picked_rank(const Selection& selection) {
  int64_t kept = selection.view.dim();
  int64_t added = 0;
  for (const Tensor& tensor : selection.tensors) {
    if (!tensor.defined()) continue;
    kept -= ops::dims_taken(tensor);
    added = std::max(added, ops::is_mask(tensor) ? 1 : tensor.dim());
  }
  return kept + added;
}

}  // namespace

Tensor index(const Tensor& x, const Indices& indices) {
  return blaming_indices([&] {
    const Selection selection(x, indices);
    if (!selection.tensors.empty()) return ops::call("aten::index", selection.view, selection.tensors);
    return selection.view.identity() == x.identity() ? ops::call("aten::alias", x) : selection.view;
  });
}

void index_put_(const Tensor& x, const Indices& indices, const Value& value) {
  if (!value.is_tensor() && !value.is_number()) fail("a tensor's elements can't be set to {}", describe(value));
  const Selection selection = blaming_indices([&] { return Selection(x, indices); });
  const Tensor values =
      value.is_tensor() ? without_leading_ones(value.tensor(), picked_rank(selection)) : full({}, value, x.dtype());
  if (selection.tensors.empty()) {
    ops::call(values.dim() == 0 ? "aten::fill_" : "aten::copy_", selection.view, value.is_tensor() ? values : value);
    return;
  }
  // A number under a mask is one vectorised pass in the table.
  const bool fills_mask = values.dim() == 0 && ops::is_mask(selection.tensors.back());
  const bool observed = ops::calls_are_observed() || ops::has_history(x) || ops::has_history(values);
  if (fills_mask || observed || !put_directly(selection, values)) {
    ops::call("aten::index_put_", selection.view, selection.tensors, to(values, x.dtype()));
  }
}

}  // namespace rush
