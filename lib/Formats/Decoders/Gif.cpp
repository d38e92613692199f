#include "Formats/Decoders/Decoders.h"

#include "Support/Errors.h"

#include <gif_lib.h>

#include <algorithm>
#include <array>

namespace ingot {
namespace {

[[noreturn]] void failWithCode(int code) {
  if (code == D_GIF_ERR_READ_FAILED)
    failAsCutShort();
  const char *message = GifErrorString(code);
  throw Error(ErrorCode::InvalidFile, message ? message : "the file is damaged");
}

void check(const GifFileType &gif, int status) {
  if (status == GIF_ERROR)
    failWithCode(gif.Error);
}

/// Reads up to the pixels of the first frame, and returns its transparent colour.
int seekFirstFrame(GifFileType &gif) {
  GraphicsControlBlock control = {.TransparentColor = NO_TRANSPARENT_COLOR};
  GifRecordType record = UNDEFINED_RECORD_TYPE;
  for (check(gif, DGifGetRecordType(&gif, &record)); record == EXTENSION_RECORD_TYPE;
       check(gif, DGifGetRecordType(&gif, &record))) {
    int code = 0;
    GifByteType *block = nullptr;
    check(gif, DGifGetExtension(&gif, &code, &block));
    if (block && code == GRAPHICS_EXT_FUNC_CODE)
      DGifExtensionToGCB(block[0], block + 1, &control);
    while (block)
      check(gif, DGifGetExtensionNext(&gif, &block));
  }
  if (record != IMAGE_DESC_RECORD_TYPE)
    failWithCode(D_GIF_ERR_NO_IMAG_DSCR);
  check(gif, DGifGetImageDesc(&gif));
  return control.TransparentColor;
}

std::vector<int> rowsInFileOrder(const GifImageDesc &frame) {
  using Passes = std::vector<std::pair<int, int>>;
  std::vector<int> rows;
  for (auto [first, step] :
       frame.Interlace ? Passes{{0, 8}, {4, 8}, {2, 4}, {1, 2}} : Passes{{0, 1}})
    for (int y = first; y < frame.Height; y += step)
      rows.push_back(frame.Top + y);
  return rows;
}

} // namespace

DecodedImage decodeGif(std::string_view bytes) {
  auto read = [](GifFileType *gif, GifByteType *out, int count) {
    return static_cast<int>(takeBytes(*static_cast<std::string_view *>(gif->UserData), out, count));
  };
  int code = 0;
  auto gif =
      own(DGifOpen(&bytes, read, &code), [](GifFileType *file) { DGifCloseFile(file, nullptr); });
  if (!gif)
    failWithCode(code);
  int transparent = seekFirstFrame(*gif);
  const GifImageDesc &frame = gif->Image;
  const ColorMapObject *palette = frame.ColorMap ? frame.ColorMap : gif->SColorMap;
  if (!palette)
    failWithCode(D_GIF_ERR_NO_COLOR_MAP);
  requireImageSize(frame.Height, frame.Width);

  int64_t width = std::max(gif->SWidth, frame.Left + frame.Width);
  Tensor pixels = allocatePixels(std::max(gif->SHeight, frame.Top + frame.Height), width, 4);
  std::vector<GifPixelType> line(frame.Width);
  for (int y : rowsInFileOrder(frame)) {
    check(*gif, DGifGetLine(gif.get(), line.data(), frame.Width));
    uint8_t *out = &pixels.elements<uint8_t>()[(y * width + frame.Left) * 4];
    for (GifPixelType index : line) {
      if (index != transparent) {
        if (index >= palette->ColorCount)
          failWithCode(D_GIF_ERR_IMAGE_DEFECT);
        auto [red, green, blue] = palette->Colors[index];
        std::ranges::copy(std::array<uint8_t, 4>{red, green, blue, 255}, out);
      }
      out += 4;
    }
  }
  return {pixels};
}

} // namespace ingot
