#pragma once

#include "Runtime/Artifact.h"
#include "ingot/HostManager.h"

namespace ingot {

/// An artifact's steps with the addresses of their arguments on the host. It outlives neither the
/// artifact nor that memory.
class BoundSteps {
public:
  /// An input or output that is named in `variables` lies there.
  BoundSteps(const Artifact &artifact, std::byte *temporaries,
             const std::map<std::string, Tensor> &variables = {});

  size_t size() const { return artifact_.steps.size(); }

  /// Starts a run on the other inputs and outputs of `context`.
  void bind(ExecutionContext &context);

  /// Runs `work` with the step's arguments, and puts the step's name before its errors.
  template <typename Work>
  void perform(size_t step, Work work) const {
    try {
      work(std::span(arguments_).subspan(starts_[step], starts_[step + 1] - starts_[step]));
    } catch (const Error &error) {
      blame(step, error);
    }
  }

  /// Runs `work`, and records that as the step's time if `context` asks for it.
  template <typename Work>
  void time(size_t step, ExecutionContext &context, Work work) const {
    Clock::time_point start = context.recordKernelTimes ? Clock::now() : Clock::time_point();
    work();
    if (context.recordKernelTimes)
      record(step, start, context);
  }

  void runKernel(size_t step, ExecutionContext &context, ThreadPool &pool) const {
    const auto &kernel = static_cast<const HostKernel &>(*artifact_.steps[step].kernel);
    time(step, context, [&] {
      perform(step, [&](std::span<void *const> arguments) { kernel.run(arguments, pool); });
    });
  }

private:
  using Clock = std::chrono::steady_clock;
  /// The positions in `arguments_` that each run fills in.
  using PortArguments = std::vector<std::pair<size_t, const Port *>>;

  [[noreturn]] void blame(size_t step, const Error &error) const;
  void record(size_t step, Clock::time_point start, ExecutionContext &context) const;

  const Artifact &artifact_;
  /// Those of all steps, in a row, and where each step's start.
  std::vector<void *> arguments_;
  std::vector<size_t> starts_ = {0};
  PortArguments inputArguments_, outputArguments_;
};

} // namespace ingot
