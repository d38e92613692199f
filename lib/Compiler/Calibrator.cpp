#include "Compiler/Calibrator.h"

namespace ingot {

Calibrator::Calibrator(Function function, Observed observed, const DeviceConfig &device,
                       const CompilationContext &context)
    : host_({device}), name_(function.name()) {
  Module module;
  module.addFunction(instrumentForProfile(std::move(function), observed));
  host_.addNetwork(std::move(module), contextFor(context));
}

CompilationContext Calibrator::contextFor(const CompilationContext &context) {
  CompilationContext plain{.cpu = context.cpu,
                           .gpu = {.kernels = GpuKernels::Plain, .cacheDir = context.gpu.cacheDir}};
  // The same profile whichever kernels will use it.
  plain.cpu.kernels = CpuKernels::Generated;
  plain.cpu.tune = false;
  return plain;
}

void Calibrator::observe(std::map<std::string, Tensor> inputs, Profile &profile) {
  request_.inputs = std::move(inputs);
  host_.runNetworkBlocking(name_, request_);
  profile.observe(request_.outputs);
}

} // namespace ingot
