#include "Formats/Decoders/Decoders.h"

#include "Support/Errors.h"

#include <webp/demux.h>

#include <cstring>
#include <utility>

namespace ingot {

// The decoder for animations takes a still image too, as one frame.
DecodedImage decodeWebp(std::string_view bytes) {
  auto require = [](bool succeeded) {
    if (!succeeded)
      fail(ErrorCode::InvalidFile, "the file is damaged or cut short");
  };
  WebPData data = {reinterpret_cast<const uint8_t *>(bytes.data()), bytes.size()};
  int width = 0;
  int height = 0;
  require(WebPGetInfo(data.bytes, data.size, &width, &height) != 0);
  DecodedImage image = {allocatePixels(height, width, 4)};

  auto decoder = own(WebPAnimDecoderNew(&data, nullptr), WebPAnimDecoderDelete);
  WebPAnimInfo canvas;
  uint8_t *frame = nullptr;
  int timestamp = 0;
  require(decoder && WebPAnimDecoderGetInfo(decoder.get(), &canvas) &&
          std::cmp_equal(canvas.canvas_width, width) &&
          std::cmp_equal(canvas.canvas_height, height) &&
          WebPAnimDecoderGetNext(decoder.get(), &frame, &timestamp));
  std::memcpy(image.pixels.data(), frame, image.pixels.size());

  WebPChunkIterator exif;
  auto cleanup = own(&exif, WebPDemuxReleaseChunkIterator);
  if (WebPDemuxGetChunk(WebPAnimDecoderGetDemuxer(decoder.get()), "EXIF", 1, &exif))
    image.orientation = exifOrientation({exif.chunk.bytes, exif.chunk.size});
  return image;
}

} // namespace ingot
