#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <tuple>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/check.h"
#include "base/file_system.h"
#include "base/memory.h"

namespace rush {
namespace {

[[noreturn]] void fail_to(std::string_view action) {
  const int cause = errno;
  check<FileError>(cause != ENOENT, "there is no such file");
  fail<FileError>("it can't be {}: {}", action, std::generic_category().message(cause));
}

struct Unmapper {
  int64_t size;
  void operator()(std::byte* start) const { munmap(start, size); }
};

int64_t page_size() { return sysconf(_SC_PAGESIZE); }

Bytes map_bytes(int file, int64_t size, int flags) {
  if (size == 0) return Bytes::allocate(0);
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, file, 0);
  if (memory == MAP_FAILED) fail_to("mapped");
  return {{static_cast<std::byte*>(memory), Unmapper{size}}, size};
}

Bytes map_as(const std::string& path, bool shared) {
  check_file_name(path);
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int file = open(path.c_str(), (shared ? O_RDWR : O_RDONLY) | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) fail_to("opened");
  const std::unique_ptr<const int, void (*)(const int*)> closer(&file, [](const int* open) { close(*open); });

  struct stat status = {};
  if (fstat(file, &status) != 0) fail_to("examined");
  check<FileError>(!S_ISDIR(status.st_mode), "it is a directory, not a file");
  check<FileError>(S_ISREG(status.st_mode), "it is a pipe or a device, which can't be mapped. Save it to a file first");
  // MAP_NORESERVE lets a file larger than memory be mapped, as few of its pages are ever written.
  return map_bytes(file, status.st_size, (shared ? MAP_SHARED : MAP_PRIVATE) | MAP_NORESERVE);
}

}  // namespace

Bytes Bytes::allocate(int64_t size) { return {rush::allocate(size), size}; }

Bytes Bytes::copy_of(std::string_view bytes) {
  Bytes copy = allocate(bytes.size());
  std::copy(bytes.begin(), bytes.end(), reinterpret_cast<char*>(copy.data()));
  return copy;
}

Bytes Bytes::slice(uint64_t offset, uint64_t size, std::string_view what) const {
  const uint64_t held = size_;
  check<FileError>(offset <= held && size <= held - offset,
                   "{} is cut short or damaged: it takes {} bytes from offset {}, but the data ends at {}", what, size,
                   offset, held);
  return {std::shared_ptr<std::byte>(data_, data() + offset), static_cast<int64_t>(size)};
}

Bytes map_file(const std::string& path) { return map_as(path, /*shared=*/false); }

Bytes map_file_shared(const std::string& path) { return map_as(path, access(path.c_str(), W_OK) == 0); }

Bytes map_shared_memory(int64_t size) { return map_bytes(-1, size, MAP_SHARED | MAP_ANONYMOUS); }

void drop_pages(const std::shared_ptr<const void>& owner, std::span<std::byte> bytes) {
  if (std::get_deleter<Unmapper>(owner) == nullptr) return;
  const size_t skipped = (0 - reinterpret_cast<uintptr_t>(bytes.data())) % page_size();
  if (bytes.size() < skipped + page_size()) return;
  madvise(bytes.data() + skipped, (bytes.size() - skipped) / page_size() * page_size(), MADV_DONTNEED);
}

void touch_pages(const Bytes& bytes) {
  const volatile std::byte* data = bytes.data();
  for (int64_t i = 0; i < bytes.size(); i += page_size()) std::ignore = std::byte{data[i]};
}

}  // namespace rush
