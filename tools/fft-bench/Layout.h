#pragma once

#include "FftBench/Problem.h"

namespace ingot {

/// Sets the problem's mesh, layout and least batch. Without a `layout` the mesh's axes split nx, ny
/// and the batch. An axis that splits only the field, or only the spectrum, gets a dimension of the
/// other too, so that neither is gathered.
void layOut(Problem &problem, const Mesh &mesh, const std::optional<std::string> &layout);

} // namespace ingot
