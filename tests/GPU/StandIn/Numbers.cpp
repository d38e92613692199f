// PTX's conversions. They turn every NaN into one.
#include "GPU/StandIn/Kernel/Machine.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace ingot::standin {
namespace {

constexpr unsigned narrowNan = 0x7fff;

} // namespace

float halfToFloat(unsigned short bits) {
  uint32_t magnitude = (bits & 0x7fffU) << 13;
  bool isFinite = (bits & 0x7c00U) != 0x7c00U;
  bool isDenormal = (bits & 0x7c00U) == 0;
  float x = isDenormal ? static_cast<float>(bits & 0x3ffU) * 0x1p-24F
            : isFinite ? std::bit_cast<float>(magnitude + ((127 - 15) << 23))
                       : std::bit_cast<float>(magnitude | 0x7f800000U);
  return std::bit_cast<float>(std::bit_cast<uint32_t>(x) | (bits & 0x8000U) << 16);
}

unsigned floatToHalf(float x) {
  return std::isnan(x) ? narrowNan : std::bit_cast<uint16_t>(static_cast<_Float16>(x));
}

unsigned floatToBFloat(float x) {
  auto bits = std::bit_cast<uint32_t>(x);
  unsigned kept = bits >> 16;
  unsigned lost = bits & 0xffffU;
  bool roundsUp = lost > 0x8000 || (lost == 0x8000 && kept % 2 == 1);
  return std::isnan(x) ? narrowNan : kept + (roundsUp ? 1 : 0);
}

unsigned floatToByte(float x) {
  return std::isnan(x) ? 0 : static_cast<unsigned>(std::nearbyint(std::clamp(x, 0.0F, 255.0F)));
}

} // namespace ingot::standin
