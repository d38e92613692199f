#include "Scheduling.h"

#include <numeric>

namespace ingot {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using Clock = std::chrono::steady_clock;

class RequestControl : public Scheduling {
protected:
  std::future<Outcome> submitWithin(Clock::duration time, int value) {
    auto context = requestFor(value);
    context->deadline = Clock::now() + time;
    return submit("a", std::move(context));
  }
  NetworkStatistics statistics() const { return scheduler->statistics().networks.at("a"); }
};

TEST_F(RequestControl, AWaitingRequestEndsAtOnceWhenCancelledOrLate) {
  start({});
  add("a");
  submit("a", 1);
  auto cancelled = submit("a", 2);
  EXPECT_TRUE(scheduler->cancel(lastId));
  EXPECT_FALSE(scheduler->cancel(lastId));
  EXPECT_EQ(codeOf(std::move(cancelled)), ErrorCode::Cancelled);
  EXPECT_EQ(codeOf(submitWithin(2ms, 3)), ErrorCode::DeadlineExceeded);
  EXPECT_EQ(codeOf(submitWithin(-1s, 4)), ErrorCode::DeadlineExceeded);
  auto blocking = requestFor(5);
  blocking->deadline = Clock::now() + 2ms;
  EXPECT_ERROR(scheduler->runBlocking("a", *blocking, 0), "deadline");

  auto inTime = submitWithin(24h, 6);
  EXPECT_EQ(statistics().waiting, 1);
  EXPECT_EQ(statistics().running, 1);
  gate->open();
  EXPECT_EQ(answerOf(std::move(inTime)), 6);
  EXPECT_FALSE(scheduler->cancel(lastId));
  EXPECT_THAT(gate->awaitArrivals(2), ElementsAre(1, 6));

  NetworkStatistics counted = statistics();
  EXPECT_THAT((std::array{counted.succeeded, counted.cancelled, counted.expired, counted.runs}),
              ElementsAre(2, 1, 3, 2));
  for (const Histogram &histogram : {counted.queueTime, counted.runTime})
    EXPECT_EQ(std::reduce(histogram.counts.begin(), histogram.counts.end()), 2);
  EXPECT_GE(counted.runTime.sum, 0.002);
}

TEST_F(RequestControl, ARunningRequestStopsAtItsNextKernel) {
  start({});
  Artifact twoSteps = *artifactOf({"x"}, "y", gate);
  twoSteps.steps.push_back(twoSteps.steps[0]);
  add(placeNetwork("a", devices, {},
                   [&](const auto &, size_t) { return std::make_shared<Artifact>(twoSteps); }));
  auto outcome = submit("a", 1);
  gate->awaitArrivals(1);
  EXPECT_TRUE(scheduler->cancel(lastId));
  EXPECT_NE(outcome.wait_for(0s), std::future_status::ready) << "its buffers are still in use";
  gate->open();
  EXPECT_EQ(codeOf(std::move(outcome)), ErrorCode::Cancelled);
  EXPECT_EQ(answerOf(submit("a", 2)), 2);
  EXPECT_THAT(gate->awaitArrivals(3), ElementsAre(1, 2, 2));
}

TEST_F(RequestControl, TheOldNetworkFinishesWhatItAcceptedBeforeItWasReplaced) {
  start({});
  add("a");
  auto running = submit("a", 1);
  auto waiting = submit("a", 2);
  EXPECT_ERROR(add(wholeSum("a", 100, devices)), "already");
  auto replacing = std::async(std::launch::async, [&] { add(wholeSum("a", 100, devices), true); });
  // Only the new network can answer while the gate is shut.
  while (codeOf(submitWithin(1ms, 3)))
    ;
  EXPECT_EQ(answerOf(submit("a", 4)), 104);
  gate->open();
  replacing.get();
  EXPECT_EQ(answerOf(std::move(running)), 1);
  EXPECT_EQ(answerOf(std::move(waiting)), 2);
  EXPECT_EQ(statistics().succeeded, 4);
  EXPECT_EQ(devices[0]->usedBytes(), 0);
}

TEST_F(RequestControl, AFailedDeviceFailsItsOwnRequestsOnly) {
  start({}, {{}, {.deviceID = 1}});
  add("a", {.saturateHost = true});
  auto onFirst = submit("a", 1);
  auto onSecond = submit("a", 2);
  auto waiting = submit("a", 3);
  scheduler->setDeviceFailed(0, true);
  gate->open();
  EXPECT_EQ(codeOf(std::move(onFirst)), ErrorCode::DeviceFailed);
  EXPECT_EQ(answerOf(std::move(onSecond)), 2);
  EXPECT_EQ(waiting.get().context->device, 1);

  EXPECT_EQ(codeOf(submit("a", breaking)), ErrorCode::DeviceFailed);
  EXPECT_TRUE(scheduler->statistics().devices[1].hasFailed);
  EXPECT_EQ(codeOf(submit("a", 4)), ErrorCode::DeviceFailed);
  EXPECT_ERROR(add("b"), "every device has failed");
  EXPECT_ERROR(scheduler->setDeviceFailed(2, true), "no device 2");
  scheduler->setDeviceFailed(0, false);
  EXPECT_EQ(answerOf(submit("a", 5)), 5);
}

TEST_F(RequestControl, NothingWaitsForADeviceThatHasFailed) {
  start({});
  add("a");
  submit("a", 1);
  auto waiting = submit("a", 2);
  scheduler->setDeviceFailed(0, true);
  EXPECT_EQ(codeOf(std::move(waiting)), ErrorCode::DeviceFailed);
}

TEST_F(RequestControl, ABatchStartsWhenItIsFullAndBlamesOnlyTheBadRequest) {
  start({});
  add(wholeSum("a", 10, devices, {.batching = {3, 1h}}));
  for (int middle : {2, badInput}) {
    std::array outcomes = {submit("a", 1), submit("a", middle), submit("a", 3)};
    EXPECT_EQ(answerOf(std::move(outcomes[0])), 11);
    EXPECT_EQ(outcomes[1].get().error.has_value(), middle == badInput);
    EXPECT_EQ(answerOf(std::move(outcomes[2])), 13);
  }
  EXPECT_EQ(statistics().runs, 2);

  auto alone = submit("a", 7);
  EXPECT_EQ(statistics().waiting, 1);
  scheduler->shutDown();
  EXPECT_EQ(answerOf(std::move(alone)), 17);
  EXPECT_EQ(codeOf(submit("a", 8)), ErrorCode::RequestRefused);
}

TEST_F(RequestControl, ABatchThatStaysShortStartsAfterItsWait) {
  start({});
  add(wholeSum("a", 10, devices, {.batching = {8, 3ms}}));
  auto context = requestFor(1);
  scheduler->runBlocking("a", *context, 0);
  EXPECT_THAT(context->outputs.at("y").toValues(), ElementsAre(11));
  EXPECT_GE(statistics().queueTime.sum, 0.003);
}

TEST_F(RequestControl, ARequestDoesNotMissItsDeadlineByWaitingForABatch) {
  start({});
  add(wholeSum("a", 10, devices, {.batching = {8, 1h}}));
  EXPECT_EQ(answerOf(submitWithin(3s, 1)), 11);
}

} // namespace
} // namespace ingot
