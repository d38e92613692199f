#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace ingot {

/// A 128-bit hash of content, the same on every machine.
struct Digest {
  uint64_t low = 0;
  uint64_t high = 0;

  std::string hex() const;
  auto operator<=>(const Digest &) const = default;
};

Digest digestOf(std::string_view bytes);

} // namespace ingot
