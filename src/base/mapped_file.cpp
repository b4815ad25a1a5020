#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/check.h"
#include "base/memory.h"

namespace rush {
namespace {

[[noreturn]] void fail_to(std::string_view action) {
  const int cause = errno;
  check<FileError>(cause != ENOENT, "there is no such file");
  fail<FileError>("it can't be {}: {}", action, std::generic_category().message(cause));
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

Bytes map_file(const std::string& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) fail_to("opened");
  const std::unique_ptr<const int, void (*)(const int*)> closer(&file, [](const int* open) { close(*open); });

  struct stat status = {};
  if (fstat(file, &status) != 0) fail_to("examined");
  check<FileError>(!S_ISDIR(status.st_mode), "it is a directory, not a file");
  check<FileError>(S_ISREG(status.st_mode), "it is a pipe or a device, which can't be mapped. Save it to a file first");
  const int64_t size = status.st_size;
  if (size == 0) return Bytes::allocate(0);

  // MAP_NORESERVE lets a file larger than memory be mapped, as few of its pages are ever written.
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, file, 0);
  if (memory == MAP_FAILED) fail_to("mapped");
  return {{static_cast<std::byte*>(memory), [size](std::byte* start) { munmap(start, size); }}, size};
}

}  // namespace rush
