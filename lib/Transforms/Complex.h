#pragma once

#include "IR/Graph.h"

namespace ingot {

/// Rewrites what is done with complex64 into the same on pairs of f32. The ports keep their types,
/// with a Reinterpret beside each complex one. An input keeps its name, and any other complex value
/// passes its name to its pairs. A second call changes nothing.
Function splitComplex(Function function);

/// The same, and the complex ports become pairs too.
Function splitComplexAndPorts(const Function &function);

} // namespace ingot
