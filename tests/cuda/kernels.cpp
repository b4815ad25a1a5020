// Compiling and running kernels. The real NVRTC compiles each source, for the oldest architecture too, but the "cubin"
// that comes out is the same source built as a shared library for the host.
#include "kernels.h"

#include <dlfcn.h>
#include <nvrtc.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <string>
#include <utility>

struct CUfunc_st {
  void (*run)(const void* arguments);
  size_t argument_size;
  bool has_barriers;
  unsigned* thread_index;
  unsigned* block_index;
};

namespace stand_in {
namespace {

#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(dlopen("libnvrtc.so.13", RTLD_NOW), #function))

// A thread compiles one program at a time.
thread_local std::string latest_source;
thread_local std::string latest_binary;

bool compiles_for_oldest_gpu(std::vector<const char*> options) {
  options[0] = "--gpu-architecture=sm_75";
  nvrtcProgram program = nullptr;
  REAL(nvrtcCreateProgram)(&program, latest_source.c_str(), "kernel.cu", 0, nullptr, nullptr);
  const nvrtcResult result = REAL(nvrtcCompileProgram)(program, static_cast<int>(options.size()), options.data());
  REAL(nvrtcDestroyProgram)(&program);
  return result == NVRTC_SUCCESS;
}

std::string path_of(int descriptor) {
  return "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(descriptor);
}

/// The library's size, and then its bytes.
std::string compile_for_host(const std::string& source) {
  const size_t end = source.rfind("(const __grid_constant__");
  const size_t begin = source.rfind(' ', end) + 1;
  const bool has_barriers = source.find("__syncthreads") != std::string::npos;
  const std::string text = source +
                           "extern \"C\" { unsigned long argument_size = sizeof(Arguments); bool has_barriers = " +
                           (has_barriers ? "true" : "false") + "; void run(const Arguments* arguments) { " +
                           source.substr(begin, end - begin) + "(*arguments); } }";
  Dl_info self;
  dladdr(reinterpret_cast<void*>(&compile_for_host), &self);
  const std::filesystem::path header = std::filesystem::path(self.dli_fname).replace_filename("cuda_on_the_host.h");
  const int output = memfd_create("kernel", MFD_CLOEXEC);
  const std::string command = HOST_COMPILER
                              " -x c++ -std=c++17 -O1 -w -fPIC -shared -Wl,-Bsymbolic -nodefaultlibs -fwrapv "
                              "-fno-strict-aliasing -fsanitize=alignment,bounds -fsanitize-undefined-trap-on-error "
                              "-include '" +
                              header.string() + "' - -lgcc -o " + path_of(output);
  FILE* compiler = popen(command.c_str(), "we");  // NOLINT(bugprone-command-processor): the command is our own.
  std::fwrite(text.data(), 1, text.size(), compiler);
  require(pclose(compiler) == 0, "a kernel must compile for the host");
  const size_t size = lseek(output, 0, SEEK_END);
  std::string binary(sizeof(size) + size, '\0');
  std::memcpy(binary.data(), &size, sizeof(size));
  require(pread(output, &binary[sizeof(size)], size, 0) == size, "the compiler's output must be readable");
  close(output);
  return binary;
}

/// The threads of a block, as coroutines that take turns from one barrier to the next. They switch with `_longjmp`,
/// since `swapcontext` makes a system call.
class Block {
 public:
  static void run(const CUfunc_st& kernel, unsigned threads, const void* arguments) {
    Block& block = only();
    block.kernel_ = &kernel;
    block.arguments_ = arguments;
    // The order changes from turn to turn, so that a missing barrier shows in whichever direction it is needed.
    do {
      block.waiting_ = 0;
      block.is_backwards_ = !block.is_backwards_;
      for (unsigned i = 0; i < threads; ++i) block.resume(block.is_backwards_ ? threads - 1 - i : i);
      require(block.waiting_ == 0 || block.waiting_ == threads, "all threads of a block must reach each barrier");
    } while (block.waiting_ > 0);
  }

  static void wait_at_barrier() {
    ++only().waiting_;
    only().yield();
  }

 private:
  struct Thread {
    std::jmp_buf place;
    bool has_started = false;
    alignas(16) std::byte stack[(64 << 10) + 64];
  };

