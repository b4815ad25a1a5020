#include <nvrtc.h>

#include "plugin.h"

namespace rush::cuda {
namespace {

void check_nvrtc(nvrtcResult result) {
  if (result != NVRTC_SUCCESS) fail(std::string("NVRTC failed: ") + nvrtcGetErrorString(result));
}

void destroy_program(nvrtcProgram program) { nvrtcDestroyProgram(&program); }

std::string read_out(nvrtcProgram program, auto get_size, auto get_bytes) {
  size_t size = 0;
  check_nvrtc(get_size(program, &size));
  std::string bytes(size, '\0');
  check_nvrtc(get_bytes(program, bytes.data()));
  return bytes;
}

}  // namespace

std::string nvrtc_version() {
  int major = 0;
  int minor = 0;
  check_nvrtc(nvrtcVersion(&major, &minor));
  return "NVRTC " + std::to_string(major) + "." + std::to_string(minor);
}

std::string compile_with_nvrtc(const std::string& source, int architecture) {
  nvrtcProgram program = nullptr;
  check_nvrtc(nvrtcCreateProgram(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr));
  const Owned<nvrtcProgram, destroy_program> owner(program);
  const std::string target = "--gpu-architecture=sm_" + std::to_string(architecture);
  // The library keeps the binaries itself.
  const char* const options[] = {target.c_str(), "--std=c++17", "--device-as-default-execution-space",
                                 "--disable-warnings", "--no-cache"};
  if (nvrtcCompileProgram(program, std::size(options), options) != NVRTC_SUCCESS) {
    fail("NVRTC could not compile a kernel: " + read_out(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog));
  }
  return read_out(program, nvrtcGetCUBINSize, nvrtcGetCUBIN);
}

}  // namespace rush::cuda
