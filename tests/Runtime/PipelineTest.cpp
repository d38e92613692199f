#include "Scheduling.h"

namespace ingot {
namespace {

using testing::ElementsAre;

class Pipeline : public Scheduling {
protected:
  Pipeline() { start({}, {{}, {.deviceID = 1}, {.deviceID = 2}}); }
};

TEST_F(Pipeline, SuccessiveRequestsOverlap) {
  auto first = std::make_shared<GateKernel>();
  first->open();
  std::vector<Part> parts = {{artifactOf({"x"}, "cut", first), {0}},
                             {artifactOf({"cut"}, "y", gate), {1}}};
  add(placeParts("a", {{{"x", number}}, {{"y", number}}}, parts, devices, {}));
  EXPECT_EQ(devices[0]->usedBytes(), framesFor(2) * sizeof(int));
  std::vector<std::future<Outcome>> outcomes;
  for (int value = 0; value < 6; ++value)
    outcomes.push_back(submit("a", value));
  EXPECT_THAT(first->awaitArrivals(3), ElementsAre(0, 1, 2));
  EXPECT_THAT(gate->awaitArrivals(1), ElementsAre(0));
  gate->open();
  for (int value = 0; value < 6; ++value)
    EXPECT_EQ(answerOf(std::move(outcomes[value])), value);
  scheduler->remove("a");
  EXPECT_EQ(devices[0]->usedBytes(), 0);
}

TEST_F(Pipeline, BranchesRunSideBySide) {
  std::vector<Part> parts = {
      {artifactOf({"x"}, "left", gate), {0}},
      {artifactOf({"x"}, "right", gate), {1}},
      {artifactOf({"left", "right"}, "y", std::make_shared<SumKernel>(1, 1)), {2}}};
  add(placeParts("a", {{{"x", number}}, {{"y", number}}}, parts, devices, {}));
  auto request = requestFor(20);
  request->recordKernelTimes = true;
  auto outcome = submit("a", std::move(request));
  gate->awaitArrivals(2);
  gate->open();
  auto context = outcome.get().context;
  EXPECT_THAT(context->outputs.at("y").toValues(), ElementsAre(41));
  EXPECT_EQ(context->kernelTimes.size(), 3);
}

TEST_F(Pipeline, ARequestCanEndBetweenStages) {
  add(splitSum("a", 100, devices, gate));
  auto failed = submit("a", failing);
  auto cancelled = submit("a", 2);
  EXPECT_TRUE(scheduler->cancel(lastId));
  EXPECT_EQ(codeOf(std::move(cancelled)), ErrorCode::Cancelled);
  auto good = submit("a", 3);
  gate->open();
  EXPECT_EQ(codeOf(std::move(failed)), ErrorCode::Internal);
  EXPECT_EQ(answerOf(std::move(good)), 106);
  scheduler->setDeviceFailed(2, true);
  EXPECT_EQ(codeOf(submit("a", 4)), ErrorCode::DeviceFailed);
}

} // namespace
} // namespace ingot
