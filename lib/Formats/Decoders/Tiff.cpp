#include "Formats/Decoders/Decoders.h"

#include "Support/Errors.h"

#include <tiffio.h>

#include <algorithm>

namespace ingot {
namespace {

/// A file in memory, and the last complaint about it.
struct Input {
  std::string_view bytes;
  uint64_t position = 0;
  char error[1024] = ""; // The size that TIFFRGBAImageBegin writes to.
};

Input &inputOf(thandle_t handle) { return *static_cast<Input *>(handle); }

tmsize_t readBytes(thandle_t handle, void *out, tmsize_t count) {
  Input &input = inputOf(handle);
  std::string_view rest =
      input.bytes.substr(std::min<uint64_t>(input.position, input.bytes.size()));
  size_t taken = takeBytes(rest, out, count);
  input.position += taken;
  return static_cast<tmsize_t>(taken);
}

toff_t seek(thandle_t handle, toff_t offset, int whence) {
  Input &input = inputOf(handle);
  uint64_t base = whence == SEEK_CUR ? input.position : whence == SEEK_END ? input.bytes.size() : 0;
  return input.position = base + offset;
}

int onError(TIFF *, void *handle, const char *, const char *format, va_list arguments) {
  std::vsnprintf(inputOf(handle).error, sizeof Input::error, format, arguments);
  return 1; // Handled, so that libtiff prints nothing.
}

/// Most warnings are about metadata, but these codecs only warn about damaged pixels.
int onWarning(TIFF *tiff, void *handle, const char *module, const char *format, va_list arguments) {
  std::string_view name = module ? module : "";
  bool isDamage = name == "JPEGLib" || name == "PackBitsDecode" || name.starts_with("Fax");
  return isDamage ? onError(tiff, handle, module, format, arguments) : 1;
}

TIFF *openTiff(Input &input) {
  auto options = own(TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), onError, &input);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), onWarning, &input);
  TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), mostImagePixels * 8);
  return TIFFClientOpenExt(
      "image", "r", &input, readBytes, [](thandle_t, void *, tmsize_t) { return tmsize_t{0}; },
      seek, [](thandle_t) { return 0; },
      [](thandle_t handle) -> toff_t { return inputOf(handle).bytes.size(); },
      [](thandle_t handle, void **start, toff_t *size) {
        *start = const_cast<char *>(inputOf(handle).bytes.data());
        *size = inputOf(handle).bytes.size();
        return 1;
      },
      [](thandle_t, void *, toff_t) {}, options.get());
}

} // namespace

DecodedImage decodeTiff(std::string_view bytes) {
  Input input = {bytes};
  auto require = [&](bool succeeded) {
    if (succeeded)
      return;
    std::string message = input.error[0] != '\0' ? input.error : "the file is damaged";
    std::ranges::replace(message, '\n', ' ');
    throw Error(ErrorCode::InvalidFile, message);
  };
  auto tiff = own(openTiff(input), TIFFClose);
  TIFFRGBAImage reader;
  require(tiff && TIFFRGBAImageBegin(&reader, tiff.get(), /*stopOnError=*/1, input.error));
  auto cleanup = own(&reader, TIFFRGBAImageEnd);
  uint16_t sampleFormat = 0;
  TIFFGetFieldDefaulted(tiff.get(), TIFFTAG_SAMPLEFORMAT, &sampleFormat);
  if (sampleFormat != SAMPLEFORMAT_UINT && sampleFormat != SAMPLEFORMAT_VOID)
    fail(ErrorCode::Unsupported, "only unsigned integer samples are supported");

  // libtiff multiplies by alpha in every layout but interleaved grey.
  bool isStraight = reader.alpha == EXTRASAMPLE_UNASSALPHA && reader.isContig &&
                    reader.photometric <= PHOTOMETRIC_MINISBLACK;
  DecodedImage image = {allocatePixels(reader.height, reader.width, 4), reader.orientation,
                        !isStraight};
  reader.req_orientation = reader.orientation; // libtiff can mirror, but not turn.
  input.error[0] = '\0';
  require(TIFFRGBAImageGet(&reader, reinterpret_cast<uint32_t *>(image.pixels.data()), reader.width,
                           reader.height) &&
          input.error[0] == '\0');
  return image;
}

} // namespace ingot
