#pragma once

#include "ResnetBench/Benchmark.h"

namespace ingot {

/// The figures of some repetitions taken together, under the keys that -json prints.
Json summarize(const Workload &workload, std::span<const Repetition> repetitions);

/// Glow's lines for one repetition's summary, and then Ingot's.
std::string reportLines(const Json &summary);

/// Reads what an earlier run printed with -json.
Json readSummary(const std::string &path);

/// The speed against an earlier summary, and the settings that differ from it.
Json compareSummaries(const Json &summary, const Json &earlier);

} // namespace ingot
