// Between a device's part of a tensor and the runs of elements that an exchange moves.
#pragma once

#include "Transforms/ShardPlan.h"

namespace ingot::sharding {

/// A tensor as a matrix whose rows each hold one piece for each device.
struct Pieces {
  int64_t rows = 1;
  Shape widths;

  int64_t rowLength() const;
  bool areEqual() const;
  Shape sizes() const;
};

/// Which devices hold the elements of a local part of `shape` under `split`. The part's own cuts
/// are `own`: it is whole along that axis, or else the stretch at `position`.
Pieces piecesOf(const Shape &shape, const Holding &split, const Holding &own, size_t position);

/// Puts each device's pieces together.
Value pack(Value x, const Pieces &pieces);
Value unpack(Value runs, const Pieces &pieces);

/// From a value that is whole along the axis.
Value takeStretch(Value x, const Holding &split, size_t position);

} // namespace ingot::sharding
