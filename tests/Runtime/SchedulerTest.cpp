// The scheduler on a kernel that the test holds and releases, so that no test depends on timing.
#include "Runtime/Scheduler.h"

#include "Runtime/Placement.h"
#include "Support/Errors.h"
#include "Testing/Children.h"
#include "Testing/Expectations.h"

#include <future>

namespace ingot {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;

const Type number(ElemKind::I32, {});
constexpr int failing = -1;

/// Copies its input once the gate is open, and notes the order in which inputs came.
class GateKernel final : public Kernel {
public:
  void run(std::span<void *const> arguments, ThreadPool &) const override {
    int value = *static_cast<int *>(arguments[1]) = *static_cast<int *>(arguments[0]);
    std::unique_lock lock(mutex_);
    arrivals_.push_back(value);
    changed_.notify_all();
    changed_.wait(lock, [&] { return isOpen_; });
    if (value == failing)
      fail(ErrorCode::Internal, "the kernel failed");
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

std::unique_ptr<ExecutionContext> requestFor(int value) {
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
    scheduler->add({name}, [&] {
      std::vector<Network> networks;
      networks.push_back(
          placeNetwork(name, devices, context, [&](const auto &, size_t) { return artifact; }));
      return networks;
    });
  }

  std::future<Outcome> submit(const std::string &name, std::unique_ptr<ExecutionContext> context,
                              int priority = 0) {
    auto promise = std::make_shared<std::promise<Outcome>>();
    std::future<Outcome> outcome = promise->get_future();
    auto deliver = [promise](RunId, std::optional<Error> error,
                             std::unique_ptr<ExecutionContext> done) {
      promise->set_value({std::move(error), std::move(done)});
    };
    scheduler->submit(name, std::move(context), deliver, priority);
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
  Devices devices;
  std::optional<Scheduler> scheduler;
};

TEST_F(Scheduling, LowestPriorityFirstThenByArrivalAcrossNetworks) {
  start({.maxActiveRequests = 1});
  add("a");
  add("b");
  submit("a", 0, 9);
  submit("a", 1, 5);
  submit("b", 2, 1);
  submit("a", 3, 1);
  submit("b", 4, -2);
  submit("b", 5, 1);
  gate->open();
  EXPECT_THAT(gate->awaitArrivals(6), ElementsAre(0, 4, 2, 3, 5, 1));
}

TEST_F(Scheduling, ABusyNetworkDoesNotHoldUpAnother) {
  start({});
  add("a");
  add("b");
  submit("a", 1);
  submit("a", 2);
  submit("b", 3, 9);
  EXPECT_THAT(gate->awaitArrivals(2), UnorderedElementsAre(1, 3));
}

TEST_F(Scheduling, AFullQueueRefusesAndGivesTheContextBack) {
  start({.maxQueueSize = 2});
  add("a");
  std::array accepted = {submit("a", 0), submit("a", 1), submit("a", 2)};
  Outcome refused = submit("a", 3).get();
  EXPECT_EQ(refused.error->code(), ErrorCode::RequestRefused);
  EXPECT_THAT(refused.context->inputs.at("x").toValues(), ElementsAre(3));
  EXPECT_ERROR(scheduler->runBlocking("a", *requestFor(4), 0), "the queue is full");
  gate->open();
  for (int value = 0; auto &outcome : accepted)
    EXPECT_THAT(outcome.get().context->outputs.at("y").toValues(), ElementsAre(value++));
}

TEST_F(Scheduling, SlotsAreDevicesTimesReplicas) {
  start({.maxQueueSize = 0}, {{}, {}, {}});
  add("one device", {.replicationCount = 2});
  add("saturated", {.saturateHost = true, .replicationCount = 2});
  EXPECT_EQ(countStarting("one device"), 2);
  EXPECT_EQ(countStarting("saturated"), 6);
  EXPECT_EQ(gate->awaitArrivals(8).size(), 8);
}

TEST_F(Scheduling, MaxActiveRequestsLimitsAllSlots) {
  start({.maxActiveRequests = 3, .maxQueueSize = 0});
  add("a", {.replicationCount = 8});
  EXPECT_EQ(countStarting("a"), 3);
}

TEST_F(Scheduling, SoDoExecutorThreads) {
  start({.maxQueueSize = 0, .executorThreads = 2});
  add("a", {.replicationCount = 8});
  EXPECT_EQ(countStarting("a"), 2);
}

TEST_F(Scheduling, RequestsSpreadOverTheDevicesThatHaveRoom) {
  start({}, {{}, {.deviceMemory = 500}, {}});
  add("a", {.saturateHost = true, .replicationCount = 2});
  std::array outcomes = {submit("a", 0), submit("a", 1)};
  gate->open();
  EXPECT_EQ(outcomes[0].get().context->device, 0);
  EXPECT_EQ(outcomes[1].get().context->device, 2);
}

TEST_F(Scheduling, DevicesCountSharedWeightsOnceAndGetTheirMemoryBack) {
  start({}, {{.deviceMemory = 1250}});
  add("a");
  add("b");
  EXPECT_EQ(devices[0]->usedBytes(), 1200);
  EXPECT_ERROR(add("c"), "needs 100 bytes on CPU device 0, which has 50 bytes free");
  EXPECT_FALSE(scheduler->contains("c"));
  scheduler->remove("a");
  add("c");
  scheduler->clear();
  EXPECT_EQ(devices[0]->usedBytes(), 0);
}

TEST_F(Scheduling, EachMistakeReachesTheCallback) {
  start({});
  add("a");
  gate->open();
  auto errorAfter = [&](auto change) {
    auto context = requestFor(1);
    change(*context);
    return std::string(submit("a", std::move(context)).get().error.value().what());
  };
  using testing::HasSubstr;
  EXPECT_EQ(submit("b", 0).get().error->code(), ErrorCode::UnknownNetwork);
  EXPECT_THAT(submit("a", nullptr).get().error->what(), HasSubstr("needs a context"));
  EXPECT_THAT(errorAfter([](auto &c) { c.inputs.clear(); }), HasSubstr("\"x\" is missing"));
  EXPECT_THAT(errorAfter([](auto &c) { c.inputs["z"]; }), HasSubstr("no input \"z\""));
  EXPECT_THAT(errorAfter([](auto &c) { c.inputs["x"] = {}; }),
              HasSubstr("must be i32[], not f32[0]"));
  EXPECT_THAT(errorAfter([](auto &c) { c.outputs["y"] = c.inputs["x"]; }),
              HasSubstr("shares memory"));
  EXPECT_THAT(submit("a", failing).get().error->what(), HasSubstr("the kernel failed"));
  EXPECT_FALSE(submit("a", 1).get().error);
  EXPECT_ERROR(add("a"), "already a network \"a\"");
}

TEST_F(Scheduling, RemovalAndShutdownFinishWhatWasAccepted) {
  start({});
  add("a");
  add("b");
  std::array outcomes = {submit("a", 0), submit("a", 1), submit("b", 2), submit("b", 3)};
  auto removal = std::async([&] { scheduler->remove("a"); });
  while (scheduler->contains("a"))
    std::this_thread::yield();
  EXPECT_EQ(removal.wait_for(std::chrono::seconds(0)), std::future_status::timeout);
  gate->open();
  removal.get();
  scheduler.reset();
  for (auto &outcome : outcomes)
    EXPECT_FALSE(outcome.get().error);
}

TEST_F(Scheduling, ACallbackMaySubmitRemoveAndThrow) {
  start({.executorThreads = 1});
  add("a");
  gate->open();
  std::promise<std::future<Outcome>> next;
  auto callback = [&](RunId, const std::optional<Error> &,
                      std::unique_ptr<ExecutionContext> context) {
    EXPECT_ERROR(scheduler->runBlocking("a", *context, 0), "use runNetwork");
    std::future<Outcome> outcome = submit("a", 2);
    scheduler->remove("a");
    next.set_value(std::move(outcome));
    throw std::runtime_error("the application's own fault");
  };
  scheduler->submit("a", requestFor(1), callback, 0);
  EXPECT_THAT(next.get_future().get().get().context->outputs.at("y").toValues(), ElementsAre(2));
}

TEST_F(Scheduling, ACallbackThatBlocksHoldsNoSlot) {
  gate->open();
  for (size_t executors : {0, 1}) {
    start({.maxActiveRequests = 1, .executorThreads = executors});
    add("a");
    std::promise<void> release;
    for (std::shared_future released = release.get_future(); int value : {1, 2})
      scheduler->submit("a", requestFor(value), [released](auto &&...) { released.wait(); }, 0);
    auto context = requestFor(3);
    scheduler->runBlocking("a", *context, 0);
    EXPECT_THAT(context->outputs.at("y").toValues(), ElementsAre(3));
    release.set_value();
    scheduler.reset();
  }
}

TEST_F(Scheduling, UnderLoadEveryRequestGetsItsOwnAnswer) {
  start({.maxActiveRequests = 3}, {{}, {}});
  add("a", {.saturateHost = true, .replicationCount = 2});
  gate->open();
  std::vector<std::jthread> requesters;
  for (int thread = 0; thread < 6; ++thread)
    requesters.emplace_back([this, thread] {
      for (int value = 1000 * thread; value < 1000 * thread + 300; ++value) {
        std::future<Outcome> outcome = submit("a", value, value % 3);
        auto context = requestFor(value + 500);
        scheduler->runBlocking("a", *context, value % 5);
        ASSERT_THAT(context->outputs.at("y").toValues(), ElementsAre(value + 500));
        ASSERT_THAT(outcome.get().context->outputs.at("y").toValues(), ElementsAre(value));
      }
    });
}

TEST_F(Scheduling, AChildForkedUnderLoadHasEverySlotAndNoneOfTheParentsRequests) {
  start({.maxActiveRequests = 1, .executorThreads = 1});
  add("a");
  gate->open();
  auto ask = [this](int value) {
    std::future<Outcome> outcome = submit("a", value);
    auto context = requestFor(value + 1);
    scheduler->runBlocking("a", *context, 0);
    EXPECT_THAT(context->outputs.at("y").toValues(), ElementsAre(value + 1));
    EXPECT_THAT(outcome.get().context->outputs.at("y").toValues(), ElementsAre(value));
  };
  std::vector<std::jthread> requesters(3);
  for (std::jthread &requester : requesters)
    requester = std::jthread([&](const std::stop_token &stop) {
      while (!stop.stop_requested())
        ask(1);
    });
  gate->awaitArrivals(20);
  for (int round = 0; round < 20; ++round)
    expectChildPasses([&] {
      size_t before = gate->awaitArrivals(0).size();
      ask(7);
      scheduler->remove("a");
      add("a");
      ask(9);
      scheduler.reset();
      EXPECT_EQ(gate->awaitArrivals(0).size(), before + 4);
    });
}

} // namespace
} // namespace ingot
