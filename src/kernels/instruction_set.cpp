// Which instruction set the kernels use, and the cap on it.
#include <algorithm>
#include <cstdlib>

#include "base/check.h"
#include "base/fork.h"
#include "kernels/plain_loops.h"
#include "kernels/targets.h"
#include "rushlight/base/instruction_set.h"

namespace rush {
namespace {

struct InstructionSet {
  std::string_view name;
  int64_t target;  // Highway's bit, which is lower for a better one.
};

#if HWY_ARCH_X86
constexpr InstructionSet kSets[] = {{"avx512", HWY_AVX3}, {"avx2", HWY_AVX2}, {"baseline", HWY_STATIC_TARGET}};
constexpr std::string_view kNames = "avx512, avx2 and baseline";
#elif HWY_ARCH_ARM_A64
// Every such processor has NEON, so that is the baseline too.
constexpr InstructionSet kSets[] = {{"neon", 1}, {"baseline", 1}};
constexpr std::string_view kNames = "neon and baseline";
#else
constexpr InstructionSet kSets[] = {{"baseline", 1}};
constexpr std::string_view kNames = "baseline";
#endif

/// Weights are packed for one instruction set, so the cap must hold before any kernel runs. Returns a name that it
/// doesn't know, and otherwise null.
const char* apply_cap() noexcept {
  const char* asked = std::getenv("RUSHLIGHT_ISA");
  if (asked == nullptr || *asked == '\0') return nullptr;
  const auto* cap = std::ranges::find(kSets, asked, &InstructionSet::name);
  if (cap == std::end(kSets)) return asked;
  // In Highway 1.0, what `DisableTargets` says is forgotten as soon as anyone asks which targets there are.
  hwy::SetSupportedTargetsForTest(hwy::SupportedTargets() & ~(cap->target - 1));
  return nullptr;
}

const char* const kUnknownName = apply_cap();

}  // namespace

std::string_view instruction_set() {
  if (kUnknownName != nullptr) fail("RUSHLIGHT_ISA is '{}', but this kind of processor has {}", kUnknownName, kNames);
  return made_once([] {
    const int64_t targets = hwy::SupportedTargets();  // It asks the processor, which is slow in a virtual machine.
    const auto* best =
        std::ranges::find_if(kSets, [&](const InstructionSet& set) { return (set.target & targets) != 0; });
    return (HWY_ARCH_X86 && best != std::end(kSets) ? best : kSets)->name;
  });
}

bool kernels::has_wide_vectors() {
  return made_once([] { return !HWY_ARCH_X86 || (hwy::SupportedTargets() & HWY_AVX2) != 0; });
}

}  // namespace rush
