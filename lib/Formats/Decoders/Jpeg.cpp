#include "Formats/Decoders/Decoders.h"

#include "Support/Errors.h"

#include <algorithm>
#include <cstdio> // jpeglib.h needs it first.
#include <mutex>

#include <jpeglib.h>

#include <jerror.h>
#include <lcms2.h>

namespace ingot {
namespace {

constexpr int exifMarker = JPEG_APP0 + 1;
constexpr int profileMarker = JPEG_APP0 + 2;

/// Encoders write about ten. Each costs a pass over the image, however few bytes it has.
constexpr int mostScans = 500;

[[noreturn]] void onError(j_common_ptr state) {
  if (state->err->msg_code == JWRN_JPEG_EOF)
    failAsCutShort();
  char message[JMSG_LENGTH_MAX];
  state->err->format_message(state, message);
  throw Error(ErrorCode::InvalidFile, message);
}

/// Cameras leave padding or a few stray bytes after a scan. More means that the decoder lost step.
bool skippedOnlyPadding(const jpeg_decompress_struct &state) {
  constexpr int mostStrayBytes = 8;
  const JOCTET *end = state.src->next_input_byte;
  return state.input_scan_number == 0 ||
         std::count_if(end - state.err->msg_parm.i[0], end,
                       [](JOCTET byte) { return byte != 0; }) <= mostStrayBytes;
}

/// libjpeg only warns about damage, and makes up the pixels that it lacks.
void onMessage(j_common_ptr state, int level) {
  if (level >= 0)
    return;
  switch (state->err->msg_code) {
  case JWRN_ADOBE_XFORM:
  case JWRN_BOGUS_ICC:
  case JWRN_JFIF_MAJOR:
  case JWRN_NOT_SEQUENTIAL:
    return;
  case JWRN_EXTRANEOUS_DATA:
    if (skippedOnlyPadding(*reinterpret_cast<j_decompress_ptr>(state)))
      return;
  }
  onError(state);
}

void onProgress(j_common_ptr state) {
  if (reinterpret_cast<j_decompress_ptr>(state)->input_scan_number > mostScans)
    fail(ErrorCode::Unsupported, "it has more than the limit of {} scans", mostScans);
}

int orientationOf(const jpeg_decompress_struct &state) {
  for (jpeg_saved_marker_ptr marker = state.marker_list; marker; marker = marker->next)
    if (marker->marker == exifMarker &&
        std::string_view(reinterpret_cast<char *>(marker->data), marker->data_length)
            .starts_with("Exif"))
      return exifOrientation({marker->data, marker->data_length});
  return 1;
}

std::vector<uint8_t> profileOf(jpeg_decompress_struct &state) {
  JOCTET *start = nullptr;
  unsigned size = 0;
  jpeg_read_icc_profile(&state, &start, &size);
  auto cleanup = own(start, [](JOCTET *block) { std::free(block); });
  return {start, start + size};
}

/// Returns false if the profile is absent or unusable.
bool convertByProfile(const Tensor &cmyk, std::span<const uint8_t> profile, Tensor &rgb) {
  if (profile.empty())
    return false;
  // Little CMS dates each new profile with gmtime, which is not thread-safe.
  static std::mutex mutex;
  std::unique_lock lock(mutex);
  auto source = own(cmsOpenProfileFromMem(profile.data(), profile.size()), cmsCloseProfile);
  auto screen = own(cmsCreate_sRGBProfile(), cmsCloseProfile);
  if (!source || !screen)
    return false;
  auto transform = own(
      cmsCreateTransform(source.get(), TYPE_CMYK_8, screen.get(), TYPE_RGB_8, INTENT_PERCEPTUAL, 0),
      cmsDeleteTransform);
  lock.unlock();
  if (transform)
    cmsDoTransform(transform.get(), cmyk.data(), rgb.data(), cmyk.size() / 4);
  return transform != nullptr;
}

Tensor cmykToRgb(Tensor cmyk, bool inverted, std::span<const uint8_t> profile) {
  std::span<uint8_t> inks = cmyk.elements<uint8_t>();
  if (inverted)
    for (uint8_t &ink : inks)
      ink = 255 - ink;
  Tensor rgb = allocatePixels(cmyk.shape()[0], cmyk.shape()[1], 3);
  if (convertByProfile(cmyk, profile, rgb))
    return rgb;
  uint8_t *out = rgb.elements<uint8_t>().data();
  for (size_t pixel = 0; pixel < inks.size(); pixel += 4)
    for (int channel = 0; channel < 3; ++channel)
      *out++ = ((255 - inks[pixel + channel]) * (255 - inks[pixel + 3]) + 127) / 255;
  return rgb;
}

} // namespace

DecodedImage decodeJpeg(std::string_view bytes) {
  jpeg_error_mgr errors;
  jpeg_progress_mgr progress = {.progress_monitor = onProgress};
  jpeg_decompress_struct state = {.err = jpeg_std_error(&errors)};
  errors.error_exit = onError;
  errors.emit_message = onMessage;
  auto cleanup = own(&state, jpeg_destroy_decompress);
  jpeg_create_decompress(&state);
  state.progress = &progress;
  jpeg_mem_src(&state, reinterpret_cast<const uint8_t *>(bytes.data()), bytes.size());
  jpeg_save_markers(&state, exifMarker, 0xffff);
  jpeg_save_markers(&state, profileMarker, 0xffff);
  jpeg_read_header(&state, TRUE);

  bool isCmyk = state.num_components == 4;
  state.out_color_space = isCmyk ? JCS_CMYK : JCS_RGB;
  int64_t channels = isCmyk ? 4 : 3;
  DecodedImage image = {allocatePixels(state.image_height, state.image_width, channels),
                        orientationOf(state)};
  jpeg_start_decompress(&state);
  while (state.output_scanline < state.output_height) {
    JSAMPROW row =
        &image.pixels.elements<uint8_t>()[channels * state.output_width * state.output_scanline];
    jpeg_read_scanlines(&state, &row, 1);
  }
  if (isCmyk)
    image.pixels = cmykToRgb(image.pixels, state.saw_Adobe_marker, profileOf(state));
  jpeg_finish_decompress(&state);
  return image;
}

} // namespace ingot
