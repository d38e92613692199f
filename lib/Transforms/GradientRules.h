// How each primitive hands the gradient of its result back to its operands.
#pragma once

#include "IR/Graph.h"

namespace ingot {

/// One operand of one node, on the way back. Gradients need only broadcast to the shape of their
/// value, so that of a sum is never stored in full.
struct Backward {
  const Node &node;
  size_t index;
  /// The node's result, and its gradient.
  Value y, g;
  /// What `keepForGradient` gave.
  Value kept;
  /// How many of the node's operands get a gradient.
  size_t activeOperands;
  /// Whether a Select may have passed over the result, which may then be infinite or NaN.
  bool mayBeUnused;

  Value x() const { return node.operands[index]; }
  /// Of a node with two operands.
  Value other() const { return node.operands[1 - index]; }
  Value fullG() const;
  template <typename Kind>
  const Kind &op() const {
    return *node.as<Kind>();
  }
};

bool hasGradientRule(const Node &node);

/// Appends what the node's rule needs beside its operands and its result, if anything.
Value keepForGradient(const Node &node);

/// The part of `whole`, which is shaped like a Concat's result, that an operand of it fills.
Value partOf(const Node &concat, size_t index, Value whole);

/// Appends the gradient of the operand. Unset: it is zero.
Value operandGradient(const Backward &at);

} // namespace ingot
