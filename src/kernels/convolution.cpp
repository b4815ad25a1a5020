#include "kernels/convolution.h"

#include "kernels/convolution_methods.h"

namespace rush::kernels {

std::shared_ptr<const Convolution> Convolution::choose(const ConvolutionShape& shape) {
  if (shape.groups == shape.in_channels && shape.groups == shape.out_channels) return depthwise_convolution(shape);
  return direct_convolution(shape);
}

}  // namespace rush::kernels
