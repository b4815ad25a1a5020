#pragma once

#include <cstdint>
#include <string>

#include "kernels/convolution.h"
#include "kernels/product.h"

namespace rush::kernels {

/// A depthwise convolution, with a pointwise one that expands its input, or one that projects its output, or both.
struct SeparableShape {
  int64_t in_channels;         ///< Of the expansion, or 0 if there is none.
  ConvolutionShape depthwise;  ///< Undilated.
  int64_t out_channels;        ///< Of the projection, or 0.
};

/// Runs the three together, a band of lines and a slice of channels at a time, so that the wide images between them
/// never leave a core's own cache. Images are dense and channels-last.
class SeparableBlock {
 public:
  enum class Part : uint8_t { Expansion, Depthwise, Projection };

  /// Packed weights, and what follows their sums. Only a projection may have a residual.
  struct Layer {
    const float* weights = nullptr;
    Epilogue epilogue;
  };

  struct Operands {
    const float* x;
    Layer expansion;
    Layer depthwise;
    Layer projection;
    float* y;
    float* means;  ///< Null, or where there is no projection, receives the mean of each channel of each image.
    float* scratch;
  };

  /// Lays the work out for the context's thread count.
  explicit SeparableBlock(const SeparableShape& shape);

  /// As for `Convolution`.
  std::string packing_format(Part part) const;
  int64_t packed_size(Part part) const { return packed_offset(part, channels_); }
  int64_t scratch_size() const { return threads_ * workspace_size_ + tasks() * share_size_; }
  void pack(Part part, const float* weights, float* packed) const;
  void run(const Operands& operands) const;

 private:
  /// The work of one thread.
  struct Task {
    int64_t image;
    Range lines;
    Range slices;
    float* workspace;
    float* share;  ///< Its part of a sum over tasks.
  };

  int64_t tasks() const { return shape_.depthwise.batch * line_pieces_ * channel_pieces_; }
  Range slice_channels(int64_t slice) const;
  int64_t packed_offset(Part part, int64_t channel) const;
  void split_among_threads();
  void run_slice(const Operands& operands, const Task& task, int64_t slice) const;
  void expand(const Operands& operands, const Task& task, Range channels, Range lines) const;
  void project(const Operands& operands, const Task& task, int64_t slice, Range lines) const;
  void add_shares(const Operands& operands, int64_t image) const;

  SeparableShape shape_;
  int64_t channels_;
  int64_t threads_;
  int64_t line_pieces_ = 1;
  int64_t channel_pieces_ = 1;
  int64_t slices_ = 1;
  int64_t band_lines_;
  int64_t ring_lines_;  // The expanded lines that are held at once.
  int64_t ring_size_;
  int64_t workspace_size_;
  int64_t share_size_;
};

}  // namespace rush::kernels
