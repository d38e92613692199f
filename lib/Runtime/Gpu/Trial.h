#pragma once

#include "Runtime/Gpu/LoadedCandidate.h"

namespace ingot::gpu {

struct TrialOperand {
  /// Its real elements on the device. Without them it is made up.
  std::optional<Address> constant;
  /// Whether the result overwrites it.
  bool liesInResult = false;
};

/// Runs a step's candidates on seeded operands, in memory of its own.
class Trial {
public:
  Trial(Driver &driver, const GpuKernel &kernel, std::vector<TrialOperand> operands);

  /// The device's time for one run among many in a row.
  double secondsOf(const LoadedCandidate &loaded);

  /// Throws Unsupported, with the reason, if the library has none that runs.
  Routine fastestRoutine(const Candidate &candidate);

  /// The relative error of the result in the 2-norm. It is infinite if they differ in a NaN.
  double errorOf(const LoadedCandidate &loaded, const LoadedCandidate &plain);

private:
  /// Grows as needed.
  struct Area {
    Buffer buffer;
    int64_t bytes = -1;
  };

  Address reserve(Area &area, int64_t bytes);
  void fill(Address to, int64_t bytes, const Tensor &pattern);
  void fillOperand(Address to, size_t operand);
  void poison(Address to, int64_t bytes);
  StepAddresses prepare(const LoadedCandidate &loaded, Area &result);

  Driver &driver_;
  const GpuKernel &kernel_;
  std::vector<TrialOperand> operands_;
  std::vector<Area> madeUp_;
  Area result_, plainResult_, scratch_, workspace_, status_;
  std::unique_ptr<Stream> stream_;
};

} // namespace ingot::gpu
