#pragma once

#include "Support/ThreadPool.h"

namespace ingot {

/// A pool for each of several devices that run at the same time, given their NUMA nodes. They
/// divide the process's threads and their node's cores, and each has at least its caller.
std::vector<std::shared_ptr<ThreadPool>>
divideThreads(std::span<const std::optional<unsigned>> nodes);

} // namespace ingot
