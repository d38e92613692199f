#pragma once

#include "ingot/Tensor.h"

namespace ingot {

/// Reads what `numpy.save` wrote, in either order of the axes and of the bytes.
Tensor readNpy(const std::string &path);

/// NumPy has no bf16, so that is written as f32.
void writeNpy(const std::string &path, const Tensor &tensor);

} // namespace ingot
