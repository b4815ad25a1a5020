#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <iterator>
#include <optional>
#include <stdexcept>
#include <type_traits>
#include <vector>

// The lists that operators take. The stand-in for libtorch shares this header, so it is C++17.

namespace rush {

/// Refers to one item, to a list in braces or to a container, which must outlive it. It is meant for parameters.
template <typename T>
class ArrayRef {
 public:
  using value_type = T;
  using iterator = const T*;
  using const_iterator = const T*;

  constexpr ArrayRef() = default;
  constexpr ArrayRef(const T& item) : data_(&item), size_(1) {}
  constexpr ArrayRef(const T* data, size_t size) : data_(data), size_(size) {}
  constexpr ArrayRef(const T* begin, const T* end) : data_(begin), size_(end - begin) {}
  constexpr ArrayRef(const std::initializer_list<T>& items) : ArrayRef(std::data(items), items.size()) {}
  template <typename Container, typename = std::enable_if_t<
                                    std::is_same_v<decltype(std::data(std::declval<const Container&>())), const T*>>>
  constexpr ArrayRef(const Container& items) : data_(std::data(items)), size_(std::size(items)) {}

  constexpr const T* data() const { return data_; }
  constexpr size_t size() const { return size_; }
  constexpr bool empty() const { return size_ == 0; }
  constexpr const T* begin() const { return data_; }
  constexpr const T* end() const { return data_ + size_; }
  constexpr const T* cbegin() const { return begin(); }
  constexpr const T* cend() const { return end(); }
  constexpr auto rbegin() const { return std::reverse_iterator(end()); }
  constexpr auto rend() const { return std::reverse_iterator(begin()); }

  constexpr const T& operator[](size_t position) const { return data_[position]; }
  constexpr const T& at(size_t position) const { return *slice(position, 1).data(); }
  constexpr const T& front() const { return at(0); }
  constexpr const T& back() const { return at(size_ - 1); }
  /// The `count` items from `start` on, or all from there.
  constexpr ArrayRef slice(size_t start, size_t count) const {
    if (start > size_ || count > size_ - start) throw std::out_of_range("a position is past the end of an ArrayRef");
    return {data_ + start, count};
  }
  constexpr ArrayRef slice(size_t start) const { return slice(start, size_ - start); }
  std::vector<T> vec() const { return {begin(), end()}; }

  bool equals(ArrayRef other) const { return std::equal(begin(), end(), other.begin(), other.end()); }
  friend bool operator==(ArrayRef a, ArrayRef b) { return a.equals(b); }
  friend bool operator!=(ArrayRef a, ArrayRef b) { return !a.equals(b); }

  template <typename Char>
  friend std::basic_ostream<Char>& operator<<(std::basic_ostream<Char>& out, ArrayRef items) {
    out << '[';
    for (const T& item : items) out << (&item == items.begin() ? "" : ", ") << item;
    return out << ']';
  }

 private:
  const T* data_ = nullptr;
  size_t size_ = 0;
};

using IntArrayRef = ArrayRef<int64_t>;

/// Such a list, or `std::nullopt`.
class OptionalIntArrayRef : public std::optional<IntArrayRef> {
 public:
  constexpr OptionalIntArrayRef() = default;
  constexpr OptionalIntArrayRef(std::nullopt_t /*none*/) {}
  constexpr OptionalIntArrayRef(const std::optional<IntArrayRef>& items) : optional(items) {}
  constexpr OptionalIntArrayRef(const int64_t& item) : optional(IntArrayRef(item)) {}
  constexpr OptionalIntArrayRef(const std::initializer_list<int64_t>& items) : optional(IntArrayRef(items)) {}
  template <typename Container,
            typename =
                std::enable_if_t<std::is_same_v<decltype(std::data(std::declval<const Container&>())), const int64_t*>>>
  constexpr OptionalIntArrayRef(const Container& items) : optional(IntArrayRef(items)) {}
};

}  // namespace rush
