#include "ResnetBench/Benchmark.h"

#include <glog/logging.h>

#include <atomic>
#include <future>

namespace ingot {
namespace {

/// Shares the items below `count` among `threads` threads, until they are done or one throws.
void shareOut(int64_t count, int threads, FunctionRef<void(int64_t item, int thread)> work) {
  std::atomic<int64_t> next = 0;
  auto takeItems = [&](int thread) {
    try {
      for (int64_t item = next++; item < count; item = next++)
        work(item, thread);
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> others;
  for (int thread = 1; thread < threads; ++thread)
    others.push_back(std::async(std::launch::async, takeItems, thread));
  takeItems(0);
  for (std::future<void> &other : others)
    other.get();
}

/// One thread's requests. It reuses its output tensors, as a server would.
class Requester {
public:
  Requester(const Workload &workload, HostManager &host)
      : workload_(workload), host_(host), contexts_(workload.bins.size()) {}

  /// Request `number` goes to the next bin in turn. Returns its latency in milliseconds.
  double send(int64_t number) {
    bin_ = number % contexts_.size();
    const Bin &bin = workload_.bins[bin_];
    input_ = number / contexts_.size() % bin.inputs.size();
    ExecutionContext &context = contexts_[bin_];
    context.inputs[workload_.inputName] = bin.inputs[input_];
    context.recordKernelTimes = workload_.options.shared.recordsKernelTimes();
    auto start = Clock::now();
    host_.runNetworkBlocking(bin.network, context);
    return toMilliseconds(Clock::now() - start);
  }

  /// Keeps what the last request gave.
  void record(KernelTimes &kernelTimes, int lane) {
    ExecutionContext &context = contexts_[bin_];
    kernelTimes.add(workload_.bins[bin_].network, context, lane);
    Answer &answer = answers[{bin_, context.device}];
    answer.bin = bin_;
    answer.input = input_;
    answer.outputs.swap(context.outputs);
  }

  /// By bin and device.
  std::map<std::pair<size_t, size_t>, Answer> answers;

private:
  const Workload &workload_;
  HostManager &host_;
  std::vector<ExecutionContext> contexts_;
  size_t bin_ = 0;
  size_t input_ = 0;
};

} // namespace

Repetition runRepetition(const Workload &workload, KernelTimes &kernelTimes) {
  const BenchOptions &options = workload.options;
  HostManager host(options.shared.devices,
                   {.maxActiveRequests = static_cast<size_t>(options.maxActiveRequests),
                    .maxQueueSize = static_cast<size_t>(options.numRequesters)});
  auto start = Clock::now();
  CompilationContext context = workload.calibratedContext();
  shareOut(options.numBins, options.numCompileThreads, [&](int64_t bin, int) {
    CompilationContext forBin = context;
    if (bin > 0) // It names one file.
      forBin.dump.dotFile.clear();
    host.addNetwork(workload.moduleFor(workload.bins[bin]), forBin);
  });
  Repetition result{.compileMs = toMilliseconds(Clock::now() - start),
                    .latenciesMs = std::vector<double>(options.numBatches),
                    .precision = context.precisionConfig};

  std::vector<Requester> requesters(options.numRequesters, Requester(workload, host));
  for (int request = 0; request < 2 * options.numBins; ++request)
    requesters[0].send(request);

  std::atomic<int> finished = 0;
  start = Clock::now();
  shareOut(options.numBatches, options.numRequesters, [&](int64_t request, int thread) {
    result.latenciesMs[request] = requesters[thread].send(request);
    requesters[thread].record(kernelTimes, thread);
    if (int count = ++finished; count % options.logEvery == 0)
      LOG(INFO) << "Finished " << count << " of " << options.numBatches << " requests";
  });
  result.totalMs = toMilliseconds(Clock::now() - start);

  for (int request = 0; request < options.numBatches; ++request)
    result.operations += static_cast<double>(workload.bins[request % options.numBins].operations);
  for (const Requester &requester : requesters)
    for (const auto &[source, answer] : requester.answers)
      result.answers.push_back(answer);
  return result;
}

} // namespace ingot
