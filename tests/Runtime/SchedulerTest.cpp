#include "Scheduling.h"
#include "Testing/Children.h"

namespace ingot {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;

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
