// Images for tests, written by the formats' own libraries.
#pragma once

#include "ingot/Tensor.h"

namespace ingot {

/// RGB pixels with no symmetry, the same as `pattern` in fixtures/generate.py.
Tensor pattern(int64_t height, int64_t width);

Tensor solid(int64_t height, int64_t width, const std::vector<uint8_t> &colour);

struct PngRow {
  int width;
  int depth;
  int colourType;
  std::vector<uint8_t> samples;
  std::vector<uint8_t> palette;
  std::vector<uint8_t> paletteAlpha;
  int transparentGrey = -1;
  bool interlaced = false;
};
std::string encodePng(const PngRow &row, int height = 1);

struct JpegOptions {
  bool ycck = false;
  uint8_t orientation = 0;
  std::string profile;
};
/// Grey, RGB or, with four channels, CMYK as Adobe stores it: 255 for no ink.
std::string encodeJpeg(const Tensor &pixels, const JpegOptions &options = {});

/// The ICC profile of a press that has only black ink, which takes L* evenly from 100 to 0.
std::string greyPressProfile();

} // namespace ingot
