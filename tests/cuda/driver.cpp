// The driver's devices, memory, streams and graphs.
#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "device.h"
#include "kernels.h"

using stand_in::Call;
using stand_in::drain;
using stand_in::enqueue;
using stand_in::require;
using stand_in::stream_of;

struct CUevent_st {
  CUstream stream = nullptr;
  uint64_t position = 0;
};

struct CUgraphExec_st {
  std::vector<CUgraphNode_st> nodes;
};

namespace {

int device_count() {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  return visible != nullptr && *visible == '\0' ? 0 : 1;
}

std::byte* pointer(CUdeviceptr address) { return std::bit_cast<std::byte*>(address); }

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,readability-named-parameter)

CUresult cuInit(unsigned) { return device_count() > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE; }

CUresult cuGetErrorString(CUresult, const char** text) {
  *text = "an error of the stand-in";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  *count = device_count();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int index) {
  *device = index;
  return index < device_count() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9 : 0;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) {
  *context = reinterpret_cast<CUcontext>(&device_count);
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  require(context != nullptr, "there must be a context");
  ++stand_in::contexts_pushed;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext*) {
  require(stand_in::contexts_pushed-- > 0, "a context must have been pushed");
  return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
  require(properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED &&
              properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE,
          "a pool must be of the device's own memory");
  *pool = reinterpret_cast<CUmemoryPool>(&device_count);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute, void*) { return CUDA_SUCCESS; }

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t bytes, CUmemoryPool, CUstream stream) {
  const Call call;
  require(bytes > 0 && stream == nullptr, "an allocation must have a size, and be on the default stream");
  *address = std::bit_cast<CUdeviceptr>(stand_in::allocate(bytes));
  return *address != 0 ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream) {
  const Call call;
  stand_in::release(pointer(address));
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  const Call call;
  stand_in::require_memory(pointer(to), bytes);
  const auto* first = static_cast<const std::byte*>(from);
  enqueue(stream, [to, staged = std::vector(first, first + bytes)] { std::ranges::copy(staged, pointer(to)); });
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  return cuMemcpyHtoDAsync(to, from, bytes, nullptr);
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  const Call call;
  stand_in::require_memory(pointer(from), bytes);
  enqueue(stream, [=] { std::memcpy(to, pointer(from), bytes); });
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  cuMemcpyDtoHAsync(to, from, bytes, nullptr);
  return cuStreamSynchronize(nullptr);
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  require(flags == CU_STREAM_NON_BLOCKING, "streams that wait for the default one aren't modelled");
  *stream = new CUstream_st();
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  const Call call;
  drain(stream);
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned) {
  *event = new CUevent_st();
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  delete event;
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  const Call call;
  *event = {stream, stream_of(stream).done + stream_of(stream).queue.size()};
  return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  const Call call;
  if (&stream_of(stream) != &stream_of(event->stream)) {
    enqueue(stream, [awaited = *event] { drain(awaited.stream, awaited.position); });
  }
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction kernel, unsigned blocks, unsigned grid_y, unsigned grid_z, unsigned threads,
                        unsigned block_y, unsigned block_z, unsigned shared, CUstream stream, void** parameters,
                        void** extra) {
  const Call call;
  require(grid_y * grid_z * block_y * block_z == 1 && shared == 0 && extra == nullptr, "only plain grids are modelled");
  enqueue(stream, stand_in::bind_launch(kernel, blocks, threads, parameters), kernel);
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
  const Call call;
  require(stream != nullptr && stream->capture == nullptr, "the stream must be an idle one, and not the default");
  stream->capture = new CUgraph_st();
  stream->latest = nullptr;
  stand_in::is_capturing = true;
  return CUDA_SUCCESS;
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t*, CUgraph*,
                                const CUgraphNode** nodes, const CUgraphEdgeData**, size_t* count) {
  const Call call;
  *status = stream->capture != nullptr ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  *nodes = &stream->latest;
  *count = stream->latest != nullptr ? 1 : 0;
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  const Call call;
  require(std::exchange(stand_in::is_capturing, false), "a capture must end on the thread that began it");
  *graph = std::exchange(stream->capture, nullptr);
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
  delete graph;
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiate(CUgraphExec* executable, CUgraph graph, unsigned long long) {
  const Call call;
  *executable = new CUgraphExec_st{{graph->nodes.begin(), graph->nodes.end()}};
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  delete executable;
  return CUDA_SUCCESS;
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* settings) {
  const Call call;
  require(node->kernel != nullptr && node->kernel == settings->func, "the node must be one of that kernel");
  executable->nodes.at(node->index).work =
      stand_in::bind_launch(settings->func, settings->gridDimX, settings->blockDimX, settings->kernelParams);
  return CUDA_SUCCESS;
}

/// How many graphs have been launched, for the tests to read.
extern "C" {
int stand_in_graph_launches = 0;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  const Call call;
  ++stand_in_graph_launches;
  for (const CUgraphNode_st& node : executable->nodes) enqueue(stream, node.work);
  return CUDA_SUCCESS;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name,readability-named-parameter)
