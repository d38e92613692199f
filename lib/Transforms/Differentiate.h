#pragma once

#include "IR/Graph.h"
#include "Support/FunctionRef.h"

#include <set>

namespace ingot {

/// Appends the nodes and outputs that use the gradient of an input.
using GradientUse = FunctionRef<void(Value input, Value gradient)>;

/// `function` in primitives, followed by the way back from its scalar `output`, times `scale`, to
/// the named `inputs`. Each goes to `use` as soon as its gradient is whole, after which no node
/// reads it. An input that has no effect, or none but by way of integers, is left out. The gradient
/// of a complex input has that of each part as its parts.
Function differentiate(const Function &function, const std::string &output,
                       const std::set<std::string> &inputs, GradientUse use, double scale = 1);

/// The output of that name. Throws if there is none, or if it is no floating-point scalar.
Value scalarOutput(const Function &function, const std::string &name);

/// For each value, whether `result` depends on it.
PerValue<bool> findAncestors(Value result);

} // namespace ingot
