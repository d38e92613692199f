// One adapter for each format's own library. Debian's general image libraries link GPL code such
// as x265 and FFTW. The callbacks here throw through the C libraries, in place of a longjmp.
#pragma once

#include "ingot/Tensor.h"

namespace ingot {

struct DecodedImage {
  Tensor pixels;       ///< RGB or RGBA, as u8[height,width,3 or 4].
  int orientation = 1; ///< As EXIF numbers them.
};

DecodedImage decodeBmp(std::string_view bytes);
DecodedImage decodeGif(std::string_view bytes);
DecodedImage decodeJpeg(std::string_view bytes);
DecodedImage decodePng(std::string_view bytes);
DecodedImage decodeWebp(std::string_view bytes);

/// Above the largest phone sensors, and at most 1 GB of RGBA.
constexpr int64_t mostImagePixels = 250'000'000;

/// Throws if the image has no pixels or too many. Call it before a library allocates.
void requireImageSize(int64_t height, int64_t width);

/// Zeroed pixels, after `requireImageSize`.
Tensor allocatePixels(int64_t height, int64_t width, int64_t channels);

/// The orientation in an EXIF block, with or without its "Exif" prefix; 1 if none can be read.
int exifOrientation(std::span<const uint8_t> block);

/// Moves up to `count` bytes from the front of `input` to `out`, and says how many.
size_t takeBytes(std::string_view &input, void *out, size_t count);

[[noreturn]] void failAsCutShort();

/// Owns an object of a C library.
template <typename T, typename Release>
std::unique_ptr<T, Release> own(T *object, Release release) {
  return {object, release};
}

} // namespace ingot
