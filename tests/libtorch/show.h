#pragma once

#include <torch/script.h>

#include <iostream>

// These programs are built against libtorch and against the stand-in, and must print the same.

#define SHOW(...) std::cout << #__VA_ARGS__ << " ->\n" << (__VA_ARGS__) << '\n'
#define SHOW_ERROR(...) std::cout << #__VA_ARGS__ << " -> " << outcome([&] { static_cast<void>(__VA_ARGS__); }) << '\n'

/// The kind of exception that the code throws. The messages differ.
template <typename Code>
const char* outcome(const Code& code) {
  try {
    code();
    return "no error";
  } catch (const c10::Error&) {
    return "c10::Error";
  } catch (const std::runtime_error&) {
    return "std::runtime_error";
  } catch (const std::out_of_range&) {
    return "std::out_of_range";
  }
}

/// Numbers between -1 and 1 that both libraries make alike, unlike random ones.
inline torch::Tensor waves(c10::IntArrayRef sizes, double phase = 0) {
  const torch::Tensor result = torch::empty(sizes);
  return result.copy_((torch::arange(result.numel(), torch::kDouble).square() * 0.37 + phase).sin().view(sizes));
}
