#include "Formats/Image.h"

#include "Formats/ImageFormats.h"
#include "Support/Errors.h"
#include "Support/Files.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

namespace ingot {
namespace {

namespace fs = std::filesystem;

Tensor overWhite(const Tensor &rgba) {
  Tensor rgb(rgba.type().withShape({rgba.shape()[0], rgba.shape()[1], 3}));
  uint8_t *out = rgb.elements<uint8_t>().data();
  std::span<const uint8_t> in = rgba.elements<uint8_t>();
  for (size_t pixel = 0; pixel < in.size(); pixel += 4) {
    int alpha = in[pixel + 3];
    for (int channel = 0; channel < 3; ++channel)
      *out++ = std::min((in[pixel + channel] * alpha + 127) / 255 + 255 - alpha, 255);
  }
  return rgb;
}

Tensor turnUpright(const Tensor &stored, int orientation) {
  if (orientation < 2 || orientation > 8)
    return stored;
  int64_t height = stored.shape()[0];
  int64_t width = stored.shape()[1];
  // The bytes in `stored` from an upright pixel to the one below it, and to the one on its right.
  int64_t down = width * 3;
  int64_t right = 3;
  const std::byte *corner = stored.data();
  if (orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8) {
    corner += (width - 1) * right;
    right = -right;
  }
  if (orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7) {
    corner += (height - 1) * down;
    down = -down;
  }
  if (orientation >= 5) {
    std::swap(height, width);
    std::swap(down, right);
  }

  Tensor upright(stored.type().withShape({height, width, 3}));
  std::byte *out = upright.data();
  constexpr int64_t stripWidth = 64; // So that a quarter turn reads rows that are in the cache.
  for (int64_t strip = 0; strip < width; strip += stripWidth)
    for (int64_t y = 0; y < height; ++y)
      for (int64_t x = strip; x < std::min(strip + stripWidth, width); ++x)
        std::copy_n(corner + (y * down + x * right), 3, out + (y * width + x) * 3);
  return upright;
}

DecodedImage decode(std::string_view bytes) {
  if (bytes.empty())
    fail(ErrorCode::InvalidFile, "is empty");
  std::optional<ImageFormat> format = identifyImage(bytes);
  if (!format)
    fail(ErrorCode::InvalidFile, "is not a JPEG, PNG, WebP, BMP or GIF image");
  if (!format->decode)
    fail(ErrorCode::Unsupported, "{} is not supported; convert it to JPEG or PNG", format->name);
  return withContext(fmt::format("cannot decode this {}", format->name),
                     [&] { return format->decode(bytes); });
}

bool isImage(const fs::directory_entry &entry) {
  std::error_code ignored;
  std::string name = entry.path().filename();
  if (name.starts_with('.') || entry.is_directory(ignored) || entry.is_other(ignored))
    return false;
  if (hasImageExtension(name))
    return true;
  std::string start(imageSignatureBytes, '\0');
  return std::ifstream(entry.path(), std::ios::binary).read(start.data(), std::ssize(start)) &&
         identifyImage(start);
}

} // namespace

Tensor readImage(const std::string &path) {
  std::string bytes = readFile(path);
  return withContext(path, [&] {
    DecodedImage image = decode(bytes);
    if (image.pixels.shape()[2] == 4)
      image.pixels = overWhite(image.pixels);
    return turnUpright(image.pixels, image.orientation);
  });
}

std::vector<std::string> listImages(const std::string &folder) {
  std::vector<std::string> paths;
  try {
    for (const fs::directory_entry &entry : fs::directory_iterator(folder))
      if (isImage(entry))
        paths.push_back(entry.path());
  } catch (const fs::filesystem_error &error) {
    fail(ErrorCode::Io, "{}: cannot list: {}", folder, error.code().message());
  }
  if (paths.empty())
    fail(ErrorCode::InvalidArgument, "{}: holds no image (subfolders are not searched)", folder);
  std::ranges::sort(paths);
  return paths;
}

} // namespace ingot
