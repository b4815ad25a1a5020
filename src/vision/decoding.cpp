#include <png.h>

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <filesystem>

// These two need <cstdio> before them.
#include <jerror.h>
#include <jpeglib.h>

#include "base/check.h"
#include "base/fork.h"
#include "base/mapped_file.h"
#include "formats/file_kind.h"
#include "ops/dispatch/dispatch.h"
#include "rushlight/ops/functions.h"
#include "rushlight/vision/images.h"
#include "vision/libwebp.h"

namespace rush::vision {
namespace {

// A small file can claim any size.
constexpr int64_t kMostPixels = int64_t{1} << 28;
constexpr std::string_view kExif("Exif\0\0", 6);

/// Pixels as `[height, width, channel]`, and the file's EXIF data.
struct Decoded {
  Tensor pixels;
  std::string exif;

  uint8_t* allocate(int64_t height, int64_t width, int64_t channels) {
    check<FileError>(height * width <= kMostPixels, "it has {} by {} pixels, and at most {} are read", width, height,
                     kMostPixels);
    pixels = Tensor::empty({height, width, channels}, DType::UInt8);
    return pixels.mutable_data<uint8_t>();
  }
};

Decoded decode_png(std::string_view file) {
  struct Reader {
    ~Reader() { png_destroy_read_struct(&png, &info, nullptr); }
    png_structp png = png_create_read_struct(
        PNG_LIBPNG_VER_STRING, nullptr,
        [](png_structp, const char* why) { fail<FileError>("the PNG is damaged: {}", why); },
        [](png_structp, const char*) {});
    png_infop info = png_create_info_struct(png);
  } reader;
  png_structp png = reader.png;
  png_set_read_fn(png, &file, [](png_structp self, png_bytep to, size_t count) {
    auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(self));
    check<FileError>(count <= rest.size(), "the PNG is cut short");
    rest.remove_prefix(rest.copy(reinterpret_cast<char*>(to), count));
  });
  png_read_info(png, reader.info);
  for (const auto transform : {png_set_expand, png_set_strip_16, png_set_strip_alpha, png_set_gray_to_rgb})
    transform(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, reader.info);

