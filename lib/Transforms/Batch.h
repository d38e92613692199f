#pragma once

#include "IR/Graph.h"

namespace ingot {

/// A function that computes `function` for `count` unrelated requests at once. Each input and
/// output has a first axis more, of that extent. `function` has only primitives.
Function batched(const Function &function, int64_t count);

} // namespace ingot
