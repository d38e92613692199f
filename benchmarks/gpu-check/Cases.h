// Small seeded graphs that reach every family of GPU kernels.
#pragma once

#include "ingot/Builder.h"
#include "ingot/Compilation.h"

#include <functional>

namespace ingot {

struct KernelCase {
  std::string name;
  std::function<void(Builder &)> build;
  /// For the relative error of a float output. Others must be equal.
  double tolerance = 0;
  /// Whether it runs in int8, with a profile of its own input.
  bool isQuantized = false;
};

struct KernelFamily {
  std::string name;
  std::vector<KernelCase> cases;
  GpuConfig gpu;
  /// Who must run the convolutions and matmuls. Empty: anyone, in any way.
  std::string provider;
  bool usesTensorCores = false;

  bool needsCuda() const {
    return usesTensorCores || (!provider.empty() && provider != "generated");
  }
};

std::vector<KernelFamily> kernelFamilies();

} // namespace ingot
