#pragma once

#include "Formats/Decoders/Decoders.h"

#include <optional>

namespace ingot {

struct ImageFormat {
  std::string_view name;
  DecodedImage (*decode)(std::string_view bytes); ///< Null if Ingot only recognizes the format.
};

/// As many bytes as `identifyImage` looks at.
constexpr size_t imageSignatureBytes = 18;

std::optional<ImageFormat> identifyImage(std::string_view bytes);

bool hasImageExtension(const std::string &name);

} // namespace ingot
