// The primitives that transform along one dimension. An inverse is the forward transform between two conjugations.

#include <algorithm>
#include <mutex>
#include <optional>

#include "base/integers.h"
#include "base/mutex.h"
#include "base/parallel.h"
#include "ops/aten/math/reduction.h"
#include "ops/aten/signal/fft.h"
#include "ops/dispatch/compute.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

enum class Direction : uint8_t { Forward, Inverse, FromReal, ToReal };

// About 20 microseconds of work.
constexpr int64_t kLeastValuesPerTask = 8192;

/// Consecutive rows of `width` numbers, one for each lane. A complex value is two numbers.
template <typename Number>
struct Rows {
  using T = std::remove_const_t<Number>;

  void load(Points<T>* x, bool complex) const {
    for (int64_t lane = 0; lane < Points<T>::kLanes; ++lane) {
      // Spare lanes repeat a row, since whatever the buffer held might be slow denormals.
      const T* row = first + std::min(lane, count - 1) * width;
      for (int64_t i = 0, step = complex ? 2 : 1; i * step < width; ++i) {
        x[i].re[lane] = row[i * step];
        x[i].im[lane] = complex ? row[i * step + 1] : 0;
      }
    }
  }

  void store(const Points<T>* x, bool complex, T real_scale, T imaginary_scale) const {
    for (int64_t lane = 0; lane < count; ++lane) {
      T* row = first + lane * width;
      for (int64_t i = 0, step = complex ? 2 : 1; i * step < width; ++i) {
        row[i * step] = x[i].re[lane] * real_scale;
        if (complex) row[i * step + 1] = x[i].im[lane] * imaginary_scale;
      }
    }
  }

  Number* first;
  int64_t count;
  int64_t width;
};

/// A real signal of even length is transformed as a complex one of half that length, whose parts are its even and its
/// odd samples.
bool is_halved(Direction direction, int64_t length) { return direction >= Direction::FromReal && length % 2 == 0; }

template <typename T>
class Transform {
 public:
  Transform(Direction direction, int64_t length)
      : direction_(direction),
        length_(length),
        halved_(is_halved(direction, length)),
        fft_(halved_ ? length / 2 : length) {
    for (int64_t k = 0; halved_ && k < length / 2; ++k) twiddles_.emplace_back(root_of_unity(k, length));
  }

  void operator()(Rows<const T> in, Rows<T> out, T scale, Points<T>* x, Points<T>* spare) const {
    switch (direction_) {
      case Direction::Forward:
        in.load(x, true);
        return out.store(fft_(x, spare), true, scale, scale);
      case Direction::Inverse:
        in.load(x, true);
        for (int64_t k = 0; k < length_; ++k) x[k] = x[k].conj();
        return out.store(fft_(x, spare), true, scale, -scale);
      case Direction::FromReal:
        in.load(x, halved_);
        return out.store(half_spectrum(x, spare), true, scale, scale);
      case Direction::ToReal:
        in.load(spare, true);
        return out.store(conjugate_signal(spare, x), halved_, scale, -scale);
    }
  }

 private:
  const Points<T>* half_spectrum(Points<T>* x, Points<T>* spare) const {
    Points<T>* z = fft_(x, spare);
    if (!halved_) {
      z[0] = z[0].real();
      return z;
    }
    const int64_t half = length_ / 2;
    Points<T>* y = z == x ? spare : x;
    y[0] = (z[0] - z[0].times_i()).real();
    y[half] = (z[0] + z[0].times_i()).real();
    for (int64_t k = 1; k < half; ++k) {
      const Points<T> mirror = z[half - k].conj();
      y[k] = (z[k] + mirror - ((z[k] - mirror) * twiddles_[k]).times_i()) * T(0.5);
    }
    return y;
  }

  /// The spectrum of a real signal is real at its ends, so the imaginary parts there are ignored.
  const Points<T>* conjugate_signal(Points<T>* spectrum, Points<T>* z) const {
    const int64_t half = length_ / 2;
    spectrum[0] = spectrum[0].real();
    if (halved_) {
      spectrum[half] = spectrum[half].real();
      for (int64_t k = 0; k < half; ++k) {
        const Points<T> own = spectrum[k].conj();
        z[k] = own + spectrum[half - k] - ((own - spectrum[half - k]) * twiddles_[k]).times_i();
      }
    } else {
      for (int64_t k = 0; k < length_; ++k) z[k] = k <= half ? spectrum[k].conj() : spectrum[length_ - k];
    }
    return fft_(z, spectrum);
  }

