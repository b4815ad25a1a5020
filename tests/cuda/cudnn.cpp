// cuDNN's convolutions as NVIDIA documents them, for channels-last tensors.
#include <cudnn.h>

#include <cstring>
#include <numeric>

#include "device.h"

// The library's opaque types.

struct cudnnContext {
  cudaStream_t stream = nullptr;
};

struct cudnnTensorStruct {
  cudaDataType type;
  int count, channels, height, width;

  size_t size() const { return static_cast<size_t>(count) * channels * height * width; }
};

struct cudnnFilterStruct : cudnnTensorStruct {};

struct cudnnConvolutionStruct {
  int padding[2], stride[2], dilation[2];
  int groups = 1;
};

namespace stand_in {
namespace {

constexpr size_t kConvolutionWorkspace = 512;

cudnnStatus_t set_images(cudnnTensorStruct* images, cudnnTensorFormat_t format, cudnnDataType_t type, int count,
                         int channels, int height, int width) {
  require(format == CUDNN_TENSOR_NHWC && type != CUDNN_DATA_DOUBLE, "only channels-last floats are modelled");
  require(count > 0 && channels > 0 && height > 0 && width > 0, "no size may be 0");
  *images = {type == CUDNN_DATA_FLOAT  ? CUDA_R_32F
             : type == CUDNN_DATA_HALF ? CUDA_R_16F
                                       : CUDA_R_16BF,
             count, channels, height, width};
  return CUDNN_STATUS_SUCCESS;
}

struct Problem {
  Problem(const cudnnTensorStruct* input, const cudnnTensorStruct* filters, const cudnnConvolutionStruct* how,
          const cudnnTensorStruct* output)
      : x(*input), weight(*filters), y(*output), sliding(*how) {
    const auto fits = [&](int d, int inputs, int taps, int outputs) {
      return outputs ==
             1 + (inputs + 2 * sliding.padding[d] - (taps - 1) * sliding.dilation[d] - 1) / sliding.stride[d];
    };
    require(x.type == y.type && weight.type == y.type && x.count == y.count && weight.count == y.channels &&
                weight.channels * sliding.groups == x.channels && y.channels % sliding.groups == 0 &&
                fits(0, x.height, weight.height, y.height) && fits(1, x.width, weight.width, y.width),
            "the descriptors must fit each other");
  }

  void require_arrays(const void* input, const void* filters, const void* output, const void* workspace,
                      size_t workspace_size) const {
    for (const auto& [start, images] : {std::pair(input, x), {filters, weight}, {output, y}}) {
      require_memory(start, images.size() * Numbers(start, images.type).width(), 16);
    }
    require(workspace_size >= kConvolutionWorkspace, "the workspace must be as large as cuDNN said");
    require_memory(workspace, workspace_size, 16);
  }

  /// Calls `visit(output, input, tap)` with the starts of each run of channels that an output sums over.
  void for_each_tap(const auto& visit) const {
    for (size_t output = 0; output < y.size(); ++output) {
      const size_t channel = output % y.channels, pixel = output / y.channels;
      const int64_t column = pixel % y.width, row = pixel / y.width % y.height, image = pixel / y.width / y.height;
      for (int tap = 0; tap < weight.height * weight.width; ++tap) {
        const int64_t i =
            row * sliding.stride[0] - sliding.padding[0] + int64_t{tap / weight.width} * sliding.dilation[0];
        const int64_t j =
            column * sliding.stride[1] - sliding.padding[1] + int64_t{tap % weight.width} * sliding.dilation[1];
        if (i < 0 || i >= x.height || j < 0 || j >= x.width) continue;
        const size_t group = channel / (y.channels / sliding.groups);
        visit(output, ((image * x.height + i) * x.width + j) * x.channels + group * weight.channels,
              (channel * weight.height * weight.width + tap) * weight.channels);
      }
    }
  }

  std::vector<double> convolve(const void* input, const void* filters) const {
    const std::vector<double> inputs = Numbers(input, x.type).read(x.size());
    const std::vector<double> weights = Numbers(filters, x.type).read(weight.size());
    std::vector<double> sums(y.size());
    for_each_tap([&](size_t output, size_t from, size_t tap) {
      sums[output] += std::transform_reduce(&inputs[from], &inputs[from] + weight.channels, &weights[tap], 0.0);
    });
    return sums;
  }

  cudnnTensorStruct x, weight, y;
  cudnnConvolutionStruct sliding;
};

float factor_at(const void* address) { return *static_cast<const float*>(address); }

}  // namespace
}  // namespace stand_in

using namespace stand_in;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,readability-named-parameter)

