#include "ResnetBench/Benchmark.h"

#include "ResnetBench/Load.h"
#include "ResnetBench/ShareOut.h"

#include <algorithm>

namespace ingot {
namespace {

/// Of the capacity.
constexpr std::array sweptShares = {0.2, 0.4, 0.6, 0.8, 0.9, 1.0, 1.2, 2.0};

/// Each requester reuses its output tensors, as a server would.
Measurement sendBlocking(const Workload &workload, HostManager &host, KernelTimes &kernelTimes) {
  const BenchOptions &options = workload.options;
  std::vector contexts(options.numRequesters, std::vector<ExecutionContext>(options.numBins));
  Tally tally(workload, host, kernelTimes);
  auto isWanted = [&](int64_t number) {
    return options.sends(number, Clock::now() - tally.start());
  };
  shareOut(options.numRequesters, isWanted, [&](int64_t number, int requester) {
    size_t bin = workload.sourceOf(number).first;
    ExecutionContext &context = contexts[requester][bin];
    workload.fill(context, number);
    auto start = Clock::now();
    host.runNetworkBlocking(workload.bins[bin].network, context);
    tally.addAnswer(number, requester, Clock::now() - start, context);
  });
  return tally.finish();
}

void warmUp(const Workload &workload, HostManager &host) {
  for (int number = 0; number < 2 * workload.options.numBins; ++number) {
    ExecutionContext context;
    workload.fill(context, number);
    host.runNetworkBlocking(workload.bins[workload.sourceOf(number).first].network, context);
  }
}

} // namespace

Repetition runRepetition(const Workload &workload, KernelTimes &kernelTimes) {
  const BenchOptions &options = workload.options;
  int queueSize = options.isOpenLoop() ? options.maxQueueSize : options.numRequesters;
  HostManager host(options.shared.devices,
                   {.maxActiveRequests = static_cast<size_t>(options.maxActiveRequests),
                    .maxQueueSize = static_cast<size_t>(queueSize)});
  auto start = Clock::now();
  CompilationContext context = workload.calibratedContext();
  auto isBin = [&](int64_t bin) { return bin < options.numBins; };
  shareOut(options.numCompileThreads, isBin, [&](int64_t bin, int) {
    CompilationContext forBin = context;
    if (bin > 0) // It names one file.
      forBin.dump.dotFile.clear();
    host.addNetwork(workload.moduleFor(workload.bins[bin]), forBin);
  });
  double compileMs = toMilliseconds(Clock::now() - start);

  warmUp(workload, host);
  Repetition result{options.sweeps ? saturate(workload, host, kernelTimes)
                    : options.qps  ? sendAtRate(workload, host, kernelTimes, *options.qps)
                                   : sendBlocking(workload, host, kernelTimes),
                    compileMs, context.precisionConfig};
  if (!options.sweeps)
    return result;

  double capacity = 1e3 * static_cast<double>(result.requests) / result.totalMs;
  for (double share : sweptShares) {
    Measurement point = sendAtRate(workload, host, kernelTimes, share * capacity);
    std::ranges::move(point.answers, std::back_inserter(result.answers));
    point.answers.clear();
    result.sweep.push_back(std::move(point));
  }
  return result;
}

} // namespace ingot
