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
};

} // namespace ingot::gpu
