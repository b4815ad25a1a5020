// The plug-in's entry point, and all calls of the CUDA driver.
#include <atomic>
#include <bit>
#include <cstdlib>
#include <mutex>

#include "plugin.h"

namespace rush::cuda {
namespace {

std::atomic<Fail> library_fail = nullptr;

void check(CUresult result) {
  if (result == CUDA_SUCCESS) return;
  const char* reason = "unknown error";
  cuGetErrorString(result, &reason);
  fail(std::string("the CUDA driver failed: ") + reason);
}

CUdeviceptr device_address(const std::byte* memory) { return std::bit_cast<CUdeviceptr>(memory); }

class DriverGraph final : public Graph {
 public:
  /// The graph is kept, because its nodes name those of the executable.
  DriverGraph(CUcontext context, Owned<CUgraph, cuGraphDestroy> graph) : context_(context), graph_(std::move(graph)) {
    CUgraphExec executable = nullptr;
    check(cuGraphInstantiate(&executable, graph_.get(), 0));
    executable_.reset(executable);
  }

  void update(GraphNode node, const Launch& launch) override {
    const InContext current(context_);
    void* parameters[] = {const_cast<std::byte*>(launch.arguments)};
    const CUDA_KERNEL_NODE_PARAMS settings{
        static_cast<CUfunction>(launch.function), launch.blocks, 1, 1, launch.threads, 1, 1, 0, parameters};
    check(cuGraphExecKernelNodeSetParams(executable_.get(), static_cast<CUgraphNode>(node), &settings));
  }

  void replay() override {
    const InContext current(context_);
    check(cuGraphLaunch(executable_.get(), nullptr));
  }

