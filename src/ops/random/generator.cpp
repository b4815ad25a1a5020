#include "ops/random/generator.h"

#include <atomic>
#include <random>

#include "base/check.h"

namespace rush::ops {
namespace {

std::atomic<uint64_t>& position() {
  static std::atomic<uint64_t> next = [] {
    std::random_device entropy;
    return std::uniform_int_distribution<uint64_t>()(entropy);
  }();
  return next;
}

}  // namespace

Draws::Draws(int64_t count) : first_(position().fetch_add(count, std::memory_order_relaxed)) {}

// Scrambling keeps the streams of neighbouring seeds from being shifted copies of each other.
void Draws::seed(int64_t seed) { position().store(scramble(~static_cast<uint64_t>(seed)), std::memory_order_relaxed); }

DefaultGenerator Unbox<DefaultGenerator>::from(const Value* v) {
  check<UnsupportedError>(v->is_none(), "generators other than the default one are unsupported");
  return {};
}

}  // namespace rush::ops
