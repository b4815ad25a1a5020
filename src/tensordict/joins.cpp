// Dicts that are larger than their sources.

#include "base/check.h"
#include "core/format.h"
#include "core/layout.h"
#include "ops/dispatch/dispatch.h"
#include "rushlight/ops/functions.h"
#include "tensordict/alignment.h"

namespace rush {

TensorDict stack(const std::vector<TensorDict>& dicts, int64_t dim) {
  const Dims batch = lazy_stack(dicts, dim).batch_size();
  const tensordict::Alignment all(dicts);
  return all.rebuild(batch, [&](size_t leaf) { return stack_leaves(all.items(leaf), wrap_dim(dim, batch.size())); });
}

TensorDict cat(const std::vector<TensorDict>& dicts, int64_t dim) {
  check(!dicts.empty() && dicts[0].batch_dims() > 0, "there must be dicts, with batch dimensions, to concatenate");
  dim = wrap_dim(dim, dicts[0].batch_dims());
  Dims batch = dicts[0].batch_size().with(dim, 0);
  for (const TensorDict& dict : dicts) {
    check(dict.batch_dims() == batch.size() && dict.batch_size().with(dim, 0) == batch.with(dim, 0),
          "the batch sizes {} and {} can't be joined along dimension {}", dicts[0].batch_size(), dict.batch_size(),
          dim);
    batch[dim] += dict.batch_size()[dim];
  }
  const tensordict::Alignment all(dicts);
  return all.rebuild(batch, [&](size_t leaf) {
    const tensordict::Joinable parts(all.items(leaf));
    return tensordict::Item(cat(parts.tensors, dim), parts.palette);
  });
}

TensorDict pad(const TensorDict& dict, const Dims& amounts, double value) {
  check(amounts.size() % 2 == 0 && amounts.size() <= 2 * dict.batch_dims(),
        "the padding {} must have two amounts for each of the first dimensions of {}", amounts, dict.batch_size());
  Dims batch = dict.batch_size();
  for (int64_t i = 0; i < amounts.size(); ++i) batch[i / 2] = checked_add(batch[i / 2], amounts[i]);
  const tensordict::Alignment all(dict);
  return all.rebuild(batch, [&](size_t leaf) {
    tensordict::Item item = all.item(leaf);
    Dims last_first = Dims::filled(2 * item.tensor.dim() - amounts.size(), 0);
    for (int64_t i = amounts.size() - 2; i >= 0; i -= 2) last_first = last_first + amounts.slice(i, i + 2);
    if (item.palette && !item.is_uniform()) {  // The padding holds None.
      const tensordict::Joinable both(std::vector{tensordict::Item::uniform({}, {}), item});
      item = tensordict::Item(both.tensors[1], both.palette);
    } else if (item.palette) {
      item = tensordict::Item::uniform(item.value(), item.tensor.sizes());
    }
    item.tensor = ops::call("aten::constant_pad_nd", item.tensor, last_first, item.palette ? 0 : value);
    return item;
  });
}

}  // namespace rush
