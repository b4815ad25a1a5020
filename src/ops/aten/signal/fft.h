#pragma once

#include <complex>
#include <cstdint>
#include <vector>

namespace rush::ops {

/// One complex value from each of several signals, which are transformed side by side in the lanes of a vector.
/// No butterfly then needs a shuffle, whatever its radix or stride.
template <typename T>
struct Points {
  static constexpr int64_t kLanes = 16 / sizeof(T);
  using Lanes [[gnu::vector_size(16)]] = T;

  Lanes re;
  Lanes im;

  Points operator+(const Points& other) const { return {re + other.re, im + other.im}; }
  Points operator-(const Points& other) const { return {re - other.re, im - other.im}; }
  Points operator*(T factor) const { return {re * factor, im * factor}; }
  Points operator*(std::complex<T> w) const { return {re * w.real() - im * w.imag(), re * w.imag() + im * w.real()}; }
  Points times_i() const { return {-im, re}; }
  Points real() const { return {re, Lanes{}}; }
  Points conj() const { return {re, -im}; }
};

/// `exp(-2 pi i k / n)`.
std::complex<double> root_of_unity(int64_t k, int64_t n);

/// The forward discrete Fourier transform of one length, in O(n log n). `T` is float or double.
template <typename T>
class Fft {
 public:
  explicit Fft(int64_t length);

  /// How many points each of the two buffers must hold.
  static int64_t buffer_size(int64_t length);

  /// Transforms `x`. Both buffers are overwritten, and the one with the result is returned.
  Points<T>* operator()(Points<T>* x, Points<T>* spare) const;

 private:
  Points<T>* by_radices(Points<T>* x, Points<T>* spare) const;
  Points<T>* by_convolution(Points<T>* x, Points<T>* spare) const;

  std::vector<std::complex<T>> roots_;   // All those of the length that the radices transform.
  std::vector<std::complex<T>> chirp_;   // Empty, unless the length has a large prime factor.
  std::vector<std::complex<T>> filter_;  // The spectrum of the chirp's conjugate.
};

}  // namespace rush::ops
