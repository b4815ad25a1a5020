#include <algorithm>

#include "base/blocks.h"
#include "base/parallel.h"
#include "base/watchdog.h"
#include "kernels/bags.h"
#include "ops/aten/tensor/indices.h"
#include "ops/dispatch/compute.h"
#include "ops/dispatch/define.h"
#include "ops/dispatch/modes.h"

namespace rush::ops {
namespace {

void require_table(const Tensor& weight) {
  check(weight.dim() == 2, "the weight {} must have 2 dimensions", weight.sizes());
}

Tensor embedding(const Tensor& weight, const Tensor& indices, Unused, Unused, Unused) {
  require_table(weight);
  return view(index_select(weight, 0, flatten(indices)), indices.sizes() + Dims{weight.size(1)});
}

Tensor renormalised(const Tensor& weight, const Tensor& indices, double max_norm, double order) {
  require_table(weight);
  const Tensor positions = ravel_index({flatten(indices)}, {weight.size(0)});
  return call("aten::index_copy", weight, 0, positions,
              call("aten::renorm", index_select(weight, 0, positions), order, 0, max_norm));
}

Tensor one_hot(const Tensor& x, int64_t classes) {
  check(x.dtype() == DType::Int64, "the input must be int64, but it is {}", x.type());
  if (classes == -1) {
    check(x.numel() > 0, "the number of classes can't be told from an empty tensor");
    classes = checked_add(call<int64_t>("aten::item", call("aten::max", x)), 1);
  }
  check(classes > 0, "the number of classes must be positive, but it is {}", classes);
  return call("aten::scatter", zeros(x.sizes() + Dims{classes}, DType::Int64), -1, unsqueeze(x, -1), 1);
}

/// Pools the rows of a table that each run of indices names.
struct Bags {
  BagMode mode;
  int64_t bags, entries, rows, width, padding;
  bool has_last_offset;
  Operand table, indices, offsets, scales, pooled, bag_of_entry, counts, winners;

  template <typename T>
  void pool(const Memory& m, int64_t bag) const {
    const int64_t begin = m.get<int64_t>(offsets)[bag];
    const int64_t end = bag + 1 < bags || has_last_offset ? m.get<int64_t>(offsets)[bag + 1] : entries;
    const int64_t* named = m.get<int64_t>(indices);
    int64_t* owners = m.get<int64_t>(bag_of_entry);
    int64_t count = 0;
    for (int64_t entry = begin, limit = rows, skipped = padding; entry < end; ++entry) {
      count += checked_index(named[entry], limit) != skipped ? 1 : 0;
      owners[entry] = bag;
    }
    m.get<int64_t>(counts)[bag] = count;
    if (mode != BagMode::Max) m.get<int64_t>(winners)[bag] = count;
    if (width == 0) return;

    const T* values = m.get<T>(table);
    const T* factors = m.get<T>(scales);
    T* out = m.get<T>(pooled) + bag * width;
    const T divisor = mode == BagMode::Mean && count > 0 ? count : 1;
    if constexpr (std::is_same_v<T, float>) {
      constexpr int64_t kMostUnwatched = 1 << 24;  // The values that a few milliseconds sum.
      if (mode != BagMode::Max && count > 0 && (end - begin) * width <= kMostUnwatched) {
        return kernels::sum_bag({values, width, named + begin, factors != nullptr ? factors + begin : nullptr,
                                 end - begin, entries - begin, padding},
                                divisor, out);
      }
    }
    std::fill_n(out, width, 0);
    int64_t* winner = mode == BagMode::Max ? m.get<int64_t>(winners) + bag * width : nullptr;
    if (mode == BagMode::Max) std::fill_n(winner, width, 0);
    for (int64_t entry = begin, seen = 0; entry < end; ++entry) {
      const int64_t index = named[entry];
      if (index == padding) continue;
      if (seen % 64 == 0) checkpoint(64 * width);
      const T* row = values + index * width;
      if (mode == BagMode::Max) {
        // Without a branch, which would be unpredictable.
        fill_in_blocks(winner, width, [&](int64_t i, int64_t j) {
          const int64_t wins = -static_cast<int64_t>(seen == 0 || row[i + j] > out[i + j]);
          return (index & wins) | (winner[i + j] & ~wins);
        });
        if (seen == 0) std::copy_n(row, width, out);
        fill_in_blocks(out, width, [&](int64_t i, int64_t j) { return std::max(out[i + j], row[i + j]); });
      } else {
        const T factor = factors != nullptr ? factors[entry] : 1;
        fill_in_blocks(out, width, [&](int64_t i, int64_t j) { return out[i + j] + factor * row[i + j]; });
      }
      ++seen;
    }
    if (divisor != 1) fill_in_blocks(out, width, [&](int64_t i, int64_t j) { return out[i + j] / divisor; });
  }

