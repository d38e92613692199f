#pragma once

#include "Runtime/BackgroundQueue.h"
#include "Runtime/BoundSteps.h"
#include "Runtime/Ledger.h"
#include "Runtime/Pager.h"
#include "Runtime/StatefulSlot.h"

namespace ingot {

/// Keeps the variables, and after them the temporaries, in one area of this process's memory.
class HostStatefulSlot final : public StatefulSlot {
public:
  /// What the device has set aside.
  struct Memory {
    std::optional<unsigned> node;
    std::vector<Ledger::Entry> entries;
    int64_t constantBytes = 0;
    /// One of the two: zeros of `areaBytes`, or how much of a paged area may be resident.
    std::shared_ptr<std::byte> area;
    std::optional<int64_t> residentBytes;
  };

  static int64_t areaBytes(const StatefulNetwork &network);

  HostStatefulSlot(StatefulNetwork network, Memory memory);

  void write(const std::string &variable, const Tensor &value) override;
  Tensor read(const std::string &variable) override;
  void run(size_t artifact, ExecutionContext &context) override;
  int64_t peakBytes() const override;

private:
  Tensor &variableNamed(const std::string &name);
  /// To or from a variable. It leaves nothing resident that the pager does not know of.
  void copyBetweenRuns(const Tensor &from, Tensor &to);
  void describeToPager(size_t artifact);
  void runSteps(size_t artifact, ExecutionContext &context, BackgroundQueue *background);
  /// Gives up on an error.
  void runTransfer(const BoundSteps &steps, size_t step, const Transfer &transfer) const;
  void carryOut(const Transfer &transfer, std::span<void *const> arguments) const;
  void giveUp() const;

  StatefulNetwork network_;
  Memory memory_;
  std::optional<Pager> pager_;
  std::optional<TemporaryFile> swapFile_;
  std::map<std::string, Tensor> variables_;
  std::byte *temporaries_;
  std::vector<BoundSteps> steps_;
  bool hasRun_ = false;
};

} // namespace ingot
