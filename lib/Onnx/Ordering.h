#pragma once

#include "Onnx/Definitions.h"

namespace ingot::onnx {

/// The nodes that `outputs` need, each after those that it reads. Throws on a cycle.
std::vector<const NodeDef *> nodesFor(const GraphDef &graph,
                                      const std::vector<std::string> &outputs);

/// The graphs in a node's attributes.
std::vector<const GraphDef *> subgraphsOf(const NodeDef &node);

/// A node's name, or else that of its first output.
const std::string &nameOf(const NodeDef &node);

} // namespace ingot::onnx
