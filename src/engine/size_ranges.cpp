#include "engine/size_ranges.h"

#include <map>
#include <utility>
#include <vector>

#include "base/check.h"
#include "core/format.h"
#include "core/nested.h"
#include "rushlight/ops/functions.h"

namespace rush {
namespace {

// Each takes a plan, of some kilobytes for each instruction.
constexpr int64_t kMostSizes = 4096;

std::vector<Tensor> tensors_among(const Values& values) {
  std::vector<Tensor> tensors;
  for (const Value& value : values) for_each_tensor(value, [&](const Tensor& x) { tensors.push_back(x); });
  return tensors;
}

}  // namespace

void for_each_size(const Values& smallest, const Values& largest, FunctionRef<void(const Values&)> visit) {
  const std::vector<Tensor> lows = tensors_among(smallest);
  const std::vector<Tensor> highs = tensors_among(largest);
  check(lows.size() == highs.size(), "the smallest example has {} tensors, but the largest has {}", lows.size(),
        highs.size());
  for (size_t i = 0; i < largest.size(); ++i) {
    check(!largest[i].is_number() || equal(smallest[i], largest[i]),
          "the examples differ in a number, {} and {}, but only sizes can vary. Pass it as a tensor", repr(smallest[i]),
          repr(largest[i]));
  }
  std::map<std::pair<int64_t, int64_t>, int64_t> sizes;  // The present size in each range.
  int64_t count = 1;
  for (size_t i = 0; i < lows.size(); ++i) {
    const Tensor& low = lows[i];
    const Tensor& high = highs[i];
    bool fits = low.dtype() == high.dtype() && low.dim() == high.dim();
    for (int64_t d = 0; fits && d < low.dim(); ++d) {
      fits = low.size(d) <= high.size(d);
      if (fits && sizes.emplace(std::pair(low.size(d), high.size(d)), high.size(d)).second)
        count = checked_mul(count, high.size(d) - low.size(d) + 1);
    }
    check(fits, "the smallest example has a {} tensor, which isn't a part of the largest's {}", low.type(),
          high.type());
  }
  check(count <= kMostSizes, "the examples span {} combinations of sizes, and at most {} can be compiled", count,
        kMostSizes);

  for (; count > 0; --count) {
    size_t next = 0;
    const auto cut = [&](const Tensor& high) {
      const Tensor& low = lows[next++];
      if (low.sizes() == high.sizes()) return high;
      Tensor part = high.detach();
      for (int64_t d = 0; d < part.dim(); ++d) part = narrow(part, d, 0, sizes.at({low.size(d), high.size(d)}));
      return part.dense_copy(part.dtype()).requires_grad_(high.requires_grad());
    };
    Values example;
    for (const Value& value : largest) example.push_back(map_tensors(value, cut));
    visit(example);
    for (auto& [range, size] : sizes) {
      if (--size >= range.first) break;
      size = range.second;
    }
  }
}

}  // namespace rush