  template <typename T>
  void run(const Memory& m) const {
    const int64_t* first = m.get<int64_t>(offsets);
    const int64_t* last = first + bags + (has_last_offset ? 1 : 0);
    check(first == last || (*first == 0 && std::is_sorted(first, last) && last[-1] <= entries),
          "the offsets must rise from 0 to at most the number of indices, {}", entries);
    const int64_t in_bags = bags == 0 ? 0 : has_last_offset ? last[-1] : entries;
    std::fill_n(m.get<int64_t>(bag_of_entry) + in_bags, entries - in_bags, 0);
    parallel_each(bags, (entries / std::max<int64_t>(bags, 1) + 1) * width, [&](int64_t bag) { pool<T>(m, bag); });
  }
};

/// The results after the first serve PyTorch's backward pass. It leaves some of them unfilled, depending on its kernel.
void prepare_embedding_bag(Step& step, const Tensor& weight, const Tensor& indices, const Tensor& offsets, Unused,
                           int64_t mode_number, Unused, const Tensor& scales, bool has_last_offset, int64_t padding) {
  require_table(weight);
  require_floating(weight, "weight");
  require_index_dtype(indices);
  require_index_dtype(offsets);
  require_same_dtype(weight, scales, "per_sample_weights");
  check(mode_number >= 0 && mode_number <= 2, "there is no mode {}", mode_number);
  const auto mode = static_cast<BagMode>(mode_number);
  check(indices.dim() == 1 && offsets.dim() == 1, "the indices {} and the offsets {} must be vectors", indices.sizes(),
        offsets.sizes());
  check(!has_last_offset || offsets.numel() > 0, "include_last_offset needs at least one offset");
  check(!scales.defined() || (mode == BagMode::Sum && scales.sizes() == indices.sizes()),
        "per_sample_weights need the mode 'sum', and the shape of the indices, {}", indices.sizes());

  const DType real = compute_dtype(weight.dtype());
  const DType whole = promote(indices.dtype(), offsets.dtype());
  const int64_t count = offsets.numel() - (has_last_offset ? 1 : 0);
  const Dims sizes = {count, weight.size(1)};
  const Bags bags{.mode = mode,
                  .bags = count,
                  .entries = indices.numel(),
                  .rows = weight.size(0),
                  .width = weight.size(1),
                  .padding = padding,
                  .has_last_offset = has_last_offset,
                  .table = step.input(weight, real),
                  .indices = step.input(indices, DType::Int64),
                  .offsets = step.input(offsets, DType::Int64),
                  .scales = step.input(scales, real),
                  .pooled = step.output(weight.dtype(), sizes, real),
                  .bag_of_entry = step.output(whole, indices.sizes(), DType::Int64),
                  .counts = step.output(whole, {count}, DType::Int64),
                  .winners = step.output(whole, mode == BagMode::Max ? sizes : Dims{count}, DType::Int64)};
  Floats::visit(real, [&]<typename T>() { step.run([bags](const Memory& m) { bags.run<T>(m); }); });
}

Value embedding_bag(const Tensor& weight, const Tensor& indices, const Tensor& offsets, Unused, int64_t mode, Unused,
                    const Tensor& scales, bool has_last_offset, std::optional<int64_t> padding) {
  require_table(weight);
  const int64_t rows = weight.size(0);
  check(!padding || (*padding >= -rows && *padding < rows), "padding_idx {} is out of range for {} rows",
        padding.value_or(0), rows);
  return call<Value>("aten::_embedding_bag", weight, indices, offsets, false, mode, false, scales, has_last_offset,
                     padding ? (*padding + rows) % rows : -1);
}

}  // namespace

void define_embeddings(Definitions& ops) {
  ops.composite(
      "aten::embedding(Tensor weight, Tensor indices, SymInt padding_idx=-1, bool scale_grad_by_freq=False, "
      "bool sparse=False) -> Tensor",
      embedding);
  ops.composite("aten::embedding_renorm(Tensor self, Tensor indices, float max_norm, float norm_type) -> Tensor",
                renormalised);
  ops.composite(
      "aten::_no_grad_embedding_renorm_(Tensor weight, Tensor input, float max_norm, float norm_type) -> Tensor",
      [](const Tensor& weight, const Tensor& indices, double max_norm, double order) {
        const Tensor table = call("aten::detach", weight);
        return call("aten::copy_", table, renormalised(table, indices, max_norm, order));
      });
  ops.composite("aten::one_hot(Tensor self, int num_classes=-1) -> Tensor", one_hot);

  constexpr std::string_view kBagSchema =
      "aten::{}(Tensor weight, Tensor indices, Tensor offsets, bool scale_grad_by_freq=False, int mode=0, "
      "bool sparse=False, Tensor? per_sample_weights=None, bool include_last_offset=False, {}) -> "
      "(Tensor, Tensor, Tensor, Tensor)";
  ops.primitive(fmt::format(kBagSchema, "_embedding_bag", "int padding_idx=-1"), prepare_embedding_bag);
  ops.alias("aten::_embedding_bag_forward_only", "aten::_embedding_bag");
  ops.composite(fmt::format(kBagSchema, "embedding_bag", "int? padding_idx=None"), embedding_bag);
}

}  // namespace rush::ops
