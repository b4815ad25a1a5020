// The FFT is our own, because Eigen's and KISS FFT take quadratic time for a prime length, and handle one signal at a
// time. FFTW is under the GPL.

#include "ops/aten/signal/fft.h"

#include <algorithm>
#include <bit>
#include <numbers>

#include "base/check.h"

namespace rush::ops {
namespace {

/// The transform of `kRadix` points, in place. `roots` are those of that length.
template <int kRadix, typename T>
[[gnu::always_inline]] inline void butterfly(Points<T>* x, const std::complex<T>* roots) {
  if constexpr (kRadix == 2) {
    const Points<T> difference = x[0] - x[1];
    x[0] = x[0] + x[1];
    x[1] = difference;
  } else if constexpr (kRadix == 4) {
    const Points<T> even[] = {x[0] + x[2], x[0] - x[2]};
    const Points<T> odd[] = {x[1] + x[3], (x[3] - x[1]).times_i()};
    x[0] = even[0] + odd[0];
    x[1] = even[1] + odd[1];
    x[2] = even[0] - odd[0];
    x[3] = even[1] - odd[1];
  } else {
    // The points j and -j meet conjugate roots, so their sum takes the cosine and their difference the sine.
    constexpr int kPairs = kRadix / 2;
    const Points<T> first = x[0];
    Points<T> sums[kPairs];
    Points<T> differences[kPairs];
#pragma GCC unroll 8
    for (int j = 1; j <= kPairs; ++j) {
      sums[j - 1] = x[j] + x[kRadix - j];
      differences[j - 1] = x[j] - x[kRadix - j];
      x[0] = x[0] + sums[j - 1];
    }
#pragma GCC unroll 8
    for (int k = 1; k <= kPairs; ++k) {
      Points<T> cosines = first;
      Points<T> sines{};
#pragma GCC unroll 8
      for (int j = 1; j <= kPairs; ++j) {
        cosines = cosines + sums[j - 1] * roots[j * k % kRadix].real();
        sines = sines + differences[j - 1] * roots[j * k % kRadix].imag();
      }
      x[k] = cosines + sines.times_i();
      x[kRadix - k] = cosines - sines.times_i();
    }
  }
}

/// One pass of Stockham's algorithm, which needs no reordering at the end. It splits each of `stride` interleaved
/// transforms into `kRadix` shorter ones.
template <int kRadix, typename T>
void split(const Points<T>* from, Points<T>* to, int64_t stride, const std::vector<std::complex<T>>& roots) {
  const int64_t part = roots.size() / kRadix;
  std::complex<T> own_roots[kRadix];
  for (int k = 0; k < kRadix; ++k) own_roots[k] = roots[k * part];
  for (int64_t first = 0; first < part; first += stride) {
    std::complex<T> twiddles[kRadix];
#pragma GCC unroll 8
    for (int k = 1; k < kRadix; ++k) twiddles[k] = roots[k * first];
    for (int64_t i = 0; i < stride; ++i) {
      Points<T> x[kRadix];
#pragma GCC unroll 8
      for (int k = 0; k < kRadix; ++k) x[k] = from[k * part + first + i];
      butterfly<kRadix>(x, own_roots);
#pragma GCC unroll 8
      for (int k = 0; k < kRadix; ++k)
        to[kRadix * first + k * stride + i] = k == 0 || first == 0 ? x[k] : x[k] * twiddles[k];
    }
  }
}

}  // namespace

std::complex<double> root_of_unity(int64_t k, int64_t n) { return std::polar(1.0, -2 * std::numbers::pi * k / n); }

template <typename T>
int64_t Fft<T>::buffer_size(int64_t length) {
  int64_t rest = length;
  for (const int64_t radix : {2, 3, 5, 7}) {
    while (rest % radix == 0) rest /= radix;
  }
  return rest == 1 ? length : std::bit_floor<uint64_t>(checked_mul(length, 4));
}

template <typename T>
Fft<T>::Fft(int64_t length) : roots_(buffer_size(length)) {
  const int64_t size = roots_.size();
  for (int64_t k = 0; k < size; ++k) roots_[k] = root_of_unity(k, size);
  if (size == length) return;

  std::vector<Points<T>> buffers(2 * size);
  // The square is kept below the period, where a double holds its angle precisely.
  for (int64_t k = 0, square = 0; k < length; square = (square + 2 * k + 1) % (2 * length), ++k) {
    const std::complex<T> w = chirp_.emplace_back(root_of_unity(square, 2 * length));
    buffers[k].re[0] = w.real();
    buffers[k].im[0] = -w.imag();
    buffers[(size - k) % size] = buffers[k];
  }
  const Points<T>* spectrum = by_radices(buffers.data(), buffers.data() + size);
  for (int64_t k = 0; k < size; ++k) filter_.emplace_back(spectrum[k].re[0] / size, spectrum[k].im[0] / size);
}

template <typename T>
Points<T>* Fft<T>::operator()(Points<T>* x, Points<T>* spare) const {
  return chirp_.empty() ? by_radices(x, spare) : by_convolution(x, spare);
}

template <typename T>
Points<T>* Fft<T>::by_radices(Points<T>* x, Points<T>* spare) const {
  int64_t stride = 1;
  int64_t length = roots_.size();
  for (const auto& [radix, pass] :
       {std::pair(4, &split<4, T>), {2, split<2, T>}, {3, split<3, T>}, {5, split<5, T>}, {7, split<7, T>}}) {
    for (; length % radix == 0; length /= radix, stride *= radix) {
      pass(x, spare, stride, roots_);
      std::swap(x, spare);
    }
  }
  return x;
}

/// Bluestein's algorithm: since `2jk = j^2 + k^2 - (k - j)^2`, the transform is a convolution between two chirps.
template <typename T>
Points<T>* Fft<T>::by_convolution(Points<T>* x, Points<T>* spare) const {
  for (size_t k = 0; k < chirp_.size(); ++k) x[k] = x[k] * chirp_[k];
  std::fill(x + chirp_.size(), x + filter_.size(), Points<T>{});
  const Points<T>* spectrum = by_radices(x, spare);
  for (size_t k = 0; k < filter_.size(); ++k) x[k] = (spectrum[k] * filter_[k]).conj();
  const Points<T>* convolved = by_radices(x, spare);
  for (size_t k = 0; k < chirp_.size(); ++k) x[k] = convolved[k].conj() * chirp_[k];
  return x;
}

template class Fft<float>;
template class Fft<double>;

}  // namespace rush::ops
