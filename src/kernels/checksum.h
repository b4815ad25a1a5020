#pragma once

#include <cstdint>
#include <string_view>

namespace rush::kernels {

/// The CRC-32 of zip for `bytes`, after bytes whose CRC-32 was `before`. It keeps up with memory, so that testing a
/// model's weights adds little to loading it. `docs/kernels.md` says why it isn't a library's.
uint32_t crc32(std::string_view bytes, uint32_t before = 0);

}  // namespace rush::kernels
