// The libFuzzer program. RUSHLIGHT_FUZZ_TARGET chooses what it tests.
#include <sys/time.h>
#include <algorithm>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

#include "targets.h"

// NOLINTBEGIN(readability-identifier-naming): libFuzzer names these.
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  // A hang is judged by the processor's time, which unlike libFuzzer's own clock doesn't depend on the machine's load.
  constexpr itimerval kPatience{.it_value = {.tv_sec = 20}};
  std::signal(SIGVTALRM, [](int) { std::abort(); });
  setitimer(ITIMER_VIRTUAL, &kPatience, nullptr);
  const char* target = std::getenv("RUSHLIGHT_FUZZ_TARGET");
  rush::fuzz::feed(target != nullptr ? target : "archive", {reinterpret_cast<const char*>(data), size});
  return 0;
}

/// Half of the time, it puts an awkward number in the place of one that is written out in source or JSON. Changing
/// bytes at random seldom gets such text past its parser.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity, unsigned seed) {
  constexpr const char* kAwkward[] = {"0",
                                      "1",
                                      "2",
                                      "3",
                                      "7",
                                      "-1",
                                      "-2",
                                      "-9",
                                      "65",
                                      "1000",
                                      "2147483647",
                                      "-2147483649",
                                      "4294967296",
                                      "4611686018427387904",
                                      "9223372036854775807",
                                      "-9223372036854775808",
                                      "1e300",
                                      "None",
                                      "[]"};
  std::minstd_rand random(seed);
  std::string text(reinterpret_cast<const char*>(data), size);
  std::vector<size_t> numbers;
  for (size_t i = 1; i < size; ++i) {
    const bool begins = std::string_view(" ([=").find(text[i - 1]) != text.npos;
    if (begins && (text[i] == '-' || (text[i] >= '0' && text[i] <= '9'))) numbers.push_back(i);
  }
  if (numbers.empty() || random() % 2 == 0) return LLVMFuzzerMutate(data, size, capacity);
  const size_t at = numbers[random() % numbers.size()];
  text.replace(at, text.find_first_not_of("-.0123456789e", at) - at, kAwkward[random() % std::size(kAwkward)]);
  return std::copy_n(text.begin(), std::min(text.size(), capacity), data) - data;
}
// NOLINTEND(readability-identifier-naming)
