// Convolution as a product whose left operand is the image itself. In a channels-last image, a row of taps is one run
// of consecutive values, so even three input channels give the register tile a long inner loop.

#include <algorithm>
#include <vector>

#include <fmt/format.h>

#include "base/check.h"
#include "base/integers.h"
#include "base/parallel.h"
#include "kernels/convolution_methods.h"
#include "kernels/product.h"
#include "kernels/transpose.h"

namespace rush::kernels {
namespace {

// A batch is padded about 4 MB at a time, so that the copy is still cached when it is read.
constexpr int64_t kFrameSize = 1 << 20;

/// A window without the taps at either end that only ever see padding, as happens on very short inputs.
struct Axis : Window {
  explicit Axis(const Window& window) : Window(window), stored_taps(window.taps) {
    if (output == 1) stride = 1;  // It is never taken, and might overflow an offset.
    const auto position = [&](int64_t out, int64_t tap) { return out * stride - padding + tap * dilation; };
    while (taps > 1 && position(0, taps - 1) >= input) --taps;
    for (; taps > 1 && position(output - 1, 0) < 0; --taps, ++first_tap) padding -= dilation;
  }

  /// How many positions the taps cover, padding included.
  int64_t extent() const { return (output - 1) * stride + (taps - 1) * dilation + 1; }
  bool overhangs() const { return padding > 0 || extent() - padding > input; }

  int64_t stored_taps;
  int64_t first_tap = 0;
};

class DirectConvolution final : public Convolution {
 public:
  explicit DirectConvolution(const ConvolutionShape& shape)
      : batch_(shape.batch),
        channels_(shape.in_channels),
        groups_(shape.groups),
        is_volume_(shape.is_volume()),
        depth_(shape.depth),
        height_(shape.height),
        width_(shape.width),
        padded_(depth_.overhangs() || height_.overhangs() || width_.overhangs()),
        planar_(padded_ && shape.offers_planes),
        x_pixel_(shape.x_pixel()),
        y_pixel_(shape.y_pixel()),
        pixel_size_(padded_ ? channels_ : x_pixel_),
        line_size_(checked_mul(padded_ ? width_.extent() : width_.input, pixel_size_)),
        layer_size_(checked_mul(padded_ ? height_.extent() : height_.input, line_size_)),
        image_size_(checked_mul(padded_ ? depth_.extent() : depth_.input, layer_size_)),
        images_at_once_(is_volume_ ? 1
                        : padded_  ? ceil_div(batch_, ceil_div(batch_, ceil_div(kFrameSize, image_size_)))
                                   : batch_),
        group_{shape.output_pixels(), shape.out_channels / groups_,
               depth_.taps * height_.taps * width_.taps * channels_ / groups_} {
    const int64_t runs_per_line = groups_ == 1 && width_.dilation == 1 && pixel_size_ == channels_ ? 1 : width_.taps;
    for (int64_t line = 0; line < depth_.taps * height_.taps; ++line) {
      const int64_t start =
          line / height_.taps * depth_.dilation * layer_size_ + line % height_.taps * height_.dilation * line_size_;
      for (int64_t run = 0; run < runs_per_line; ++run) runs_.push_back(start + run * width_.dilation * pixel_size_);
    }
  }

  bool reads_planes() const override { return planar_; }

  std::string packing_format() const override {
    return fmt::format("direct, {} columns a panel, taps {}+{} by {}+{} by {}+{}", panel_layout().width,
                       depth_.first_tap, depth_.taps, height_.first_tap, height_.taps, width_.first_tap, width_.taps);
  }

  int64_t packed_size() const override { return groups_ * packed_matrix_size(group_.k, group_.n); }
  int64_t scratch_size() const override { return padded_ ? images_at_once_ * image_size_ : 0; }

  void pack(const float* weights, float* packed) const override {
    const int64_t panel_width = panel_layout().width;
    const int64_t panels = ceil_div(group_.n, panel_width);
    const int64_t group_size = packed_matrix_size(group_.k, group_.n);
    parallel_each(groups_ * panels, group_.k * panel_width, [&](int64_t i) {
      const int64_t group = i / panels;
      const int64_t column = i % panels * panel_width;
      pack_panel(weights, group * group_.n + column, std::min(panel_width, group_.n - column),
                 packed + group * group_size + column * group_.k);
    });
  }

  void run(const float* x, const float* packed, float* y, const Epilogue& epilogue, float* scratch) const override {
    for (int64_t first = 0; first < batch_; first += images_at_once_) {
      const int64_t count = std::min(images_at_once_, batch_ - first);
      const float* images = x + first * input_pixels() * x_pixel_;
      if (padded_) pad(images, count, scratch);
      const int64_t cropped =
          -depth_.padding * layer_size_ - height_.padding * line_size_ - width_.padding * pixel_size_;
      // To the product, the layers of a volume are a batch.
      const Patches patches{padded_ ? scratch : images + cropped,
                            width_.stride * pixel_size_,
                            width_.output,
                            height_.stride * line_size_,
                            height_.output,
                            is_volume_ ? depth_.stride * layer_size_ : image_size_,
                            runs_};
      const int64_t offset = first * group_.m * y_pixel_;
      multiply_groups(
          {{count * group_.m, group_.n, group_.k}, patches, packed, y + offset, y_pixel_, epilogue.from(0, offset)});
    }
  }

