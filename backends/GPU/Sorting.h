#pragma once

#include "GPU/Packing.h"

namespace ingot::gpu {

/// An array of i64 in an argument, from element number `first` on.
struct IndexArray {
  size_t argument;
  int64_t first = 0;

  /// As an `Index`.
  Text load(Writer &k, const Text &position) const;
  void store(Writer &k, const Text &position, const Text &index) const;
};

/// Finds the indices that sort each row of keys. It is stable, and NaN is the largest.
struct Sort {
  int64_t rows, length;
  ElemKind kind;
  bool descending;
  IndexArray result;
  /// As large as the result.
  IndexArray spare;

  bool needsSpare() const;
  /// `keyAt` loads a key, by its number among those of all rows.
  std::vector<Launch> generate(const Target &target, std::span<const Type> arguments,
                               FunctionRef<Text(Writer &, const Text &)> keyAt) const;
};

} // namespace ingot::gpu
