// libwebp is loaded when the first WebP image is read. This library is static, so a direct call would make every
// program that reads images link libwebp too.
#pragma once

#include <webp/decode.h>
#include <webp/demux.h>

#include "base/shared_library.h"

namespace rush::vision {

/// The functions that are used. The library of the container format brings the decoder's with it.
struct Libwebp {
#define RUSH_FIND(name) reinterpret_cast<decltype(&(name))>(find_function("libwebpdemux.so.2", #name))
  decltype(&WebPDemuxInternal) open = RUSH_FIND(WebPDemuxInternal);
  decltype(&WebPDemuxDelete) close = RUSH_FIND(WebPDemuxDelete);
  decltype(&WebPDemuxGetI) get_feature = RUSH_FIND(WebPDemuxGetI);
  decltype(&WebPDemuxGetFrame) get_frame = RUSH_FIND(WebPDemuxGetFrame);
  decltype(&WebPDemuxReleaseIterator) release_frame = RUSH_FIND(WebPDemuxReleaseIterator);
  decltype(&WebPDemuxGetChunk) get_chunk = RUSH_FIND(WebPDemuxGetChunk);
  decltype(&WebPDemuxReleaseChunkIterator) release_chunk = RUSH_FIND(WebPDemuxReleaseChunkIterator);
  decltype(&WebPDecodeRGBInto) decode_rgb = RUSH_FIND(WebPDecodeRGBInto);
#undef RUSH_FIND
};

}  // namespace rush::vision
