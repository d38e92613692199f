// The scheduler on a kernel that the test holds and releases, so that no test depends on timing.
#pragma once

#include "SumNetworks.h"
#include "Testing/Expectations.h"

#include <future>

namespace ingot {

/// Inputs that make the kernel throw.
constexpr int failing = -1, breaking = -2;

/// Copies its input once the gate is open, and notes the order in which inputs came.
class GateKernel final : public HostKernel {
public:
  void run(std::span<void *const> arguments, ThreadPool &) const override {
    int value = *static_cast<int *>(arguments[1]) = *static_cast<int *>(arguments[0]);
    std::unique_lock lock(mutex_);
    arrivals_.push_back(value);
    changed_.notify_all();
    changed_.wait(lock, [&] { return isOpen_; });
    if (value == failing)
      fail(ErrorCode::Internal, "the kernel failed");
    if (value == breaking)
      fail(ErrorCode::DeviceFailed, "the device broke");
  }
  std::string_view provider() const override { return "test"; }

  std::vector<int> awaitArrivals(size_t count) const {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return arrivals_.size() >= count; });
    return arrivals_;
  }
  void open() {
    std::lock_guard lock(mutex_);
    isOpen_ = true;
    changed_.notify_all();
  }

private:
  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  mutable std::vector<int> arrivals_;
  bool isOpen_ = false;
};

struct Outcome {
  std::optional<Error> error;
  std::unique_ptr<ExecutionContext> context;
};

inline std::optional<ErrorCode> codeOf(std::future<Outcome> outcome) {
  std::optional<Error> error = outcome.get().error;
  return error ? std::optional(error->code()) : std::nullopt;
}

inline int answerOf(std::future<Outcome> outcome) {
  auto [error, context] = outcome.get();
  if (error)
    throw Error(*error);
  return context->outputs.at("y").elements<int>()[0];
}

inline std::unique_ptr<ExecutionContext> requestFor(int value) {
  auto context = std::make_unique<ExecutionContext>();
  context->inputs["x"] = Tensor::fromValues(number, {static_cast<double>(value)});
  return context;
}

class Scheduling : public testing::Test {
protected:
  void TearDown() override { gate->open(); }

  void start(const HostConfig &config,
             const std::vector<DeviceConfig> &configs = {DeviceConfig()}) {
    for (const DeviceConfig &device : configs)
      devices.push_back(makeDevice(device));
    scheduler.emplace(config, devices);
  }

  void add(const std::string &name, const CompilationContext &context = {}) {
    using enum Location::Area;
    auto artifact = std::make_shared<Artifact>(
        Artifact{{{"x", number}},
                 {{"y", number}},
                 {weights},
                 100,
                 {{.arguments = {{Input, 0}, {Output, 0}}, .kernel = gate}}});
    add(placeNetwork(name, devices, context, [&](const auto &, size_t) { return artifact; }));
  }
  void add(Network network, bool replaces = false) {
    addTo(*scheduler, std::move(network), replaces);
  }

  std::future<Outcome> submit(const std::string &name, std::unique_ptr<ExecutionContext> context,
                              int priority = 0) {
    auto promise = std::make_shared<std::promise<Outcome>>();
    std::future<Outcome> outcome = promise->get_future();
    auto deliver = [promise](RunId, std::optional<Error> error,
                             std::unique_ptr<ExecutionContext> done) {
      promise->set_value({std::move(error), std::move(done)});
    };
    lastId = scheduler->submit(name, std::move(context), deliver, priority);
    return outcome;
  }
  std::future<Outcome> submit(const std::string &name, int value, int priority = 0) {
    return submit(name, requestFor(value), priority);
  }

  /// With no room in the queue, a request is accepted only if it starts at once.
  int countStarting(const std::string &name) {
    int count = 0;
    while (submit(name, count).wait_for(std::chrono::seconds(0)) != std::future_status::ready)
      ++count;
    return count;
  }

  std::shared_ptr<GateKernel> gate = std::make_shared<GateKernel>();
  Tensor weights{Type(ElemKind::U8, {1000})};
  std::atomic<RunId> lastId = 0;
  Devices devices;
  std::optional<Scheduler> scheduler;
};

} // namespace ingot
