// Latency against throughput, in three forms.
#pragma once

#include "ResnetBench/Measurement.h"

namespace ingot {

/// One object for each rate, under the keys that -json prints.
Json summarizeSweep(std::span<const Measurement> points);

std::string sweepTable(const Json &sweep);

/// As SVG, with the latency on a logarithmic axis.
std::string sweepChart(const Json &sweep);

} // namespace ingot