 private:
  CUcontext context_;
  Owned<CUgraph, cuGraphDestroy> graph_;
  Owned<CUgraphExec, cuGraphExecDestroy> executable_;
};

class Driver final : public Runtime {
 public:
  explicit Driver(int index) {
    int count = 0;
    if (const CUresult started = cuInit(0); started != CUDA_ERROR_NO_DEVICE) {
      check(started);
      check(cuDeviceGetCount(&count));
    }
    if (index >= count) {
      fail("the device cuda:" + std::to_string(index) + " is missing. The driver finds " + std::to_string(count));
    }
    CUdevice device = 0;
    check(cuDeviceGet(&device, index));
    int major = 0;
    int minor = 0;
    check(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
    check(cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
    architecture_ = 10 * major + minor;
    check(cuDevicePrimaryCtxRetain(&context_, device));

    // Like PyTorch's allocator, the pool keeps what is released, since mapping memory anew takes milliseconds.
    const InContext current(context_);
    const CUmemPoolProps properties{.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                    .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
    check(cuMemPoolCreate(&pool_, &properties));
    cuuint64_t kept = UINT64_MAX;
    check(cuMemPoolSetAttribute(pool_, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept));
    cublaslt_ = open_cublaslt(context_);
    cudnn_ = open_cudnn(context_);
  }

  std::byte* allocate(int64_t bytes) override {
    const InContext current(context_);
    CUdeviceptr memory = 0;
    const CUresult result = cuMemAllocFromPoolAsync(&memory, bytes, pool_, nullptr);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
    check(result);
    return std::bit_cast<std::byte*>(memory);
  }

  /// It may come after the driver has shut down, at the end of the process.
  void release(std::byte* memory) noexcept override {
    if (cuCtxPushCurrent(context_) != CUDA_SUCCESS) return;
    cuMemFreeAsync(device_address(memory), nullptr);
    cuCtxPopCurrent(nullptr);
  }

  void upload(std::byte* to, const std::byte* from, int64_t bytes) override {
    const InContext current(context_);
    check(cuMemcpyHtoD(device_address(to), from, bytes));
  }

  void download(std::byte* to, const std::byte* from, int64_t bytes) override {
    const InContext current(context_);
    check(cuMemcpyDtoH(to, device_address(from), bytes));
  }

  void order(Stream first, Stream second) override {
    const InContext current(context_);
    CUevent event = nullptr;
    check(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    const Owned<CUevent, cuEventDestroy> owner(event);
    check(cuEventRecord(event, static_cast<CUstream>(first)));
    check(cuStreamWaitEvent(static_cast<CUstream>(second), event, CU_EVENT_WAIT_DEFAULT));
  }

  void synchronize() override {
    const InContext current(context_);
    check(cuStreamSynchronize(nullptr));
  }

  std::string toolchain() const override { return nvrtc_version() + " for sm_" + std::to_string(architecture_); }

  std::string compile(const std::string& source) const override { return compile_with_nvrtc(source, architecture_); }

  Function load(const std::string& binary, const char* name) override {
    const InContext current(context_);
    CUmodule module = nullptr;
    check(cuModuleLoadData(&module, binary.data()));
    CUfunction function = nullptr;
    check(cuModuleGetFunction(&function, module, name));
    return function;
  }

  void launch(Stream stream, const Launch& launch) override {
    const InContext current(context_);
    void* parameters[] = {const_cast<std::byte*>(launch.arguments)};
    check(cuLaunchKernel(static_cast<CUfunction>(launch.function), launch.blocks, 1, 1, launch.threads, 1, 1, 0,
                         static_cast<CUstream>(stream), parameters, nullptr));
  }

  std::unique_ptr<LibraryCall> prepare(const Product& product) override { return cublaslt_->prepare(product); }
  std::unique_ptr<LibraryCall> prepare(const Convolution& convolution) override {
    return cudnn_->prepare(convolution, /*is_weight_gradient=*/false);
  }
  std::unique_ptr<LibraryCall> prepare_weight_gradient(const Convolution& convolution) override {
    return cudnn_->prepare(convolution, /*is_weight_gradient=*/true);
  }

  /// The default stream can't be captured. One that doesn't block leaves other threads free to use it meanwhile.
  std::unique_ptr<Graph> capture(const std::function<void(Stream)>& enqueue) override {
    const InContext current(context_);
    const std::lock_guard lock(capturing_);
    if (capture_stream_ == nullptr) check(cuStreamCreate(&capture_stream_, CU_STREAM_NON_BLOCKING));
    check(cuStreamBeginCapture(capture_stream_, CU_STREAM_CAPTURE_MODE_RELAXED));
    CUgraph graph = nullptr;
    try {
      enqueue(capture_stream_);
    } catch (...) {
      if (cuStreamEndCapture(capture_stream_, &graph) == CUDA_SUCCESS) cuGraphDestroy(graph);
      throw;
    }
    check(cuStreamEndCapture(capture_stream_, &graph));
    return std::make_unique<DriverGraph>(context_, Owned<CUgraph, cuGraphDestroy>(graph));
  }

  GraphNode latest_node(Stream stream) override {
    CUstreamCaptureStatus status{};
    const CUgraphNode* nodes = nullptr;
    size_t count = 0;
    check(cuStreamGetCaptureInfo(static_cast<CUstream>(stream), &status, nullptr, nullptr, &nodes, nullptr, &count));
    if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE || count != 1) fail("the capture of a CUDA graph was interrupted");
    return nodes[0];
  }

 private:
  int architecture_ = 0;
  CUcontext context_ = nullptr;
  CUmemoryPool pool_ = nullptr;
  std::mutex capturing_;
  CUstream capture_stream_ = nullptr;
  std::unique_ptr<CublasLt> cublaslt_;
  std::unique_ptr<Cudnn> cudnn_;
};

}  // namespace

void fail(const std::string& message) {
  library_fail.load()(message.c_str());
  std::abort();
}

InContext::InContext(CUcontext context) { check(cuCtxPushCurrent(context)); }

InContext::~InContext() { cuCtxPopCurrent(nullptr); }

extern "C" [[gnu::visibility("default")]] Runtime* rushlight_cuda_open(int version, int device_index, Fail fail) {
  if (version != kRuntimeVersion) return nullptr;
  library_fail = fail;
  return new Driver(device_index);
}

static_assert(std::is_same_v<decltype(&rushlight_cuda_open), OpenRuntime>);

}  // namespace rush::cuda
