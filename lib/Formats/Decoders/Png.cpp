#include "Formats/Decoders/Decoders.h"

#include "ingot/Error.h"

#include <png.h>

namespace ingot {
namespace {

struct Reader {
  png_structp png = png_create_read_struct(
      PNG_LIBPNG_VER_STRING, nullptr,
      [](png_structp, const char *message) { throw Error(ErrorCode::InvalidFile, message); },
      [](png_structp, const char *) {}); // Warnings are about metadata.
  png_infop info = png_create_info_struct(png);

  ~Reader() { png_destroy_read_struct(&png, &info, nullptr); }
};

void readBytes(png_structp png, png_bytep out, size_t count) {
  if (takeBytes(*static_cast<std::string_view *>(png_get_io_ptr(png)), out, count) != count)
    failAsCutShort();
}

} // namespace

DecodedImage decodePng(std::string_view bytes) {
  Reader reader;
  auto &[png, info] = reader;
  if (!info)
    throw std::bad_alloc();
  png_set_read_fn(png, &bytes, readBytes);
  png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  png_read_info(png, info);
  int64_t height = png_get_image_height(png, info);
  int64_t width = png_get_image_width(png, info);
  requireImageSize(height, width);

  png_set_expand(png);
  png_set_scale_16(png);
  png_set_gray_to_rgb(png);
  int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  int64_t channels = png_get_channels(png, info);
  DecodedImage image = {allocatePixels(height, width, channels)};
  for (int pass = 0; pass < passes; ++pass)
    for (int64_t y = 0; y < height; ++y)
      png_read_row(png, &image.pixels.elements<uint8_t>()[y * width * channels], nullptr);
  png_read_end(png, info);

  png_uint_32 exifSize = 0;
  if (png_bytep exif = nullptr; png_get_eXIf_1(png, info, &exifSize, &exif) != 0)
    image.orientation = exifOrientation({exif, exifSize});
  return image;
}

} // namespace ingot