#define DESCRIPTOR(Kind)                                                           \
  cudnnStatus_t cudnnCreate##Kind##Descriptor(cudnn##Kind##Descriptor_t* handle) { \
    *handle = new cudnn##Kind##Struct();                                           \
    return CUDNN_STATUS_SUCCESS;                                                   \
  }                                                                                \
  cudnnStatus_t cudnnDestroy##Kind##Descriptor(cudnn##Kind##Descriptor_t handle) { \
    delete handle;                                                                 \
    return CUDNN_STATUS_SUCCESS;                                                   \
  }
DESCRIPTOR(Tensor)
DESCRIPTOR(Filter)
DESCRIPTOR(Convolution)

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  const Call call;
  *handle = new cudnnContext();
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t images, cudnnTensorFormat_t format,
                                         cudnnDataType_t type, int count, int channels, int height, int width) {
  return set_images(images, format, type, count, channels, height, width);
}

cudnnStatus_t cudnnSetFilter4dDescriptor(cudnnFilterDescriptor_t filters, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int count, int channels, int height, int width) {
  return set_images(filters, format, type, count, channels, height, width);
}

cudnnStatus_t cudnnSetConvolution2dDescriptor(cudnnConvolutionDescriptor_t sliding, int pad_h, int pad_w, int stride_h,
                                              int stride_w, int dilation_h, int dilation_w, cudnnConvolutionMode_t mode,
                                              cudnnDataType_t compute) {
  require(mode == CUDNN_CROSS_CORRELATION && compute == CUDNN_DATA_FLOAT, "the mode isn't modelled");
  *sliding = {{pad_h, pad_w}, {stride_h, stride_w}, {dilation_h, dilation_w}};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t sliding, int groups) {
  sliding->groups = groups;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t, cudnnMathType_t) {
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(cudnnHandle_t, cudnnTensorDescriptor_t x,
                                                      cudnnFilterDescriptor_t weight,
                                                      cudnnConvolutionDescriptor_t sliding, cudnnTensorDescriptor_t y,
                                                      cudnnConvolutionFwdAlgo_t, size_t* size) {
  const Problem checked(x, weight, sliding, y);
  *size = kConvolutionWorkspace;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(cudnnHandle_t handle, cudnnTensorDescriptor_t x,
                                                             cudnnTensorDescriptor_t y,
                                                             cudnnConvolutionDescriptor_t sliding,
                                                             cudnnFilterDescriptor_t weight,
                                                             cudnnConvolutionBwdFilterAlgo_t, size_t* size) {
  return cudnnGetConvolutionForwardWorkspaceSize(handle, x, weight, sliding, y, {}, size);
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha, cudnnTensorDescriptor_t x_layout,
                                      const void* x, cudnnFilterDescriptor_t weight_layout, const void* weight,
                                      cudnnConvolutionDescriptor_t sliding, cudnnConvolutionFwdAlgo_t, void* workspace,
                                      size_t workspace_size, const void* beta, cudnnTensorDescriptor_t y_layout,
                                      void* y) {
  const Call call;
  const Problem problem(x_layout, weight_layout, sliding, y_layout);
  problem.require_arrays(x, weight, y, workspace, workspace_size);
  require(factor_at(alpha) == 1 && factor_at(beta) == 0, "only plain results are modelled");
  enqueue(handle->stream, [=] {
    std::memset(workspace, 0xff, workspace_size);
    const std::vector<double> sums = problem.convolve(x, weight);
    for (size_t i = 0; i < sums.size(); ++i) Numbers(y, problem.y.type).write(i, sums[i]);
  });
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnConvolutionBackwardFilter(cudnnHandle_t handle, const void* alpha, cudnnTensorDescriptor_t x_layout,
                                             const void* x, cudnnTensorDescriptor_t y_layout, const void* y,
                                             cudnnConvolutionDescriptor_t sliding, cudnnConvolutionBwdFilterAlgo_t,
                                             void* workspace, size_t workspace_size, const void* beta,
                                             cudnnFilterDescriptor_t weight_layout, void* weight) {
  const Call call;
  const Problem problem(x_layout, weight_layout, sliding, y_layout);
  problem.require_arrays(x, weight, y, workspace, workspace_size);
  require(factor_at(alpha) == 1 && factor_at(beta) == 0, "only plain results are modelled");
  enqueue(handle->stream, [=] {
    const std::vector<double> inputs = Numbers(x, problem.x.type).read(problem.x.size());
    const std::vector<double> gradients = Numbers(y, problem.y.type).read(problem.y.size());
    std::vector<double> sums(problem.weight.size());
    problem.for_each_tap([&](size_t output, size_t from, size_t tap) {
      for (int c = 0; c < problem.weight.channels; ++c) sums[tap + c] += gradients[output] * inputs[from + c];
    });
    for (size_t i = 0; i < sums.size(); ++i) Numbers(weight, problem.weight.type).write(i, sums[i]);
  });
  return CUDNN_STATUS_SUCCESS;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name,readability-named-parameter)
