#pragma once

#include "Runtime/Gpu/Trial.h"
#include "Runtime/Transfer.h"
#include "Support/Hash.h"

namespace ingot::gpu {

/// A step is either a transfer, or else this is null and it has a kernel.
const Transfer *transferOf(const Artifact::Step &step);
const GpuKernel &kernelOf(const Artifact::Step &step);

/// Such as `Conv+Max "stem"`.
std::string describe(const Artifact::Step &step);

/// Picks the candidates that a device runs, and remembers which it has found right or wrong.
class Chooser {
public:
  /// `device` names it in warnings.
  Chooser(Driver &driver, std::string device)
      : driver_(driver), device_(std::move(device)), functions_(driver) {}

  /// One for each step. `constants` are the artifact's, on the device. One thread calls at a time.
  std::vector<LoadedCandidate> choose(const Artifact &artifact, std::span<const Buffer> constants);

private:
  struct Verdict {
    bool isUsable = false;
    Routine routine;
  };

  std::vector<Function> buildFavourites(const Artifact &artifact);
  LoadedCandidate choose(const Artifact::Step &step, const std::vector<TrialOperand> &operands);
  Verdict judge(const Artifact::Step &step, const Candidate &candidate, Trial &trial);

  Driver &driver_;
  std::string device_;
  FunctionCache functions_;
  std::map<Digest, Verdict> verdicts_;
};

} // namespace ingot::gpu