  Direction direction_;
  int64_t length_;
  bool halved_;
  Fft<T> fft_;
  std::vector<std::complex<T>> twiddles_;
};

/// The tables are made by the first run, because most steps are prepared only to learn their result's type.
template <typename T>
class LazyTransform {
 public:
  const Transform<T>& get(Direction direction, int64_t length) {
    const std::lock_guard lock(mutex_);
    return transform_ ? *transform_ : transform_.emplace(direction, length);
  }

 private:
  Mutex mutex_;
  std::optional<Transform<T>> transform_;
};

/// `length` is that of the signal, of whose spectrum a real transform gives or takes `length / 2 + 1` values.
void prepare_transform(Step& step, const Tensor& x, int64_t dim, int64_t length, double scale, Direction direction) {
  const bool from_real = direction == Direction::FromReal;
  const bool to_real = direction == Direction::ToReal;
  const int64_t taken = to_real ? length / 2 + 1 : length;
  const int64_t given = from_real ? length / 2 + 1 : length;
  check(length > 0, "a transform needs at least 1 point, but has {}", length);
  check(x.size(dim) == taken, "dimension {} of {} must have {} elements", dim, x.sizes(), taken);
  check(!from_real || !is_complex(x.dtype()), "the input must be real, but it is {}", x.type());
  const DType real = real_dtype(inexact(x.dtype()));
  check<UnsupportedError>(!is_half(real), "{} tensors are unsupported. Convert the input to float32", real);

  const Reduction lines(x, {dim}, true);
  const auto result =
      TensorType::contiguous(to_real ? real : complex_dtype(real), x.sizes().with(lines.dims[0], given));
  const Operand in = lines.input(step, x, from_real ? real : complex_dtype(real));
  const Operand out =
      step.output(result, {result.dtype, result.sizes, dense_strides(result.sizes, lines.kept + lines.dims)});
  if (!step.needs_kernel()) return;

  const int64_t in_width = checked_mul(taken, from_real ? 1 : 2);
  const int64_t out_width = checked_mul(given, to_real ? 1 : 2);
  Floats::visit(real, [&]<typename T>() {
    constexpr int64_t kLanes = Points<T>::kLanes;
    const int64_t rows = lines.rows;
    const int64_t groups = ceil_div(rows, kLanes);
    const int64_t tasks =
        std::clamp<int64_t>(x.numel() / kLeastValuesPerTask, 1, std::min<int64_t>(groups, thread_count()));
    const int64_t buffer = Fft<T>::buffer_size(is_halved(direction, length) ? length / 2 : length) + 1;
    const Operand buffers = step.scratch(Dims{tasks, 2, buffer, sizeof(Points<T>)}.product());
    step.run([=, lazy = std::make_shared<LazyTransform<T>>()](const Memory& m) {
      const Transform<T>& transform = lazy->get(direction, length);
      parallel_tasks(tasks, [&](int64_t task, int) {
        Points<T>* own = m.get<Points<T>>(buffers) + task * 2 * buffer;
        for (int64_t group = groups * task / tasks; group < groups * (task + 1) / tasks; ++group) {
          const int64_t row = group * kLanes;
          const int64_t count = std::min(kLanes, rows - row);
          transform({m.get<T>(in) + row * in_width, count, in_width},
                    {m.get<T>(out) + row * out_width, count, out_width}, scale, own, own + buffer);
        }
      });
    });
  });
}

}  // namespace

void define_fft_primitives(Definitions& ops) {
  constexpr std::pair<std::string_view, Direction> kNames[] = {{"fft", Direction::Forward},
                                                               {"ifft", Direction::Inverse},
                                                               {"rfft", Direction::FromReal},
                                                               {"irfft", Direction::ToReal}};
  for (const auto& [name, direction] : kNames) {
    ops.primitive(fmt::format("rush::{}(Tensor self, int dim, int length, float scale) -> Tensor", name),
                  [direction = direction](Step& step, const Tensor& x, int64_t dim, int64_t length, double scale) {
                    prepare_transform(step, x, dim, length, scale, direction);
                  });
  }
}

}  // namespace rush::ops
