#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace ingot {

/// IEEE binary16, for storage. Narrowing rounds to nearest even.
class Float16 {
public:
  Float16() = default;

  explicit Float16(float value) {
    auto word = std::bit_cast<uint32_t>(value);
    uint32_t magnitude = word & 0x7fffffff;
    if (std::isnan(value))
      magnitude = 0x7e00;
    else if (std::abs(value) >= 0x1p16F)
      magnitude = 0x7c00;
    else if (std::abs(value) < 0x1p-14F) // Beside 0.5, f32's last place is the denormal's.
      magnitude = std::bit_cast<uint32_t>(std::abs(value) + 0.5F) - std::bit_cast<uint32_t>(0.5F);
    else
      magnitude = (magnitude - exponentShift + 0xfff + ((magnitude >> 13) & 1)) >> 13;
    bits_ = ((word >> 16) & 0x8000) | magnitude;
  }

  explicit operator float() const {
    uint32_t magnitude = bits_ & 0x7fff;
    float value = 0;
    if (magnitude < 0x400)
      value = static_cast<float>(magnitude) * 0x1p-24F;
    else if (magnitude < 0x7c00)
      value = std::bit_cast<float>((magnitude << 13) + exponentShift);
    else
      value = std::bit_cast<float>((magnitude << 13) | 0x7f800000);
    return (bits_ & 0x8000) != 0 ? -value : value;
  }

private:
  /// The difference of the two formats' exponent biases, in f32's exponent field.
  static constexpr uint32_t exponentShift = (127 - 15) << 23;

  uint16_t bits_ = 0;
};

/// The upper half of an f32, for storage. Narrowing rounds to nearest even.
class BFloat16 {
public:
  BFloat16() = default;

  explicit BFloat16(float value) {
    auto word = std::bit_cast<uint32_t>(value);
    bits_ = std::isnan(value) ? 0x7fc0 : (word + 0x7fff + ((word >> 16) & 1)) >> 16;
  }

  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits_} << 16); }

private:
  uint16_t bits_ = 0;
};

} // namespace ingot
