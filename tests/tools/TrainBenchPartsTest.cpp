// The parts of train-bench whose results a run does not show.
#include "Testing/Expectations.h"
#include "Testing/Networks.h"
#include "TrainBench/AutoPlan.h"
#include "TrainBench/Rebatch.h"

#include <algorithm>

namespace ingot {
namespace {

using testing::ElementsAre;

/// Devices that take a fixed time for each batch, beside the time for its images.
struct ImaginedTrials final : Trials {
  std::vector<double> imagesPerSecond = {100};
  double batchSeconds = 1;
  int64_t largestBatch = 1000;
  /// Each image beyond these takes twice as long.
  int64_t cachedImages = 1000;

  double time(const Plan &plan) override {
    double slowest = 0;
    for (size_t device = 0; int64_t share : plan.shares) {
      if (share > largestBatch)
        fail(ErrorCode::OutOfMemory, "no room");
      auto work = static_cast<double>(share + std::max<int64_t>(0, share - cachedImages));
      slowest = std::max(slowest, work / imagesPerSecond[device++]);
    }
    return static_cast<double>(plan.stages) * (batchSeconds + slowest);
  }
  std::vector<double> speeds(const std::vector<DeviceConfig> &devices) override {
    return {imagesPerSecond.begin(), imagesPerSecond.begin() + std::ssize(devices)};
  }

  std::string best(int64_t globalBatchSize) {
    std::vector<std::vector<DeviceConfig>> choices;
    while (choices.size() < imagesPerSecond.size())
      choices.emplace_back(choices.size() + 1);
    std::string flags = searchPlan(globalBatchSize, choices, *this).flags();
    return flags.substr(flags.find("--device_num"));
  }
};

TEST(AutoPlan, TakesTheLargestBatchThatFits) {
  ImaginedTrials trials;
  EXPECT_EQ(trials.best(256), "--device_num=1 --batch_size=256 --stage_num=1");
  trials.largestBatch = 100;
  EXPECT_EQ(trials.best(256), "--device_num=1 --batch_size=64 --stage_num=4");
  trials.largestBatch = 3;
  EXPECT_EQ(trials.best(256), "--device_num=1 --batch_size=2 --stage_num=128");
  EXPECT_EQ(trials.best(7), "--device_num=1 --batch_size=1 --stage_num=7");
  trials.largestBatch = 0;
  EXPECT_ERROR(trials.best(256),
               "finds no plan that fits: with --backend=CPU --device_num=1 --batch_size=1");
}

TEST(AutoPlan, TakesASmallerBatchThatIsFaster) {
  ImaginedTrials trials;
  trials.batchSeconds = 0.01;
  trials.cachedImages = 4;
  EXPECT_EQ(trials.best(256), "--device_num=1 --batch_size=4 --stage_num=64");
}

TEST(AutoPlan, SharesByTheDevicesSpeeds) {
  ImaginedTrials trials;
  trials.imagesPerSecond = {30, 10};
  EXPECT_EQ(trials.best(64), "--device_num=2 --shares=48,16 --stage_num=1");
  EXPECT_EQ(trials.best(1), "--device_num=1 --batch_size=1 --stage_num=1");
  trials.imagesPerSecond = {30, 29};
  EXPECT_EQ(trials.best(64), "--device_num=2 --batch_size=32 --stage_num=1");
  trials.imagesPerSecond = {30, 0.01};
  EXPECT_EQ(trials.best(64), "--device_num=1 --batch_size=64 --stage_num=1");
}

TEST(Augmentation, OnlyTheFullOneFlips) {
  Tensor ramp({ElemKind::U8, {32, 32, 3}}); // Brighter to the right.
  for (int index = 0; uint8_t &value : ramp.elements<uint8_t>())
    value = index++ / 3 % 32 * 8;
  auto risesOver = [&](Augmentation augmentation) {
    Random random(1);
    std::vector<float> rises;
    for (std::vector<float> row(64); rises.size() < 200; rises.push_back(row[7] - row[0]))
      writeForTraining(ramp, {.height = 8, .width = 8, .channels = 1}, augmentation, random, row);
    std::ranges::sort(rises);
    return rises;
  };
  std::vector<float> none = risesOver(Augmentation::None);
  std::vector<float> mild = risesOver(Augmentation::Mild);
  std::vector<float> full = risesOver(Augmentation::Full);
  EXPECT_EQ(none.front(), none.back());
  EXPECT_NEAR(none[0], 28 * 8 / 255.0 / 0.226, 0.15);
  EXPECT_GT(mild.front(), 0.75 * none[0]);
  EXPECT_LT(mild.front(), mild.back());
  EXPECT_LT(full[80], 0);
  EXPECT_GT(full[120], 0);
  EXPECT_LT(full[120], 0.7 * none[0]);
}

TEST(Rebatch, RefusesToMixRows) {
  auto reshapedTo = [](const Shape &shape) {
    Function function("f");
    Builder b(function);
    b.output("y", b.reshape(b.input("x", {ElemKind::F32, {2, 3, 2}}), shape));
    return withBatchSize(function, 5);
  };
  EXPECT_THAT(reshapedTo({2, 6}).outputs()[0].value.shape(), ElementsAre(5, 6));
  EXPECT_ERROR(reshapedTo({4, 3}), "Reshape");
}

} // namespace
} // namespace ingot
