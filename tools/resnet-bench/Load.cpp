#include "ResnetBench/Load.h"

#include <algorithm>
#include <cmath>
#include <condition_variable>
#include <thread>

namespace ingot {
namespace {

/// One thread's asynchronous requests. It reuses their contexts, as a server would.
class Sender {
public:
  Sender(const Workload &workload, HostManager &host, Tally &tally)
      : workload_(workload), host_(host), tally_(tally), idle_(workload.bins.size()) {}
  Sender(const Sender &) = delete;
  Sender &operator=(const Sender &) = delete;
  ~Sender() { waitForFewerThan(1); }

  /// Throws the error of an earlier request, unless that was a refusal.
  void send(int64_t number, Clock::time_point arrival) {
    size_t bin = workload_.sourceOf(number).first;
    Reusable request = take(bin);
    workload_.fill(*request.context, number);
    host_.runNetwork(workload_.bins[bin].network, std::move(request.context),
                     [=, this, lane = request.lane](RunId, std::optional<Error> error,
                                                    std::unique_ptr<ExecutionContext> context) {
                       if (!error)
                         tally_.addAnswer(number, lane, Clock::now() - arrival, *context);
                       putBack(bin, {std::move(context), lane}, std::move(error));
                     });
  }

  void waitForFewerThan(int64_t requests) {
    std::unique_lock lock(mutex_);
    answered_.wait(lock, [&] { return unanswered_ < requests; });
  }

  void finish() {
    waitForFewerThan(1);
    if (failure_)
      throw Error(*failure_);
  }

private:
  struct Reusable {
    std::unique_ptr<ExecutionContext> context;
    /// Tells apart the requests that are under way at once.
    int lane;
  };

  Reusable take(size_t bin) {
    std::lock_guard lock(mutex_);
    if (failure_)
      throw Error(*failure_);
    ++unanswered_;
    if (idle_[bin].empty())
      return {std::make_unique<ExecutionContext>(), lanes_++};
    Reusable request = std::move(idle_[bin].back());
    idle_[bin].pop_back();
    return request;
  }

  void putBack(size_t bin, Reusable request, std::optional<Error> error) {
    std::lock_guard lock(mutex_);
    if (error && error->code() == ErrorCode::RequestRefused)
      tally_.addRefusal();
    else if (error)
      failure_ = std::move(error);
    idle_[bin].push_back(std::move(request));
    --unanswered_;
    answered_.notify_one();
  }

  const Workload &workload_;
  HostManager &host_;
  Tally &tally_;
  std::mutex mutex_;
  std::condition_variable answered_;
  /// For each bin.
  std::vector<std::vector<Reusable>> idle_;
  int lanes_ = 0;
  int64_t unanswered_ = 0;
  std::optional<Error> failure_;
};

} // namespace

Measurement sendAtRate(const Workload &workload, HostManager &host, KernelTimes &kernelTimes,
                       double rate) {
  const BenchOptions &options = workload.options;
  Tally tally(workload, host, kernelTimes);
  Sender sender(workload, host, tally);
  auto after = [&](Seconds time) {
    return tally.start() + std::chrono::duration_cast<Clock::duration>(time);
  };
  Random random(1);
  Seconds planned{0};
  for (int64_t number = 0; options.sends(number, planned); ++number) {
    std::this_thread::sleep_until(after(planned));
    sender.send(number, after(planned));
    planned += Seconds(-std::log1p(-double{random.uniform(0, 1)}) / rate);
  }
  std::this_thread::sleep_until(after(options.duration.value_or(Seconds(0))));
  sender.finish();
  Measurement result = tally.finish();
  result.offeredRate = rate;
  return result;
}

Measurement saturate(const Workload &workload, HostManager &host, KernelTimes &kernelTimes) {
  const BenchOptions &options = workload.options;
  const CompilationContext &context = options.shared.context;
  int64_t running = std::ssize(options.shared.devices) * options.numBins *
                    context.replicationCount * context.batching.maxBatchSize;
  // Twice as many wait, so that a device finds work even while this thread is waking up.
  int64_t underWay = std::min<int64_t>(running, options.maxActiveRequests) +
                     std::min<int64_t>(2 * running, options.maxQueueSize);
  Tally tally(workload, host, kernelTimes);
  Sender sender(workload, host, tally);
  for (int64_t number = 0; options.sends(number, Clock::now() - tally.start()); ++number) {
    sender.send(number, Clock::now());
    sender.waitForFewerThan(underWay);
  }
  sender.finish();
  return tally.finish();
}

} // namespace ingot
