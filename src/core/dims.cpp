#include "rushlight/core/dims.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <numeric>

#include "base/budget.h"
#include "base/check.h"
#include "core/format.h"

namespace rush {

Dims::Dims(std::span<const int64_t> values) : size_(values.size()) {
  if (size_ > kInline) heap_ = new int64_t[std::bit_ceil(values.size())];
  std::copy(values.begin(), values.end(), data());
}

// A copy of a known length needs no call.
Dims::Dims(const Dims& other) : size_(other.size_) {
  std::memcpy(inline_, other.inline_, sizeof(inline_));
  if (other.heap_ != nullptr) *this = Dims(std::span(other.heap_, other.size_));
}

Dims Dims::filled(int64_t count, int64_t value) {
  if (count > kInline) check_allocatable(count, sizeof(int64_t));
  Dims result;
  result.size_ = std::max<int64_t>(count, 0);
  if (count > kInline) result.heap_ = new int64_t[std::bit_ceil(static_cast<uint64_t>(count))];
  count > kInline ? void(std::fill_n(result.heap_, count, value)) : void(std::ranges::fill(result.inline_, value));
  return result;
}

Dims Dims::range(int64_t count) {
  Dims result = filled(count, 0);
  std::iota(result.begin(), result.end(), 0);
  return result;
}

void Dims::push_back(int64_t value) {
  const auto size = static_cast<uint64_t>(size_);
  if (heap_ == nullptr ? size == kInline : std::has_single_bit(size)) {
    auto* larger = new int64_t[std::bit_ceil(size + 1)];
    std::copy(begin(), end(), larger);
    delete[] heap_;
    heap_ = larger;
  }
  data()[size_++] = value;
}

void Dims::insert(int64_t position, int64_t value) {
  push_back(value);
  std::rotate(begin() + position, end() - 1, end());
}

void Dims::erase(int64_t position) {
  std::copy(begin() + position + 1, end(), begin() + position);
  pop_back();
}

void Dims::swap(Dims& other) noexcept {
  if (this == &other) return;
  std::swap(heap_, other.heap_);
  std::swap(size_, other.size_);
  // Every assignment comes here, and `std::swap` of arrays goes element by element, which takes three times as long.
  const auto mine = std::to_array(inline_);
  std::memcpy(inline_, other.inline_, sizeof(inline_));
  std::memcpy(other.inline_, mine.data(), sizeof(inline_));
}

Dims Dims::with(int64_t position, int64_t value) const {
  Dims result = *this;
  result[position] = value;
  return result;
}

bool Dims::contains(int64_t value) const { return std::find(begin(), end(), value) != end(); }

int64_t Dims::product() const { return std::accumulate(begin(), end(), int64_t{1}, checked_mul); }

Dims operator+(Dims left, const Dims& right) {
  for (const int64_t value : right) left.push_back(value);
  return left;
}

bool operator==(const Dims& left, const Dims& right) {
  if (left.size() != right.size()) return false;
  for (int64_t i = 0; i < left.size(); ++i) {
    if (left[i] != right[i]) return false;
  }
  return true;
}

std::string to_string(const Dims& dims) {
  return "[" + join(dims, [](int64_t value) { return std::to_string(value); }) + "]";
}

}  // namespace rush