  Decoded image;
  const int64_t height = png_get_image_height(png, reader.info), width = png_get_image_width(png, reader.info);
  uint8_t* rows = image.allocate(height, width, 3);
  for (int64_t i = 0; i < passes * height; ++i) png_read_row(png, rows + i % height * width * 3, nullptr);
  png_uint_32 size = 0;
  if (png_bytep exif = nullptr; png_get_eXIf_1(png, reader.info, &size, &exif) != 0)
    image.exif.assign(exif, exif + size);
  return image;
}

Decoded decode_jpeg(std::string_view file) {
  jpeg_error_mgr errors{};
  jpeg_decompress_struct jpeg{.err = jpeg_std_error(&errors)};
  errors.error_exit = [](j_common_ptr self) {
    char why[JMSG_LENGTH_MAX];
    self->err->format_message(self, why);
    fail<FileError>("the JPEG is damaged: {}", why);
  };
  errors.emit_message = [](j_common_ptr self, int) {
    check<FileError>(self->err->msg_code != JWRN_JPEG_EOF, "the JPEG is cut short");
  };
  jpeg_create_decompress(&jpeg);
  const std::unique_ptr<jpeg_decompress_struct, void (*)(j_decompress_ptr)> closer(&jpeg, jpeg_destroy_decompress);
  jpeg_mem_src(&jpeg, reinterpret_cast<const unsigned char*>(file.data()), file.size());
  jpeg_save_markers(&jpeg, JPEG_APP0 + 1, 0xffff);
  jpeg_read_header(&jpeg, TRUE);

  Decoded image;
  for (jpeg_saved_marker_ptr marker = jpeg.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (data.starts_with(kExif)) image.exif = data.substr(kExif.size());
  }
  const int64_t channels = jpeg.num_components == 4 ? 4 : 3;
  jpeg.out_color_space = channels == 4 ? JCS_CMYK : JCS_RGB;
  uint8_t* rows = image.allocate(jpeg.image_height, jpeg.image_width, channels);
  jpeg_start_decompress(&jpeg);
  while (jpeg.output_scanline < jpeg.output_height) {
    JSAMPROW row = rows + int64_t{jpeg.output_scanline} * jpeg.output_width * channels;
    jpeg_read_scanlines(&jpeg, &row, 1);
  }
  if (channels == 4) {  // CMYK files hold the inks inverted, as the light that each lets through.
    const Tensor light = to(image.pixels, DType::Float32);
    image.pixels = to(narrow(light, 2, 0, 3) * narrow(light, 2, 3, 1) / 255 + 0.5, DType::UInt8);
  }
  return image;
}

/// An animation gives its first frame, which may cover only a part of a black canvas.
Decoded decode_webp(std::string_view file) {
  const Libwebp& webp = made_once([] { return Libwebp(); });
  const WebPData data{reinterpret_cast<const uint8_t*>(file.data()), file.size()};
  const std::unique_ptr<WebPDemuxer, decltype(webp.close)> parts(
      webp.open(&data, /*allow_partial=*/0, nullptr, WEBP_DEMUX_ABI_VERSION), webp.close);
  WebPIterator frame{};
  check<FileError>(parts && webp.get_frame(parts.get(), 1, &frame) != 0, "the WebP is damaged or cut short");
  const std::unique_ptr<WebPIterator, decltype(webp.release_frame)> releaser(&frame, webp.release_frame);

  Decoded image;
  const int64_t height = webp.get_feature(parts.get(), WEBP_FF_CANVAS_HEIGHT);
  const int64_t width = webp.get_feature(parts.get(), WEBP_FF_CANVAS_WIDTH);
  uint8_t* rows = image.allocate(height, width, 3);
  const int64_t size = image.pixels.numel();
  std::fill_n(rows, size, 0);
  const int64_t corner = (frame.y_offset * width + frame.x_offset) * 3;
  check<FileError>(corner < size && webp.decode_rgb(frame.fragment.bytes, frame.fragment.size, rows + corner,
                                                    size - corner, width * 3) != nullptr,
                   "the WebP is damaged");

  if (WebPChunkIterator found{}; webp.get_chunk(parts.get(), "EXIF", 1, &found) != 0) {
    const std::string_view exif(reinterpret_cast<const char*>(found.chunk.bytes), found.chunk.size);
    webp.release_chunk(&found);
    image.exif = exif.substr(exif.starts_with(kExif) ? kExif.size() : 0);
  }
  return image;
}

Decoded decode(std::string_view file) {
  if (file.starts_with("\x89PNG")) return decode_png(file);
  if (file.starts_with("\xff\xd8")) return decode_jpeg(file);
  const bool is_webp = file.size() >= 12 && file.starts_with("RIFF") && file.substr(8, 4) == "WEBP";
  check<FileError>(is_webp, "it is {}", file.empty() ? "empty" : "not a PNG, JPEG or WebP image");
  return decode_webp(file);
}

/// From 1, which is upright, to 8. EXIF data that can't be read says nothing.
int64_t orientation_in(std::string_view exif) {
  constexpr int64_t kOrientationTag = 0x112;
  constexpr int64_t kEntrySize = 12;
  const auto number = [&](int64_t at, int64_t size) {
    int64_t value = 0;
    for (int64_t i = 0; i < size && at + size <= exif.size(); ++i)
      value = value << 8 | static_cast<uint8_t>(exif[at + (exif[0] == 'I' ? size - 1 - i : i)]);
    return value;
  };
  const int64_t directory = number(4, 4);
  for (int64_t i = 0; i < number(directory, 2); ++i) {
    if (const int64_t entry = directory + 2 + i * kEntrySize; number(entry, 2) == kOrientationTag)
      return number(entry + 8, 2);
  }
  return 1;
}

Tensor upright(const Tensor& image, int64_t orientation) {
  if (orientation < 2 || orientation > 8) return image;
  const Dims flipped[] = {{2}, {1, 2}, {1}, {}, {2}, {1, 2}, {1}};
  return ops::call("aten::flip", orientation > 4 ? transpose(image, 1, 2) : image, flipped[orientation - 2]);
}

}  // namespace

Tensor read_image(const std::string& path) {
  Decoded image;
  io::reading_file(path, [&] { image = decode(map_file(path).view()); });
  return contiguous(upright(permute(image.pixels, {2, 0, 1}), orientation_in(image.exif)));
}

bool has_image_extension(const std::string& path) {
  std::string extension = std::filesystem::path(path).extension();
  std::ranges::transform(extension, extension.begin(), [](unsigned char c) { return std::tolower(c); });
  return extension == ".png" || extension == ".jpg" || extension == ".jpeg" || extension == ".webp";
}

}  // namespace rush::vision
