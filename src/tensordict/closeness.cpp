#include <algorithm>
#include <array>

#include "base/check.h"
#include "core/format.h"
#include "ops/dispatch/dispatch.h"
#include "ops/dispatch/promotion.h"
#include "rushlight/ops/functions.h"
#include "tensordict/alignment.h"

namespace rush {
namespace {

using tensordict::Alignment;
using tensordict::Item;

std::pair<double, double> default_tolerances(DType dtype) {
  const DType real = ops::real_dtype(dtype);
  if (!is_floating(real)) return {0, 0};
  if (real == DType::Float64) return {1e-7, 1e-7};
  return {real == DType::Float32 ? 1.3e-6 : real == DType::Float16 ? 1e-3 : 1.6e-2, 1e-5};
}

void require_close(const std::vector<Item>& items, const Closeness& closeness) {
  const auto& [a, b] = std::tie(items[0].tensor, items[1].tensor);
  check(items[0].is_tensor() == items[1].is_tensor(), "it is a tensor in only one of the two");
  if (!items[0].is_tensor()) {
    if (!equal(items[0].value(), items[1].value()))
      fail("{} is not {}", repr(items[0].value()), repr(items[1].value()));
    return;
  }
  check(a.sizes() == b.sizes() && a.dtype() == b.dtype(), "a {} tensor is not a {} one", a.type(), b.type());
  const auto [rtol, atol] = default_tolerances(a.dtype());
  const Tensor near = ops::call("aten::isclose", a, b, closeness.rtol.value_or(rtol), closeness.atol.value_or(atol),
                                closeness.equal_nan);
  const auto far = sum(~near).item<int64_t>();
  if (far > 0)
    fail("{} of {} elements differ, by up to {}", far, a.numel(),
         ops::call("aten::max", abs(to(a, DType::Complex128) - b)).item<double>());
}

}  // namespace

void assert_close(const TensorDict& actual, const TensorDict& expected, const Closeness& closeness) {
  const Alignment both(std::array{actual, expected});
  for (size_t site = 0; site < both.sites().size(); ++site) {
    const Dims& own = both.node(site).batch_size();
    const Dims& wanted = both.node(site, 1).batch_size();
    if (own != wanted) fail("the batch size {} is not {}, at {}", own, wanted, to_string(both.path_of_site(site)));
  }
  if (closeness.same_cycles) {
    // With the same loops, walking the two in step pairs each dict of a cycle with just one other.
    const auto on_cycles = [](const Alignment& all) { return std::ranges::count(all.cyclic_sites(), true); };
    check(on_cycles(both) == on_cycles(Alignment(actual)) && on_cycles(both) == on_cycles(Alignment(expected)),
          "the two have different cycles");
  }
  both.for_each_leaf([&](size_t leaf) { require_close(both.items(leaf), closeness); });
}

}  // namespace rush
