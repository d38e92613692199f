#pragma once

#include <cstdint>
#include <numbers>

namespace ingot {

/// The SplitMix64 generator. Unlike <random>'s distributions, it gives the same numbers everywhere.
class Random {
public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  /// In [low, high).
  float uniform(float low, float high) {
    return low + (high - low) * (static_cast<float>(static_cast<int32_t>(next() >> 40)) * 0x1p-24F);
  }

  /// Nearly normal, with mean 0 and deviation 1: the sum of four uniform numbers.
  float bell() {
    uint64_t bits = next();
    int32_t sum = -2 * 0xffff;
    for (int part = 0; part < 4; ++part, bits >>= 16)
      sum += static_cast<int32_t>(bits & 0xffff);
    return static_cast<float>(sum) * (std::numbers::sqrt3_v<float> / 0x10000);
  }

  /// In [low, high].
  int64_t integer(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(next() % static_cast<uint64_t>(high - low + 1));
  }

private:
  uint64_t state_;
};

} // namespace ingot
