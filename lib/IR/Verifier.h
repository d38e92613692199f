#pragma once

#include "ingot/Graph.h"

namespace ingot {

/// Throws unless the function has an output, every operand is defined in it before its use, every
/// type is the one that its operator infers, and no two values share a name.
void verify(const Function &function);

} // namespace ingot
