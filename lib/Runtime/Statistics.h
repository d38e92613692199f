#pragma once

#include "ingot/Error.h"
#include "ingot/Statistics.h"

#include <chrono>
#include <optional>

namespace ingot {

void addDuration(Histogram &histogram, std::chrono::duration<double> duration);

/// Counts a request that has ended so.
void addOutcome(NetworkStatistics &statistics, const std::optional<Error> &error);

} // namespace ingot
