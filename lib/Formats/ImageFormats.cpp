#include "Formats/ImageFormats.h"

#include "Formats/Text.h"

#include <algorithm>
#include <array>

namespace ingot {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::string_view pattern; ///< A question mark stands for any byte.
  ImageFormat format;
};

constexpr auto signatures = std::to_array<Signature>({
    {"\xff\xd8\xff", {"JPEG", decodeJpeg}},
    {"\x89PNG", {"PNG", decodePng}},
    {"RIFF????WEBP", {"WebP", decodeWebp}},
    {"BM?????????????\0\0\0"sv, {"BMP", decodeBmp}},
    {"GIF8?a", {"GIF", decodeGif}},
    // Debian's libtiff links a library under the GPL.
    {"II*\0"sv, {"TIFF"}},
    {"MM\0*"sv, {"TIFF"}},
    {"II+\0"sv, {"TIFF"}},
    {"MM\0+"sv, {"TIFF"}},
    {"????ftyphei", {"HEIC"}},
    {"????ftypmif1", {"HEIF"}},
    {"????ftypavi", {"AVIF"}},
});

// Formats without a decoder are here so that such files are reported, and not passed over.
constexpr auto extensions = std::to_array<std::string_view>(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".heic",
     ".heif", ".avif", ".jxl", ".jp2", ".ppm", ".pgm"});

} // namespace

std::optional<ImageFormat> identifyImage(std::string_view bytes) {
  auto matches = [](char wanted, char byte) { return wanted == '?' || wanted == byte; };
  for (const auto &[pattern, format] : signatures)
    if (std::ranges::equal(pattern, bytes.substr(0, pattern.size()), matches))
      return format;
  return std::nullopt;
}

bool hasImageExtension(const std::string &name) {
  size_t dot = name.rfind('.');
  return dot != name.npos && std::ranges::count(extensions, toLowerAscii(name.substr(dot))) > 0;
}

} // namespace ingot
