#include "Formats/Decoders/Decoders.h"

#include "Support/Errors.h"

#include <cstring>

// A private copy with one format, so that no global setting of another user of stb reaches it.
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_FAILURE_USERMSG
#define STBI_NO_STDIO
#define STBI_ONLY_BMP
#include <stb/stb_image.h>

namespace ingot {
namespace {

/// stb makes up zeros after the end of a file, so this notes whether it asked for any.
struct Input {
  std::string_view rest;
  bool overran = false;
};

constexpr stbi_io_callbacks callbacks = {
    .read =
        [](void *user, char *out, int count) {
          auto &input = *static_cast<Input *>(user);
          input.overran |= input.rest.empty();
          return static_cast<int>(takeBytes(input.rest, out, count));
        },
    .skip =
        [](void *user, int count) {
          std::string_view &rest = static_cast<Input *>(user)->rest;
          rest.remove_prefix(std::min<size_t>(count, rest.size()));
        },
    .eof = [](void *user) -> int { return static_cast<Input *>(user)->rest.empty(); },
};

} // namespace

DecodedImage decodeBmp(std::string_view bytes) {
  int width = 0;
  int height = 0;
  Input input = {bytes};
  if (!stbi_info_from_callbacks(&callbacks, &input, &width, &height, nullptr))
    fail(ErrorCode::InvalidFile, "it is damaged, or compressed, which is not supported");
  // Viewers take a fourth byte as padding, unless the header's compression field declares masks.
  constexpr size_t compressionOffset = 30;
  int channels = bytes.size() > compressionOffset && bytes[compressionOffset] != 0 ? 4 : 3;
  // A negative height means that the top row comes first.
  DecodedImage image = {allocatePixels(std::abs(int64_t{height}), width, channels)};
  if (image.pixels.size() / channels > std::ssize(bytes) * 8)
    failAsCutShort();

  input = {bytes};
  auto pixels =
      own(stbi_load_from_callbacks(&callbacks, &input, &width, &height, nullptr, channels),
          stbi_image_free);
  if (input.overran)
    failAsCutShort();
  if (!pixels)
    throw Error(ErrorCode::InvalidFile, stbi_failure_reason());
  std::memcpy(image.pixels.data(), pixels.get(), image.pixels.size());
  return image;
}

} // namespace ingot
