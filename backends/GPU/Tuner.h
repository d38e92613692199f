#pragma once

#include "Cache/CacheFolder.h"
#include "GPU/Conv/Providers.h"

namespace ingot::gpu {

/// Finds each layer's fastest candidate by running them on this machine's GPU.
class Tuner {
public:
  /// Throws if no GPU has the target's architecture.
  Tuner(const Target &target, const CacheFolder &cache);

  /// Measures the layers that neither it nor the cache knows. All their kernels compile at once.
  void measure(std::span<const ConvStep> steps, Providers &providers);

  /// The candidates that go before the plain one, for a step that was measured.
  std::vector<Candidate> choose(const ConvStep &step, Providers &providers) const;

private:
  /// `kernel` has the contenders, as source.
  std::string keyOf(const GpuKernel &kernel) const;
  std::string fastestOf(const GpuKernel &kernel, const ConvStep &step) const;

  const CacheFolder &cache_;
  unsigned device_ = 0;
  std::string deviceName_;
  /// Methods, by key.
  std::map<std::string, std::string> fastest_;
};

} // namespace ingot::gpu
