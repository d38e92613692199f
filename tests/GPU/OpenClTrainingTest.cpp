// Training on an OpenCL device, against the host's backends.
#include "GPU/Training.h"

#include "GPU/OnOpenCl.h"

#include <regex>
#include <sstream>

namespace ingot::gpu {
namespace {

using namespace testing;
using enum ElemKind;

class OpenClTraining : public OnOpenCl {
protected:
  static constexpr int64_t channels = 8;

  /// Its blocks are alike, so that they share their kernels. In a batch of 64, its tensors are too
  /// large for swaps to hide behind the launches.
  Function network(int64_t batch) {
    Random seeded(3);
    Function model("model");
    Builder b(model);
    auto parameter = [&](const std::string &name, const Shape &shape) {
      return b.parameter(name, randomTensor(seeded, {F32, shape}));
    };
    auto filledWith = [&](const std::string &name, double value) {
      return b.parameter(
          name, Tensor::fromValues({F32, {channels}}, std::vector<double>(channels, value)));
    };
    Value x = b.input("x", {F32, {batch, 16, 16, channels}});
    for (std::string block : {"a.", "b.", "c."}) {
      x = b.conv(x, parameter(block + "weight", {channels, 3, 3, channels}),
                 {.padsBefore = {1, 1}});
      x = b.relu(b.batchNorm(x, filledWith(block + "scale", 1), filledWith(block + "bias", 0),
                             filledWith(block + "mean", 0), filledWith(block + "variance", 1)));
    }
    x = b.dropout(b.reshape(b.maxPool(x, {4, 4}, {{4, 4}}), {batch, 16 * channels}), 0.25);
    Value logits = b.matmul(x, parameter("classifier", {16 * channels, 4})) * 0.1;
    b.output("loss", b.softmaxCrossEntropy(logits, b.input("labels", {I64, {batch}})));
    return model;
  }

  static TrainingConfig on(std::vector<DeviceConfig> devices) {
    return {.optimizer = Optimizer::Sgd, .devices = std::move(devices)};
  }

  /// A test has one model.
  void expectTheCpusLosses(const Function &model, const TrainingConfig &config,
                           std::vector<KernelTime> *kernels) {
    if (expected.empty())
      expected = lossesOf(model, on({{"CPU"}}));
    EXPECT_THAT(lossesOf(model, config, kernels), Pointwise(DoubleNear(1e-4), expected));
  }

  std::vector<double> expected;
};

TEST_F(OpenClTraining, WeightsGradientsOfAnyWindow) {
  expectClose(weightsGradient(F32, {3, 8, 7, 6}, {4, 3, 2, 3}, {{2, 1}, {1, 0}, {0, 2}, {1, 2}}),
              1e-5);
  expectClose(weightsGradient(F32, {2, 6, 6, 5}, {7, 1, 1, 5}, {{2, 2}}), 1e-5);
}

TEST_F(OpenClTraining, ManyBlocksShareADeepWeightsGradient) {
  EXPECT_THAT(expectClose(weightsGradient(F32, {8, 48, 48, 8}, {8, 1, 1, 8}, {}), 1e-5),
              Contains(EndsWith("split 64")));
}

TEST_F(OpenClTraining, GivesTheCpusLosses) {
  std::vector<KernelTime> kernels;
  expectTheCpusLosses(network(64), on({{"OpenCL"}}), &kernels);
  EXPECT_THAT(kernels, Contains(Field(&KernelTime::method, StartsWith("tiles"))));
}

TEST_F(OpenClTraining, SwapsAndRecomputesToFitABudget) {
  Function model = network(64);
  TrainingConfig config = on({{"OpenCL", 0, 1}});
  config.fitsMemory = true;
  try {
    Trainer refused(model, config);
    FAIL() << "one byte cannot be enough";
  } catch (const Error &error) {
    std::cmatch least;
    ASSERT_TRUE(std::regex_search(error.what(), least, std::regex("would do is ([0-9]+) bytes")))
        << error.what();
    config.devices[0].deviceMemory = std::stoull(least[1]);
  }

  // The least leaves nothing but to swap. With more room, recomputing is cheaper.
  std::vector<KernelTime> kernels;
  expectTheCpusLosses(model, config, &kernels);
  for (const char *swap : {"SwapOut", "SwapIn"})
    EXPECT_THAT(kernels, Contains(Field(&KernelTime::operators, swap)));
  uint64_t &budget = config.devices[0].deviceMemory;
  EXPECT_LE(Trainer(model, config).peakDeviceBytes(), budget);

  budget = (budget + Trainer(model, on({{"OpenCL"}})).peakDeviceBytes()) / 2;
  std::ostringstream plan;
  config.plan = &plan;
  expectTheCpusLosses(model, config, &kernels);
  EXPECT_THAT(kernels, Contains(Field(&KernelTime::operators, EndsWith("again")))) << plan.str();
}

TEST_F(OpenClTraining, SharesABatchWithTheCpu) {
  std::vector<KernelTime> kernels;
  expectTheCpusLosses(network(128), on({{"OpenCL"}, {"CPU"}}), &kernels);
  EXPECT_THAT(kernels, Contains(Field(&KernelTime::operators, "AllReduceSum")));
}

TEST_F(OpenClTraining, CannotPage) {
  TrainingConfig config = on({{"OpenCL"}});
  config.pagingFactor = 2;
  EXPECT_THAT([&] { Trainer(network(64), config); },
              Throws<Error>(AllOf(Property(&Error::code, ErrorCode::Unsupported),
                                  Property(&Error::what, HasSubstr("OpenCL cannot page")))));
}

} // namespace
} // namespace ingot::gpu
