// What the generators ask of a loop nest, and the nests that they derive from it.
#pragma once

#include "GPU/Formula.h"

namespace ingot::gpu {

/// The lanes along `axis` with which the smallest elements of `expression` fill an access, as far
/// as `extent` and the registers allow.
int lanesAlong(const Expression &expression, size_t axis, int64_t extent);

/// How many loads find their neighbours along `axis` neither in the same place nor in the next.
int64_t countGathers(const Expression &expression, size_t axis);

/// Stores the accumulator as it is, where `nest` would store its result.
LoopNest storingOnly(LoopNest nest);

/// Work whose reduction is cut into parts, which different blocks take.
struct SplitNest {
  /// Has the parts as a new first axis, and stores their accumulators in the scratch memory.
  LoopNest parts;
  /// Combines those, and goes on as the original does.
  LoopNest whole;
  int64_t scratchBytes;
};
SplitNest splitReduction(const LoopNest &nest, Opcode combiner, ElemKind kind, int64_t parts);

/// Positions from the coordinates of vectors, of which those along `axis` count whole vectors.
Positions ofVectors(Writer &k, std::vector<Text> coordinates, size_t axis, int lanes);

} // namespace ingot::gpu
