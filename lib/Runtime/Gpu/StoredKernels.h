// The stored form of GPU kernels. A change to it needs a new `gpuBundleVersion`.
#pragma once

#include "Runtime/Artifact.h"

namespace ingot::gpu {

/// All are GpuKernels. A binary that several launches use is stored once.
std::string saveKernels(std::span<const std::shared_ptr<const Kernel>> kernels);

/// `saved` has been found undamaged.
std::vector<std::shared_ptr<const Kernel>> restoreKernels(std::string_view saved);

} // namespace ingot::gpu
