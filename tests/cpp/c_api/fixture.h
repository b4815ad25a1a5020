// What the tests of the C API share. They use nothing of the library's but its C header.
#pragma once

#include <gmock/gmock.h>

#include <memory>
#include <string>
#include <vector>

#include "rushlight/c_api.h"

using testing::ElementsAre;
using testing::HasSubstr;

class CApi : public testing::Test {
 protected:
  /// Frees the value at the end of the test.
  rush_value* keep(rush_value* value) { return owned_.emplace_back(value, rush_free).get(); }

  /// An LSTM that keeps its state in the buffers `hidden` and `cell`.
  rush_value* policy() { return keep(rush_load("examples/policy.pt", 1)); }
  rush_value* act(rush_value* model) {
    rush_value* observation = tensor(std::vector<float>(47, 1), {1, 47});
    return keep(rush_call(model, nullptr, &observation, nullptr, 1));
  }

  rush_value* tensor(const std::vector<float>& elements, const std::vector<int64_t>& sizes) {
    return keep(rush_tensor(elements.data(), RUSH_FLOAT32, sizes.data(), sizes.size()));
  }
  rush_value* op(const char* name, const std::vector<rush_value*>& arguments) {
    return keep(rush_call_operator(name, arguments.data(), nullptr, arguments.size()));
  }

  static std::vector<float> elements_of(const rush_value* tensor) {
    std::vector<float> elements(1024);
    const int64_t count = rush_tensor_read(tensor, RUSH_FLOAT32, elements.data(), elements.size());
    if (count < 0) throw std::runtime_error(rush_last_error());
    elements.resize(count);
    return elements;
  }
  std::string repr(const rush_value* value) {
    const char* text = rush_to_string(keep(rush_repr(value)));
    return text != nullptr ? text : rush_last_error();
  }

  /// The message of a call that failed.
  static std::string error_of(const void* result) { return result == nullptr ? rush_last_error() : "no failure"; }
  static std::string error_of(int64_t result) { return result == -1 ? rush_last_error() : "no failure"; }

 private:
  std::vector<std::unique_ptr<rush_value, decltype(&rush_free)>> owned_;
};