 private:
  int64_t input_pixels() const { return depth_.input * height_.input * width_.input; }

  void multiply_groups(const Product& first) const {
    if (groups_ == 1) return multiply_in_parallel(first);

    // Groups share cache lines, so all of them go over one band of pixels before the next.
    constexpr int64_t kBandPixels = 16 * kTileRows;
    const int64_t pixels = first.shape.m;
    const int64_t bands = ceil_div(pixels, kBandPixels);
    parallel_each(bands * groups_, pixels / bands * group_.n * group_.k / 4, [&](int64_t i) {
      multiply(move_to_group(first, i % groups_), share(pixels, kTileRows, bands, i / groups_), {0, group_.n});
    });
  }

  /// Packs consecutive filters, with their values reordered from `[channel, tap]` to `[tap, channel]`.
  void pack_panel(const float* weights, int64_t first_filter, int64_t filters, float* panel) const {
    const int64_t depth = channels_ / groups_;
    const int64_t area = depth_.stored_taps * height_.stored_taps * width_.stored_taps;
    for (int64_t line = 0; line < depth_.taps * height_.taps; ++line) {
      const int64_t row =
          (depth_.first_tap + line / height_.taps) * height_.stored_taps + height_.first_tap + line % height_.taps;
      for (int64_t column = 0; column < width_.taps; ++column) {
        const int64_t tap = row * width_.stored_taps + width_.first_tap + column;
        pack_panels({weights + first_filter * depth * area + tap, area, depth * area}, depth, filters, panel);
        panel += packed_matrix_size(depth, filters);
      }
    }
  }

  /// Copies the images into a frame of zeros, after which no patch is a special case.
  void pad(const float* x, int64_t images, float* framed) const {
    constexpr int64_t kPiece = 1024;  // Pixels. Threads can then share even the one line of a signal.
    const int64_t lines = height_.extent();
    const int64_t layers = depth_.extent();
    const int64_t pieces = ceil_div(width_.extent(), kPiece);
    parallel_each(images * layers * lines * pieces, line_size_ / pieces, [&](int64_t task) {
      const int64_t line = task / pieces;
      const int64_t row = line % lines - height_.padding;
      const int64_t layer = line / lines % layers - depth_.padding;
      const Range piece{task % pieces * kPiece, std::min((task % pieces + 1) * kPiece, width_.extent())};
      const bool is_inside = row >= 0 && row < height_.input && layer >= 0 && layer < depth_.input;
      const int64_t begin = is_inside ? std::clamp(width_.padding, piece.begin, piece.end) : piece.end;
      const int64_t end = std::clamp(width_.padding + width_.input, begin, piece.end);
      float* to = framed + line * line_size_;
      std::fill(to + piece.begin * channels_, to + begin * channels_, 0.0f);
      std::fill(to + end * channels_, to + piece.end * channels_, 0.0f);
      if (begin == end) return;
      const float* image = x + line / lines / layers * input_pixels() * x_pixel_;
      const int64_t pixel = (layer * height_.input + row) * width_.input + begin - width_.padding;
      if (planar_) {
        transpose(image + pixel, input_pixels(), to + begin * channels_, channels_, channels_, end - begin);
      } else {
        copy_rows(image + pixel * x_pixel_, x_pixel_, to + begin * channels_, channels_, end - begin, channels_);
      }
    });
  }

  Product move_to_group(Product product, int64_t group) const {
    product.a.values += group * (channels_ / groups_);
    product.packed_b += group * packed_matrix_size(group_.k, group_.n);
    product.c += group * group_.n;
    product.epilogue = product.epilogue.from(group * group_.n, group * group_.n);
    return product;
  }

  int64_t batch_;
  int64_t channels_;
  int64_t groups_;
  bool is_volume_;
  Axis depth_;
  Axis height_;
  Axis width_;
  bool padded_;
  bool planar_;
  int64_t x_pixel_;
  int64_t y_pixel_;
  int64_t pixel_size_;  ///< This and the next three describe the images that the product reads, which may be framed.
  int64_t line_size_;
  int64_t layer_size_;
  int64_t image_size_;
  int64_t images_at_once_;
  MatmulShape group_;  ///< For one image.
  std::vector<int64_t> runs_;
};

}  // namespace

std::shared_ptr<const Convolution> direct_convolution(const ConvolutionShape& shape) {
  return std::make_shared<DirectConvolution>(shape);
}

}  // namespace rush::kernels
