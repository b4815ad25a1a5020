#pragma once

#include <optional>
#include <string_view>
#include <variant>

#include "rushlight/libtorch/tensor.h"

// What stands between Python's brackets: `x.index({0, Slice(1, None), "..."})`.

namespace rush::libtorch::indexing {

inline constexpr std::nullopt_t None = std::nullopt;

struct EllipsisIndexType {};
inline constexpr EllipsisIndexType Ellipsis;

struct Slice {
  Slice(std::optional<int64_t> start = None, std::optional<int64_t> stop = None, std::optional<int64_t> step = None)
      : start(start), stop(stop), step(step) {}

  std::optional<int64_t> start, stop, step;
};

class TensorIndex {
 public:
  TensorIndex(std::nullopt_t none) : term(none) {}
  TensorIndex(EllipsisIndexType ellipsis) : term(ellipsis) {}
  TensorIndex(const char* ellipsis) : term(Ellipsis) {
    TORCH_CHECK_VALUE(std::string_view(ellipsis) == "...", R"(the only text that is an index is "...", not )",
                      ellipsis);
  }
  template <typename T, typename = std::enable_if_t<std::is_integral_v<T>>>
  TensorIndex(T position) : term(static_cast<std::conditional_t<std::is_same_v<T, bool>, bool, int64_t>>(position)) {}
  TensorIndex(const Slice& slice) : term(slice) {}
  TensorIndex(const Tensor& positions_or_mask) : term(positions_or_mask) {}

  std::variant<std::nullopt_t, EllipsisIndexType, bool, int64_t, Slice, Tensor> term;
};

}  // namespace rush::libtorch::indexing
