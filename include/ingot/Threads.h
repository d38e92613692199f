#pragma once

namespace ingot {

/// Sets how many threads share a kernel's work, the calling one included, for the whole process.
/// The default, also chosen by 0, is the cores that the affinity mask and the cgroup quota allow.
void setNumThreads(unsigned count);
unsigned numThreads();

} // namespace ingot
