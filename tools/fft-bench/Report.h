#pragma once

#include "FftBench/Run.h"

namespace ingot {

/// These print on the first rank alone.
void printPlan(const Options &options, std::span<const BatchChunks> sizes);
void printResults(const Options &options, std::span<const BatchChunks> sizes,
                  const Measurements &measured);

} // namespace ingot
