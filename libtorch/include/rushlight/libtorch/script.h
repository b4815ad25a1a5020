#pragma once

// What <torch/script.h> and the headers of ATen and c10 give: tensors, gradients and TorchScript modules.

// Programs count on libtorch to include these.
#include <algorithm>
#include <array>
#include <atomic>
#include <cassert>
#include <chrono>
#include <climits>
#include <cmath>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <fstream>
#include <functional>
#include <iomanip>
#include <iostream>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <random>
#include <set>
#include <sstream>
#include <thread>
#include <unordered_map>
#include <unordered_set>

#include "rushlight/libtorch/autograd.h"
#include "rushlight/libtorch/functions.h"
#include "rushlight/libtorch/jit.h"
#include "rushlight/libtorch/macros.h"
#include "rushlight/libtorch/runtime.h"
#include "rushlight/libtorch/serialize.h"

namespace rush::libtorch {

/// The integers from `begin` up to `end`, for a `for` loop.
template <typename Begin, typename End>
auto irange(Begin begin, End end) {
  struct Counter {
    End operator*() const { return at; }
    void operator++() { ++at; }
    bool operator!=(const Counter& other) const { return at < other.at; }
    End at;
  };
  struct Range {
    Counter begin() const { return first; }
    Counter end() const { return last; }
    Counter first, last;
  };
  return Range{{static_cast<End>(begin)}, {end}};
}
template <typename End>
auto irange(End end) {
  return irange(0, end);
}

}  // namespace rush::libtorch

// Everything is defined in a namespace of our own, so no symbol clashes with one of a real libtorch in the process.
// libtorch's namespaces overlap widely, and here each shows all of it.

namespace c10 {
using namespace rush::libtorch;
using std::complex;
using std::make_optional;
using std::nullopt;
using std::nullopt_t;
using std::optional;
using std::string_view;
}  // namespace c10

namespace at {
using namespace rush::libtorch;
using std::nullopt;
using std::optional;

/// Unlike `torch::tensor`, this keeps the type of the numbers.
template <typename T>
Tensor tensor(ArrayRef<T> numbers, const TensorOptions& options = dtype<T>()) {
  return rush::libtorch::tensor(numbers, options);
}
template <typename T>
Tensor tensor(const std::vector<T>& numbers, const TensorOptions& options = dtype<T>()) {
  return rush::libtorch::tensor(numbers, options);
}
template <typename T>
Tensor tensor(std::initializer_list<T> numbers, const TensorOptions& options = dtype<T>()) {
  return rush::libtorch::tensor(ArrayRef<T>(numbers), options);
}
}  // namespace at

namespace torch {
using namespace rush::libtorch;
using std::nullopt;
using std::optional;
}  // namespace torch

namespace caffe2 {
using rush::libtorch::TypeMeta;
namespace serialize = rush::libtorch::serialize;
}  // namespace caffe2
