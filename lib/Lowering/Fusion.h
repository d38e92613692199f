#pragma once

#include "IR/Graph.h"

namespace ingot {

/// Nodes that run as one kernel. Only the results of the last, the root, reach memory.
struct Group {
  struct Member {
    const Node *node;
    /// The nearest movement or reduction on the way to the root, which decides the positions that
    /// this node is computed at. Null if they are the root's own.
    const Node *consumer;
  };

  /// Operands come before their users.
  std::vector<Member> members;
  /// The one member, if any, that is neither elementwise nor movement: a convolution, a matmul, a
  /// pool or a reduction. The members after it are its epilogue.
  const Node *anchor = nullptr;
  /// The values that the group reads from memory, each once.
  Values operands;
  /// The operands that are read only at the position being written, so the result may replace them.
  Values overwritable;

  /// A part of a concatenation, by the element that it starts at.
  struct Slot {
    Value whole;
    int64_t offset;
  };
  /// If set, the result goes straight there. The concatenation then lacks it among its operands.
  std::optional<Slot> slot;
  /// Groups that end in ColumnSums, and run in the same kernel. They may read the root's result as
  /// it is computed. Their other operands are among this group's.
  std::vector<Group> sums;

  const Node &root() const { return *members.back().node; }
  /// The layer of the anchor, or else of the root.
  const std::string &layer() const { return (anchor ? *anchor : root()).layer; }
  /// What the kernel writes: the root's results or their concatenation, and then the sums.
  Values results() const;
  /// The position of `value` in `operands`.
  size_t argumentFor(Value value) const;
};

/// Whether a kernel runs the node. Inputs, constants and reshapes only refer to memory.
bool needsKernel(const Node &node);

/// Both return groups of primitives, in an order in which they can run.
std::vector<Group> fuse(const Graph &graph);
std::vector<Group> oneGroupPerNode(const Graph &graph);

} // namespace ingot
