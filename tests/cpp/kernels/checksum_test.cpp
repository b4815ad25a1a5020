#include "kernels/checksum.h"

#include <zlib.h>

#include "kernels/harness.h"

namespace rush::kernels {
namespace {

TEST(Checksum, IsZlibs) {
  std::string bytes(700, '\0');
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<char>(i * i / 7);
  on_every_target(
      [&] {
        for (size_t size = 0; size < bytes.size(); ++size) {
          const std::string_view part = std::string_view(bytes).substr(bytes.size() - size);
          const uint32_t before = size * 0x9e3779b1;
          ASSERT_EQ(crc32(part, before), crc32_z(before, reinterpret_cast<const Bytef*>(part.data()), size)) << size;
        }
      },
      {1});
}

}  // namespace
}  // namespace rush::kernels
