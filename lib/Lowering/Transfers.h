#pragma once

#include "IR/Graph.h"
#include "Runtime/Transfer.h"

#include <optional>

namespace ingot {

/// The step that carries out a collective, whose arguments are its operands and then its results.
/// Nothing for any other node.
std::optional<Transfer> transferFor(const Node &node);

} // namespace ingot
