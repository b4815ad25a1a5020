// Functions that are simple arithmetic before and after one elementary function, which has a vector kernel.
#pragma once

#include "ops/dispatch/elementwise.h"

namespace rush::ops {

/// `after` gets the operands' lanes, and then one with `function` of what `before` made of them.
RowFunction in_stages(RowFunction before, kernels::Elementary function, RowFunction after, size_t operands);

/// Prepares `after(a, b, ..., function(before(a, b, ...)))`, for generic lambdas. `function` is `Exp`, `Expm1`, `Log`,
/// `Log1p`, `LogSigmoid`, `Sigmoid` or `Sin`.
template <typename TypeList, typename Before, typename After, typename... Operands>
void staged(Step& step, DType common, const Before& before, kernels::Elementary function, const After& after,
            const Operands&... operands) {
  constexpr size_t kCount = sizeof...(operands);
  const Value values[] = {operands...};
  map_rows(step, common, values, TypeList::visit(common, [&]<typename T>() {
             return in_stages(row_function<T, kCount>(before), function, row_function<T, kCount + 1>(after), kCount);
           }));
}

}  // namespace rush::ops
