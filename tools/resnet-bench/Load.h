// Requests that are sent without waiting for their answers.
#pragma once

#include "ResnetBench/Measurement.h"

namespace ingot {

/// Seeded Poisson arrivals, of `rate` a second. A latency counts from the planned arrival, so a
/// sender that falls behind hides no delay.
Measurement sendAtRate(const Workload &workload, HostManager &host, KernelTimes &kernelTimes,
                       double rate);

/// Keeps every device busy, and so finds the capacity.
Measurement saturate(const Workload &workload, HostManager &host, KernelTimes &kernelTimes);

} // namespace ingot
