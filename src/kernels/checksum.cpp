#include "kernels/checksum.h"

#include <zlib.h>

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/checksum.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {
namespace {

uint32_t crc_by_zlib(const void* bytes, size_t size, uint32_t before) {
  return size == 0 ? before : crc32_z(before, static_cast<const Bytef*>(bytes), size);
}

/// x^n modulo the CRC's polynomial, with its bits in the order that the message's have, for carry-less products.
[[maybe_unused]] constexpr uint64_t power_of_x(int n) {
  uint32_t remainder = 0x80000000;
  for (int i = 0; i < n; ++i) remainder = (remainder >> 1) ^ ((remainder & 1) != 0 ? 0xedb88320 : 0);
  return uint64_t{remainder} << 1;
}

}  // namespace

// A CRC is the message modulo a polynomial. It stays the same if a block is multiplied by the power of x that
// corresponds to some distance, and added to the block that lies so far on. That folds the message down to one stretch.
uint32_t folded_crc(std::string_view bytes, uint32_t before) {
#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
  constexpr int kBlocks = 8;  // Enough to hide the latency of the multiplier.
  constexpr int kStretch = kBlocks * 16;
  if (bytes.size() >= 2 * kStretch) {
    const hn::FixedTag<uint64_t, 2> d;
    const auto load = [&](int block) HWY_ATTR {
      return hn::BitCast(d,
                         hn::LoadU(hn::FixedTag<uint8_t, 16>(), reinterpret_cast<const uint8_t*>(&bytes[block * 16])));
    };
    constexpr uint64_t kPowers[] = {power_of_x(kStretch * 8 + 32), power_of_x(kStretch * 8 - 32)};
    const auto powers = hn::LoadU(d, kPowers);
    const uint64_t start[] = {~before, 0};
    hn::Vec<decltype(d)> blocks[kBlocks];
    for (int i = 0; i < kBlocks; ++i) blocks[i] = load(i);
    blocks[0] ^= hn::LoadU(d, start);
    for (bytes.remove_prefix(kStretch); bytes.size() >= kStretch; bytes.remove_prefix(kStretch)) {
#pragma GCC unroll 8
      for (int i = 0; i < kBlocks; ++i) {
        blocks[i] = hn::CLMulLower(blocks[i], powers) ^ hn::CLMulUpper(blocks[i], powers) ^ load(i);
      }
    }
    uint64_t rest[2 * kBlocks];
    for (int i = 0; i < kBlocks; ++i) hn::StoreU(blocks[i], d, rest + 2 * i);
    before = crc_by_zlib(rest, kStretch, ~uint32_t{0});
  }
#endif
  return crc_by_zlib(bytes.data(), bytes.size(), before);
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(folded_crc);

uint32_t crc32(std::string_view bytes, uint32_t before) { return HWY_DYNAMIC_DISPATCH(folded_crc)(bytes, before); }

}  // namespace rush::kernels
#endif
