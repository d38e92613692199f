// Emits the expressions of the loop IR, for several neighbouring positions at once.
#pragma once

#include "CPU/Emitter.h"
#include "Lowering/LoopNest.h"

namespace ingot::cpu {

/// `lanes` positions of a loop nest that start at `coordinates` and follow `axis`.
struct Positions {
  std::vector<Int> coordinates;
  size_t axis;
  int lanes;
  /// What the nest's arguments refer to, unless they are the kernel's own.
  std::vector<Pointer> buffers;
  /// The part of the nest's sums that they go into.
  Int part = 0;

  Int at(const Affine &affine, int lane = 0) const;
};

/// The coordinates of element `flat` of a row-major array.
std::vector<Int> unflatten(Int flat, std::span<const int64_t> extents);

Vec evaluate(Emitter &k, const Expression &expression, const Positions &positions,
             std::optional<Vec> accumulator = std::nullopt);

/// Evaluates the nest's result and stores it, at element `offset` and those after it, unless the
/// nest has an address of its own for it. It also adds to the sums.
void storeResult(Emitter &k, const LoopNest &nest, const Positions &positions, Int offset,
                 std::optional<Vec> accumulator);

void clearSums(Emitter &k, const LoopNest &nest, Int part, Int firstColumn, int64_t columns);
void addToSums(Emitter &k, const LoopNest &nest, const Positions &positions,
               std::optional<Vec> result);

/// Covers `count` elements with vectors of `width`, and one shorter at the end. `body` gets the
/// first element and the number of lanes.
void forEachVector(Emitter &k, int64_t count, int width, FunctionRef<void(Int, int)> body);

} // namespace ingot::cpu
