#include "Encoders.h"

#include <cstdio>

#include <jpeglib.h>
#include <lcms2.h>
#include <png.h>

namespace ingot {

Tensor pattern(int64_t height, int64_t width) {
  Tensor image({ElemKind::U8, {height, width, 3}});
  uint8_t *out = image.elements<uint8_t>().data();
  for (int64_t y = 0; y < height; ++y)
    for (int64_t x = 0; x < width; ++x)
      for (int64_t channel = 0; channel < 3; ++channel)
        *out++ = (y * y * 7 + x * 29 + x * y * 3 + channel * 83) % 256;
  return image;
}

Tensor solid(int64_t height, int64_t width, const std::vector<uint8_t> &colour) {
  Tensor image({ElemKind::U8, {height, width, std::ssize(colour)}});
  for (size_t index = 0; uint8_t &value : image.elements<uint8_t>())
    value = colour[index++ % colour.size()];
  return image;
}

std::string encodePng(const PngRow &row, int height) {
  std::string bytes;
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(png);
  auto append = [](png_structp state, png_bytep data, size_t count) {
    static_cast<std::string *>(png_get_io_ptr(state))->append(data, data + count);
  };
  png_set_write_fn(png, &bytes, append, [](png_structp) {});
  png_set_IHDR(png, info, row.width, height, row.depth, row.colourType, row.interlaced, 0, 0);
  if (!row.palette.empty()) {
    png_set_PLTE(png, info, reinterpret_cast<png_const_colorp>(row.palette.data()),
                 row.palette.size() / 3);
    png_set_tRNS(png, info, row.paletteAlpha.data(), row.paletteAlpha.size(), nullptr);
  }
  if (row.transparentGrey >= 0) {
    png_color_16 grey = {.gray = static_cast<png_uint_16>(row.transparentGrey)};
    png_set_tRNS(png, info, nullptr, 0, &grey);
  }
  png_write_info(png, info);
  for (int left = height * png_set_interlace_handling(png); left > 0; --left)
    png_write_row(png, row.samples.data());
  png_write_end(png, info);
  png_destroy_write_struct(&png, &info);
  return bytes;
}

std::string encodeJpeg(const Tensor &pixels, const JpegOptions &options) {
  jpeg_error_mgr errors;
  jpeg_compress_struct state = {.err = jpeg_std_error(&errors)};
  jpeg_create_compress(&state);
  unsigned char *buffer = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&state, &buffer, &size);
  int64_t channels = pixels.shape()[2];
  state.image_height = pixels.shape()[0];
  state.image_width = pixels.shape()[1];
  state.input_components = channels;
  state.in_color_space = channels == 1 ? JCS_GRAYSCALE : channels == 3 ? JCS_RGB : JCS_CMYK;
  jpeg_set_defaults(&state);
  jpeg_set_quality(&state, 100, TRUE);
  if (options.ycck)
    jpeg_set_colorspace(&state, JCS_YCCK);
  jpeg_start_compress(&state, TRUE);
  if (options.orientation != 0) {
    std::string exif("Exif\0\0MM\0*\0\0\0\x08\0\1\x01\x12\0\3\0\0\0\1\0?\0\0\0\0\0\0", 32);
    exif[exif.find('?')] = static_cast<char>(options.orientation);
    jpeg_write_marker(&state, JPEG_APP0 + 1, reinterpret_cast<JOCTET *>(exif.data()), exif.size());
  }
  if (!options.profile.empty())
    jpeg_write_icc_profile(&state, reinterpret_cast<const JOCTET *>(options.profile.data()),
                           options.profile.size());
  while (state.next_scanline < state.image_height) {
    auto *row = const_cast<uint8_t *>(
        &pixels.elements<uint8_t>()[state.next_scanline * channels * state.image_width]);
    jpeg_write_scanlines(&state, &row, 1);
  }
  jpeg_finish_compress(&state);
  jpeg_destroy_compress(&state);
  std::string bytes(buffer, buffer + size);
  std::free(buffer);
  return bytes;
}

std::string greyPressProfile() {
  cmsHPROFILE profile = cmsCreateProfilePlaceholder(nullptr);
  cmsSetProfileVersion(profile, 2.1);
  cmsSetDeviceClass(profile, cmsSigOutputClass);
  cmsSetColorSpace(profile, cmsSigCmykData);
  cmsSetPCS(profile, cmsSigLabData);
  std::vector<uint16_t> corners;
  for (int corner = 0; corner < 16; ++corner)
    corners.insert(corners.end(),
                   {static_cast<uint16_t>(corner % 2 == 0 ? 0xff00 : 0), 0x8000, 0x8000});
  cmsPipeline *table = cmsPipelineAlloc(nullptr, 4, 3);
  cmsPipelineInsertStage(table, cmsAT_END,
                         cmsStageAllocCLut16bit(nullptr, 2, 4, 3, corners.data()));
  cmsWriteTag(profile, cmsSigAToB0Tag, table);
  cmsPipelineFree(table);
  std::string bytes(4096, '\0');
  cmsUInt32Number size = bytes.size();
  cmsSaveProfileToMem(profile, bytes.data(), &size);
  cmsCloseProfile(profile);
  return bytes.substr(0, size);
}

} // namespace ingot
