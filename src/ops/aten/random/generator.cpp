#include "ops/aten/random/generator.h"

#include <atomic>
#include <random>
#include <utility>

#include "base/check.h"
#include "base/context.h"
#include "base/fork.h"
#include "rushlight/ops/random.h"

namespace rush::ops {
namespace {

std::atomic<uint64_t>& position() {
  return made_once([] {
    std::random_device entropy;
    return std::atomic(std::uniform_int_distribution<uint64_t>()(entropy));
  });
}

}  // namespace

Draws::Draws(int64_t count) {
  uint64_t* own = context().random_position;
  first_ = own != nullptr ? std::exchange(*own, *own + count) : position().fetch_add(count, std::memory_order_relaxed);
}

// Scrambling keeps the streams of neighbouring seeds from being shifted copies of each other.
void Draws::seed(int64_t seed) {
  const uint64_t start = scramble(~static_cast<uint64_t>(seed));
  uint64_t* own = context().random_position;
  own != nullptr ? void(*own = start) : position().store(start, std::memory_order_relaxed);
}

DefaultGenerator Unbox<DefaultGenerator>::from(const Value* v) {
  check<UnsupportedError>(v->is_none(), "generators other than the default one are unsupported");
  return {};
}

}  // namespace rush::ops

namespace rush {

uint64_t random_state() { return ops::Draws(0).first(); }

// Positions wrap around, so any one is some number of draws ahead.
void set_random_state(uint64_t state) { const ops::Draws skipped(static_cast<int64_t>(state - random_state())); }

OwnRandomState::OwnRandomState(uint64_t& state) : outer_(context().random_position) {
  check<UnsupportedError>(context().tracer == nullptr, "a trace can't record a generator. Use the default one");
  context().random_position = &state;
}

OwnRandomState::~OwnRandomState() { context().random_position = outer_; }

}  // namespace rush
