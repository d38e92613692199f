#pragma once

#include "Lowering/Fusion.h"
#include "Runtime/Transfer.h"

#include <optional>

namespace ingot {

/// The step that carries out a collective, whose arguments are its operands and then its results.
/// Nothing for any other node.
std::optional<Transfer> transferFor(const Node &node);

/// Lets the operands of each JoinChunks land in its result, and removes its group.
void joinChunksInPlace(const Graph &graph, std::vector<Group> &groups);

} // namespace ingot
