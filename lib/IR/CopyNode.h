// For copying a graph into one with other ports or types, which `rewrite` would keep.
#pragma once

#include "IR/Graph.h"

namespace ingot {

/// Appends `op` to `graph` in place of `node`, with its layer and its results' names. `copies` has
/// what has become of the operands, and receives the results.
void copyNode(const Node &node, std::shared_ptr<const Op> op, Graph &graph,
              PerValue<Value> &copies);

} // namespace ingot
