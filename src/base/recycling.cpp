#include "rushlight/base/recycling.h"

#include <bit>
#include <cstdint>
#include <new>
#include <utility>

#include "base/memory.h"
#include "base/sanitizers.h"

namespace rush {
namespace {

/// Blocks come in sizes of 32, 64, 96 and so on up to 256, and from there in four steps to each doubling.
struct SizeClass {
  size_t index;
  size_t bytes;

  constexpr explicit SizeClass(size_t wanted) {
    const size_t last = wanted - (wanted != 0 ? 1 : 0);
    const size_t shift = std::bit_width(last | 255) - 3;
    index = 4 * (shift - 5) + (last >> shift);
    bytes = ((last >> shift) + 1) << shift;
  }
};

/// One thread's spare blocks. Each holds the address of the next of its size.
struct Spares {
  struct Stack {
    void* top;
    size_t count;
  };

  Stack stacks[SizeClass(kLargestRecycled).index + 1];
  enum class Phase : uint8_t { Unused, Open, Closed } phase;
};

// Having no destructor, it can still be asked while the thread's other objects are being destroyed.
constinit thread_local Spares spares{};

void* pop(Spares::Stack& stack) {
  --stack.count;
  return std::exchange(stack.top, *static_cast<void**>(stack.top));
}

[[gnu::noinline]] void open_spares() {
  struct Closer {
    ~Closer() {
      spares.phase = Spares::Phase::Closed;
      for (Spares::Stack& stack : spares.stacks) {
        while (stack.count > 0) ::operator delete(pop(stack));
      }
    }
  };
  const thread_local Closer closer;
  spares.phase = Spares::Phase::Open;
}

bool is_recycled(size_t bytes) { return !kAddressesAreChecked && bytes <= kLargestRecycled; }

}  // namespace

void* take_block(size_t bytes) {
  if (!is_recycled(bytes)) return ::operator new(bytes);
  const SizeClass size(bytes);
  Spares::Stack& stack = spares.stacks[size.index];
  return stack.count > 0 ? pop(stack) : ::operator new(size.bytes);
}

void give_back_block(void* block, size_t bytes) noexcept {
  constexpr size_t kLeastKept = 8;
  constexpr size_t kBytesKept = 64 << 10;
  if (!is_recycled(bytes)) return ::operator delete(block);
  Spares& own = spares;
  if (own.phase == Spares::Phase::Unused) open_spares();
  const SizeClass size(bytes);
  Spares::Stack& stack = own.stacks[size.index];
  const bool is_full = stack.count >= kLeastKept && stack.count * size.bytes >= kBytesKept;
  if (is_full || own.phase == Spares::Phase::Closed) return ::operator delete(block);
  ++stack.count;
  *static_cast<void**>(block) = std::exchange(stack.top, block);
}

}  // namespace rush
