#pragma once

#include "Runtime/Gpu/GpuKernel.h"

namespace ingot::gpu {

/// What a kernel is written for.
struct Target {
  Api api;
  /// 90 for sm_90, and 0 in OpenCL.
  int architecture = 0;
  /// What a grid has to fill.
  int multiprocessors = 1;

  bool isCuda() const { return api == Api::Cuda; }
  /// Of a CUDA multiprocessor. The driver keeps a kilobyte of it for each block.
  int sharedBytes() const {
    return 1024 * (architecture == 90 ? 228 : architecture == 80 ? 164 : 100);
  }
};

/// The newest first. With no `architectures`, CUDA's are those of this machine's GPUs.
std::vector<Target> targetsFor(Api api, std::span<const std::string> architectures);

} // namespace ingot::gpu
