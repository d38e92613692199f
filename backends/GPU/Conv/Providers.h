#pragma once

#include "GPU/Conv/GpuConv.h"
#include "ingot/Compilation.h"

#include <map>
#include <mutex>

namespace ingot::gpu {

/// Which of a convolution's or matmul's candidates a configuration allows. Threads may share it.
class Providers {
public:
  Providers(Api api, const GpuConfig &config) : api_(api), config_(config) {}

  bool wantsTensorCores(ElemKind kind) const;

  /// Whether two products of this kind may share a kernel, which no library can then take.
  bool wantsPairs(ElemKind kind) const;

  /// The candidates that go before the plain one, the most promising first.
  std::vector<Candidate> preferred(const ConvStep &step);
  /// Those that are worth measuring.
  std::vector<Candidate> contenders(const ConvStep &step);

  /// Says which layers a library that was asked for has left. Throws if that is all of them.
  void report() const;

private:
  std::vector<Candidate> generated(const ConvStep &step, size_t most) const;
  std::optional<Candidate> offerToForcedLibrary(const ConvStep &step);

  Api api_;
  const GpuConfig &config_;
  std::mutex mutex_;
  bool hasTakenAny_ = false;
  /// Layers, by the reason.
  std::map<std::string, std::vector<std::string>> declined_;
};

} // namespace ingot::gpu
