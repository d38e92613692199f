// The random field. Each number follows from its position, so any device can make any part.
#pragma once

#include "FftBench/Problem.h"
#include "Support/FunctionRef.h"
#include "Support/Random.h"

namespace ingot {

/// Gives the numbers of the row along nz that starts at a position, for `nextNumber`.
Random rowOfField(const Problem &problem, int64_t batch, int64_t x, int64_t y, int64_t z);
inline float nextNumber(Random &row) { return row.uniform(-1, 1); }

/// `first` is the position of the part's first element.
void fillField(const Problem &problem, const Shape &first, Tensor &part);
/// The largest difference from the field, or infinity if there is a NaN.
double maxDifference(const Problem &problem, const Shape &first, const Tensor &part);

} // namespace ingot
