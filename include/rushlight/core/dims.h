#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "rushlight/base/standard.h"

namespace rush {

/// Sizes, strides or dimension numbers: a vector of integers that allocates only past six of them.
class Dims {
 public:
  using value_type = int64_t;
  using const_iterator = const int64_t*;

  Dims() = default;
  Dims(std::span<const int64_t> values);
  Dims(std::initializer_list<int64_t> values) : Dims(std::span(values.begin(), values.size())) {}
  Dims(const std::vector<int64_t>& values) : Dims(std::span(values)) {}
  Dims(const Dims& other);
  Dims(Dims&& other) noexcept : heap_(std::exchange(other.heap_, nullptr)), size_(std::exchange(other.size_, 0)) {
    std::memcpy(inline_, other.inline_, sizeof(inline_));
  }
  Dims& operator=(Dims other) noexcept {
    swap(other);
    return *this;
  }
  ~Dims() { delete[] heap_; }

  /// `count` copies of `value`.
  static Dims filled(int64_t count, int64_t value);
  /// 0, 1, ..., `count - 1`.
  static Dims range(int64_t count);

  // As in std::vector, but with signed sizes, and positions in place of iterators.
  int64_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int64_t* data() { return heap_ != nullptr ? heap_ : inline_; }
  const int64_t* data() const { return heap_ != nullptr ? heap_ : inline_; }
  int64_t* begin() { return data(); }
  int64_t* end() { return data() + size_; }
  const int64_t* begin() const { return data(); }
  const int64_t* end() const { return data() + size_; }
  int64_t& operator[](int64_t position) { return data()[position]; }
  int64_t operator[](int64_t position) const { return data()[position]; }
  int64_t& back() { return data()[size_ - 1]; }
  int64_t back() const { return data()[size_ - 1]; }
  void push_back(int64_t value);
  void pop_back() { --size_; }
  void insert(int64_t position, int64_t value);
  void erase(int64_t position);
  void swap(Dims& other) noexcept;

  /// The entries from `begin` up to `end`, or to the last.
  Dims slice(int64_t begin, int64_t end) const { return std::span(data() + begin, data() + end); }
  Dims slice(int64_t begin) const { return slice(begin, size_); }
  /// A copy with one entry replaced.
  Dims with(int64_t position, int64_t value) const;
  bool contains(int64_t value) const;
  /// The product of the entries. Throws on overflow.
  int64_t product() const;

  /// Concatenation.
  friend Dims operator+(Dims left, const Dims& right);
  friend bool operator==(const Dims& left, const Dims& right);

 private:
  static constexpr int64_t kInline = 6;

  int64_t* heap_ = nullptr;  // Its capacity is a power of two, at least `size_`.
  int64_t size_ = 0;
  int64_t inline_[kInline] = {};
};

/// For example "[1, 3, 224, 224]".
std::string to_string(const Dims& dims);

}  // namespace rush
