#pragma once

#include "Runtime/BundleFormat.h"

#include <map>

namespace ingot::bundle {

constexpr int64_t alignment = 64;

/// Returns the offset of `bytes` more in an area of `size`.
int64_t append(int64_t &size, int64_t bytes);

/// The file of constants, between two stamps. Equal ones share their place.
class Weights {
public:
  std::vector<BundleManifest::Constant> place(std::span<const Tensor> constants);
  int64_t bytes() const { return end_ + alignment; }
  std::string content(const BundleStamp &stamp) const;

private:
  int64_t end_ = alignment;
  /// With their offsets.
  std::map<Digest, std::pair<int64_t, Tensor>> placed_;
};

} // namespace ingot::bundle
