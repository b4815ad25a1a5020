// Convolutions, and the gradients of their weights. cuDNN's epilogues aren't used, since its ReLU needn't keep a NaN.
#include <cudnn.h>

#include <mutex>

#include "plugin.h"

namespace rush::cuda {
namespace {

constexpr size_t kMostConvolutionWorkspace = 256 << 20;

void check_cudnn(cudnnStatus_t status) {
  if (status != CUDNN_STATUS_SUCCESS) fail(std::string("cuDNN failed: ") + cudnnGetErrorString(status));
}

template <auto kDestroy, typename Handle>
Owned<Handle, kDestroy> create(cudnnStatus_t (*make)(Handle*)) {
  Handle handle = nullptr;
  check_cudnn(make(&handle));
  return Owned<Handle, kDestroy>(handle);
}

cudnnDataType_t cudnn_type(DType dtype) {
  return dtype == DType::Float32 ? CUDNN_DATA_FLOAT : dtype == DType::Float16 ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16;
}

using Images = Owned<cudnnTensorDescriptor_t, cudnnDestroyTensorDescriptor>;

Images describe_images(DType dtype, int batch, int channels, int height, int width) {
  Images images = create<cudnnDestroyTensorDescriptor>(cudnnCreateTensorDescriptor);
  check_cudnn(
      cudnnSetTensor4dDescriptor(images.get(), CUDNN_TENSOR_NHWC, cudnn_type(dtype), batch, channels, height, width));
  return images;
}

/// One thread at a time may use a handle.
struct SharedHandle {
  CUcontext context;
  std::mutex mutex;
  cudnnHandle_t handle = nullptr;
};

class ConvolutionCall final : public LibraryCall {
 public:
  ConvolutionCall(SharedHandle& cudnn, const Convolution& shape, bool is_weight_gradient)
      : cudnn_(cudnn),
        is_weight_gradient_(is_weight_gradient),
        x_(describe_images(shape.dtype, shape.batch, shape.inputs, shape.height.input, shape.width.input)),
        y_(describe_images(shape.dtype, shape.batch, shape.outputs, shape.height.output, shape.width.output)) {
    const Convolution::Axis& height = shape.height;
    const Convolution::Axis& width = shape.width;
    check_cudnn(cudnnSetFilter4dDescriptor(weight_.get(), cudnn_type(shape.dtype), CUDNN_TENSOR_NHWC, shape.outputs,
                                           shape.inputs / shape.groups, height.taps, width.taps));
    check_cudnn(cudnnSetConvolution2dDescriptor(sliding_.get(), height.padding, width.padding, height.stride,
                                                width.stride, height.dilation, width.dilation, CUDNN_CROSS_CORRELATION,
                                                CUDNN_DATA_FLOAT));
    check_cudnn(cudnnSetConvolutionGroupCount(sliding_.get(), shape.groups));
    // The default math of float32 includes TF32.
    check_cudnn(cudnnSetConvolutionMathType(sliding_.get(), shape.dtype != DType::Float32 ? CUDNN_TENSOR_OP_MATH
                                                            : shape.allows_tf32           ? CUDNN_DEFAULT_MATH
                                                                                          : CUDNN_FMA_MATH));
  }

  /// Of the algorithms, these add up plain products in a fixed order, and take any stride, dilation and groups.
  bool choose_algorithm() {
    const cudnnStatus_t status =
        is_weight_gradient_
            ? cudnnGetConvolutionBackwardFilterWorkspaceSize(cudnn_.handle, x_.get(), y_.get(), sliding_.get(),
                                                             weight_.get(), kGradientAlgorithm, &workspace_size_)
            : cudnnGetConvolutionForwardWorkspaceSize(cudnn_.handle, x_.get(), weight_.get(), sliding_.get(), y_.get(),
                                                      kAlgorithm, &workspace_size_);
    if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED) return false;
    check_cudnn(status);
    return is_weight_gradient_ || workspace_size_ <= kMostConvolutionWorkspace;
  }

  int64_t workspace_size() const override { return workspace_size_; }

  void run(Stream stream, const LibraryOperands& operands) const override {
    constexpr float kOne = 1;
    constexpr float kZero = 0;
    void* const x = operands.x;
    void* const weight = operands.weight;
    void* const y = operands.y;
    void* const workspace = operands.workspace;
    const InContext current(cudnn_.context);
    const std::lock_guard lock(cudnn_.mutex);
    check_cudnn(cudnnSetStream(cudnn_.handle, static_cast<cudaStream_t>(stream)));
    if (is_weight_gradient_) {
      check_cudnn(cudnnConvolutionBackwardFilter(cudnn_.handle, &kOne, x_.get(), x, y_.get(), y, sliding_.get(),
                                                 kGradientAlgorithm, workspace, workspace_size_, &kZero, weight_.get(),
                                                 weight));
    } else {
      check_cudnn(cudnnConvolutionForward(cudnn_.handle, &kOne, x_.get(), x, weight_.get(), weight, sliding_.get(),
                                          kAlgorithm, workspace, workspace_size_, &kZero, y_.get(), y));
    }
  }

 private:
  static constexpr auto kAlgorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
  static constexpr auto kGradientAlgorithm = CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1;

  SharedHandle& cudnn_;
  bool is_weight_gradient_;
  Images x_, y_;
  Owned<cudnnFilterDescriptor_t, cudnnDestroyFilterDescriptor> weight_ =
      create<cudnnDestroyFilterDescriptor>(cudnnCreateFilterDescriptor);
  Owned<cudnnConvolutionDescriptor_t, cudnnDestroyConvolutionDescriptor> sliding_ =
      create<cudnnDestroyConvolutionDescriptor>(cudnnCreateConvolutionDescriptor);
  size_t workspace_size_ = 0;
};

class CudnnHandle final : public Cudnn {
 public:
  explicit CudnnHandle(CUcontext context) : shared_{context} {}

  std::unique_ptr<LibraryCall> prepare(const Convolution& convolution, bool is_weight_gradient) override {
    const InContext current(shared_.context);
    const std::lock_guard lock(shared_.mutex);
    if (shared_.handle == nullptr) check_cudnn(cudnnCreate(&shared_.handle));
    auto call = std::make_unique<ConvolutionCall>(shared_, convolution, is_weight_gradient);
    return call->choose_algorithm() ? std::move(call) : nullptr;
  }

 private:
  SharedHandle shared_;
};

}  // namespace

std::unique_ptr<Cudnn> open_cudnn(CUcontext context) { return std::make_unique<CudnnHandle>(context); }

}  // namespace rush::cuda
