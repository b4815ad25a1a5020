#include "base/input_stream.h"

#include <algorithm>
#include <istream>

#include "base/check.h"

namespace rush {

Bytes copy_bytes(std::span<const std::byte> bytes) {
  return Bytes::copy_of({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

Bytes read_to_end(FunctionRef<int64_t(std::span<std::byte> space)> read) {
  constexpr int64_t kFirstCapacity = 1 << 16;
  Bytes buffer = Bytes::allocate(kFirstCapacity);
  for (int64_t size = 0;;) {
    if (size == buffer.size()) {
      // The pages beyond the end of the contents are never touched, and so take no memory.
      const Bytes larger = Bytes::allocate(2 * size);
      std::copy_n(buffer.data(), size, larger.data());
      buffer = larger;
    }
    const int64_t count = read({buffer.data() + size, buffer.data() + buffer.size()});
    check<FileError>(count >= 0 && count <= buffer.size() - size, "reading it failed after {} bytes", size);
    if (count == 0) return {buffer.owner(), size};
    size += count;
  }
}

Bytes read_to_end(std::istream& stream) try {
  check<FileError>(!stream.fail(), "it can't be read, as opening it or an earlier read has failed");
  // Not `istream::read`, which counts reaching the end as a failure, and may be set to throw on that.
  return read_to_end([&](std::span<std::byte> space) {
    return stream.rdbuf()->sgetn(reinterpret_cast<char*>(space.data()), std::ssize(space));
  });
} catch (const std::ios_base::failure& error) {
  fail<FileError>("it can't be read: {}", error.code().message());
}

}  // namespace rush
