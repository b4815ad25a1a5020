#include "ops/dispatch/stages.h"

#include <array>
#include <cmath>

namespace rush::ops {
namespace {

using kernels::Elementary;

template <typename T>
auto exact_form(Elementary function) -> T (*)(T) {
  switch (function) {
    case Elementary::Exp:
      return [](T x) { return std::exp(x); };
    case Elementary::Expm1:
      return [](T x) { return std::expm1(x); };
    case Elementary::Log:
      return [](T x) { return std::log(x); };
    case Elementary::Log1p:
      return [](T x) { return std::log1p(x); };
    case Elementary::LogSigmoid:
      return [](T x) { return std::min(x, T(0)) - std::log1p(std::exp(-std::abs(x))); };
    case Elementary::Sigmoid:
      return [](T x) { return 1 / (1 + std::exp(-x)); };
    case Elementary::Sin:
      return [](T x) { return std::sin(x); };
    default:
      throw std::logic_error("that elementary function can't be a stage");
  }
}

}  // namespace

RowFunction in_stages(RowFunction before, Elementary function, RowFunction after, size_t operands) {
  return Floats::visit(after.result, [&]<typename T>() -> RowFunction {
    const auto apply = [=, exact = exact_form<T>(function)](const Lane* lanes, void* out, int64_t count) {
      constexpr int64_t kTile = 2048 / sizeof(T);
      alignas(64) T between[kTile];
      std::array<Lane, kMostLanes> tiles;
      tiles[operands] = {between, false};
      for (int64_t done = 0; done < count; done += kTile) {
        const int64_t length = std::min(kTile, count - done);
        for (size_t i = 0; i < operands; ++i) tiles[i] = lanes[i].from<T>(done);
        before.apply(tiles.data(), between, length);
        kernels::elementary(function, exact, between, between, length);
        after.apply(tiles.data(), static_cast<T*>(out) + done, length);
      }
    };
    return {dtype_of<T>(), 12, apply};
  });
}

}  // namespace rush::ops