  static Block& only() {
    static auto* const kBlock = new Block();
    return *kBlock;
  }

  // NOLINTBEGIN(modernize-avoid-setjmp-longjmp)
  [[gnu::noinline]] void resume(unsigned index) {
    *kernel_->thread_index = index;
    if (_setjmp(scheduler_) != 0) return;
    Thread& thread = threads_[index];
    if (std::exchange(thread.has_started, true)) _longjmp(thread.place, 1);
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {.ss_sp = thread.stack, .ss_size = sizeof(thread.stack)};
    makecontext(&context, serve, 0);
    setcontext(&context);
  }

  [[gnu::noinline]] void yield() {
    if (_setjmp(threads_[*kernel_->thread_index].place) == 0) _longjmp(scheduler_, 1);
  }
  // NOLINTEND(modernize-avoid-setjmp-longjmp)

  static void serve() {
    for (Block& block = only();; block.yield()) block.kernel_->run(block.arguments_);
  }

  Thread threads_[256];
  std::jmp_buf scheduler_;
  const CUfunc_st* kernel_ = nullptr;
  const void* arguments_ = nullptr;
  unsigned waiting_ = 0;
  bool is_backwards_ = false;
};

}  // namespace

std::function<void()> bind_launch(CUfunction kernel, unsigned blocks, unsigned threads, void* const* parameters) {
  require(blocks > 0 && blocks <= INT32_MAX && threads > 0 && threads <= 256, "the grid must fit the launch bounds");
  require(kernel->argument_size <= 4096, "a kernel's parameters must fit in 4 KB");
  std::vector<uint64_t> arguments((kernel->argument_size + 7) / 8);
  std::memcpy(arguments.data(), parameters[0], kernel->argument_size);
  return [=] {
    for (unsigned block = blocks; block-- > 0;) {
      *kernel->block_index = block;
      if (kernel->has_barriers) {
        Block::run(*kernel, threads, arguments.data());
        continue;
      }
      for (unsigned& thread = *kernel->thread_index = 0; thread < threads; ++thread) kernel->run(arguments.data());
    }
  };
}

}  // namespace stand_in

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* name, int header_count,
                               const char* const* headers, const char* const* header_names) {
  stand_in::latest_source = source;
  return REAL(nvrtcCreateProgram)(program, source, name, header_count, headers, header_names);
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* options) {
  using namespace stand_in;
  require(count > 0 && std::strcmp(options[0], "--gpu-architecture=sm_90") == 0, "the architecture must come first");
  const nvrtcResult result = REAL(nvrtcCompileProgram)(program, count, options);
  if (result != NVRTC_SUCCESS) return result;
  require(compiles_for_oldest_gpu({options, options + count}), "a kernel must compile for sm_75");
  latest_binary = compile_for_host(latest_source);
  return result;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram /*program*/, size_t* size) {
  *size = stand_in::latest_binary.size();
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram /*program*/, char* bytes) {
  stand_in::latest_binary.copy(bytes, std::string::npos);
  return NVRTC_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  const stand_in::Call call;
  size_t size = 0;
  std::memcpy(&size, image, sizeof(size));
  // The loader knows libraries by their names, so each needs another.
  std::string path = std::filesystem::temp_directory_path() / "kernel-XXXXXX";
  const int file = mkstemp(path.data());
  const bool is_written = write(file, static_cast<const char*>(image) + sizeof(size), size) == size;
  close(file);
  *module = static_cast<CUmodule>(is_written ? dlopen(path.c_str(), RTLD_NOW) : nullptr);
  unlink(path.c_str());
  return *module != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_IMAGE;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  if (dlsym(module, name) == nullptr) return CUDA_ERROR_NOT_FOUND;
  *static_cast<void (**)()>(dlsym(module, "wait_at_barrier")) = stand_in::Block::wait_at_barrier;
  *function = new CUfunc_st{
      reinterpret_cast<void (*)(const void*)>(dlsym(module, "run")),
      *static_cast<size_t*>(dlsym(module, "argument_size")), *static_cast<bool*>(dlsym(module, "has_barriers")),
      static_cast<unsigned*>(dlsym(module, "threadIdx")), static_cast<unsigned*>(dlsym(module, "blockIdx"))};
  return CUDA_SUCCESS;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
