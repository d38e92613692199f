// Flattens buffers into Glow's three areas.
#pragma once

#include "Bundle/Variant.h"
#include "Bundle/Weights.h"

namespace ingot::bundle {

/// An input or an output, in the mutable area.
struct Placeholder {
  Port port;
  bool isInput;
  /// Of a quantized one, such as "scale 0.5, zero point 3".
  std::string quantization;
  std::string identifier;
  int64_t offset = 0;
};

/// The inputs and then the outputs.
std::vector<Placeholder> placeholdersOf(const Function &function);

struct Layout {
  /// Gives the variants' constants their offsets.
  Layout(std::string name, const std::string &entry, std::vector<Placeholder> ports,
         std::span<Variant> variants);

  /// The identifier that the macros and the configuration are named after.
  std::string name;
  std::vector<Placeholder> placeholders;
  BundleSizes sizes;
  /// Of the serial entry's scratch memory, in the activations.
  int64_t scratchOffset = 0;
  BundleManifest manifest;
  BundleStamp stamp;
  /// The constant area.
  std::string weights;
};

} // namespace ingot::bundle
