// What an operator allows when its tensors are cut into parts. This table drives sharding.
#pragma once

#include "Ops/Elementwise.h"

#include <optional>

namespace ingot {

/// Axes of equal extent whose positions correspond. Given one stretch of each, and the whole of the
/// operands that have none, the operator computes that stretch of its result.
struct Dimension {
  using Axis = std::optional<size_t>;

  std::vector<Axis> operands;
  /// Without one the dimension is contracted, and the stretches' results must be combined.
  Axis result;
  Opcode combiner = Opcode::Add;
};

/// An axis that is in none of them must be whole. A Reshape has none: it keeps no axes apart.
std::vector<Dimension> dimensionsOf(const Node &node);

/// Sets of operands. The node is linear in those of one set together, while the others are fixed.
std::vector<std::vector<size_t>> linearOperandsOf(const Node &node);

/// The node's operator, for a part of its result that has `shape`.
std::shared_ptr<const Op> operatorForPart(const Node &node, const Shape &shape);

} // namespace ingot
