#include "Ops/Arrays.h"
#include "Support/Files.h"
#include "Testing/Expectations.h"
#include "Testing/Networks.h"
#include "Testing/ScratchFolder.h"

#include <algorithm>
#include <sstream>
#include <thread>

namespace ingot {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using Configs = std::vector<DeviceConfig>;

Configs cpus(std::initializer_list<uint64_t> memories) {
  Configs configs;
  for (uint64_t bytes : memories)
    configs.push_back({"CPU", static_cast<unsigned>(configs.size()), bytes});
  return configs;
}

/// Layers "0", "1" and so on, each with 65,536 bytes of weights.
Function chain(int layers) {
  Random random(1);
  Function function("f");
  Builder b(function);
  Value x = b.input("x", {ElemKind::F32, {1, 128}});
  for (int layer = 0; layer < layers; ++layer)
    x = b.name(std::to_string(layer),
               b.matmul(x, b.constant(randomTensor(random, {ElemKind::F32, {128, 128}}))));
  b.output("y", x);
  return function;
}

/// It has branches, long skips, a shared weight, and outputs of every origin.
Function randomGraph(Random &random) {
  constexpr int64_t channels = 16;
  const Shape shape = {1, 4, 4, channels};
  Function function("f");
  Builder b(function);
  auto weights = [&](const Shape &extents) {
    return b.constant(randomTensor(random, {ElemKind::F32, extents})) *
           b.scalar(ElemKind::F32, 0.25);
  };
  Values values = {b.input("x", {ElemKind::F32, shape}),
                   b.input("cut_5_0", {ElemKind::F32, shape})};
  Value shared = weights({channels, 1, 1, channels});
  auto any = [&] { return values[random.integer(0, std::ssize(values) - 1)]; };
  auto layer = [&](Value x) {
    switch (random.integer(0, 6)) {
    case 0:
      return b.relu(b.conv(x, shared) + any());
    case 1:
      return b.conv(x, weights({channels, 3, 3, channels}), {.padsBefore = {1, 1}});
    case 2:
      return b.softmax(x + any());
    case 3: {
      Value left = b.relu(b.conv(x, shared));
      Value both = concat({left, b.abs(any())}, 3);
      return b.conv(both, weights({channels, 1, 1, 2 * channels}));
    }
    case 4:
      return b.reshape(b.matmul(b.reshape(x, {16, channels}), weights({channels, channels})),
                       shape);
    case 5:
      return b.transpose(x, {0, 2, 1, 3}) - any();
    default:
      return x * b.mean(any(), {1, 2}, true);
    }
  };
  for (int count = 0; count < 10; ++count)
    values.push_back(layer(values.back()));
  b.output("last", values.back());
  b.output("again", b.reshape(values.back(), {16, channels}));
  b.output("early", values[3]);
  b.output("x", values[0]);
  b.output("constant", shared);
  return function;
}

class Partitioner : public testing::Test {
protected:
  void add(const Function &function, const Configs &configs,
           const CompilationContext &context = {}) {
    host.emplace(configs);
    add(function, context);
  }

  void add(const Function &function, CompilationContext context) {
    Module module;
    module.addFunction(function);
    table.str("");
    context.dump.partition = &table;
    host->addNetwork(std::move(module), context);
  }

  ExecutionContext run(const Tensors &inputs) {
    ExecutionContext context{.inputs = inputs, .recordKernelTimes = true};
    host->runNetworkBlocking("f", context);
    return context;
  }

  void expectReferenceAnswers(const Function &function) {
    Tensors inputs = randomInputs(random, function);
    EXPECT_LT(worstError(run(inputs).outputs, evaluateDirectly(function, inputs)), 1e-4);
  }

  /// For each part, such as `CPU device 0: "a" to "b"`.
  std::vector<std::string> parts() const {
    std::vector<std::string> result;
    std::istringstream lines(table.str());
    for (std::string line; std::getline(lines, line);)
      if (size_t start = line.find_first_of("CI"); line.find('%') != std::string::npos)
        result.push_back(line.substr(start, line.find("  ", start) - start) + ": " +
                         line.substr(line.find('"')));
    return result;
  }

  Random random{7};
  std::ostringstream table;
  std::optional<HostManager> host;
};

TEST_F(Partitioner, LeavesWhatFitsWhole) {
  add(chain(4), cpus({100'000, 300'000}));
  EXPECT_THAT(parts(), ElementsAre(R"(CPU device 1: "0" to "3")"));
}

TEST_F(Partitioner, TakesFewDevicesAndBalancesThem) {
  add(chain(6), cpus({350'000, 350'000, 350'000}));
  EXPECT_THAT(parts(), ElementsAre(R"(CPU device 0: "0" to "2")", R"(CPU device 1: "3" to "5")"));
  expectReferenceAnswers(chain(6));
}

TEST_F(Partitioner, FillsUnlikeDevicesAndSkipsFailedOnes) {
  host.emplace(cpus({80'000, 380'000, 350'000}));
  host->setDeviceFailed(1);
  add(chain(6), CompilationContext());
  EXPECT_THAT(parts(), ElementsAre(R"(CPU device 2: "0" to "4")", R"(CPU device 0: "5")"));
  expectReferenceAnswers(chain(6));
}

TEST_F(Partitioner, SpareDevicesTakeCopiesAndRequestsKeepTheirAnswers) {
  Function function = chain(4);
  add(function, cpus({150'000, 150'000, 150'000, 150'000}),
      {.saturateHost = true, .replicationCount = 2});
  ASSERT_EQ(parts().size(), 2);
  EXPECT_THAT(parts(), testing::Each(HasSubstr(", CPU device")));
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 8; ++thread)
    threads.emplace_back([&, inputs = randomInputs(random, function)] {
      Tensors expected = evaluateDirectly(function, inputs);
      for (int request = 0; request < 50; ++request)
        EXPECT_LT(worstError(run(inputs).outputs, expected), 1e-4);
    });
}

TEST_F(Partitioner, PrefersTheSmallerCut) {
  Function function("f");
  Builder b(function);
  Value x = b.input("x", {ElemKind::F32, {1, 1024}});
  for (int layer = 0; int64_t width : {1024, 1, 32, 1, 1024, 1024})
    x = b.name(
        std::to_string(layer++),
        b.matmul(x, b.constant(randomTensor(random, {ElemKind::F32, {x.shape()[1], width}}))));
  b.output("y", x);
  add(function, cpus({0, 0}), {.partition = {.parts = 2}});
  EXPECT_THAT(table.str(), HasSubstr(" 4 bytes "));
}

TEST_F(Partitioner, RandomGraphsKeepEveryBitAtEveryPrecision) {
  for (int trial = 0; trial < 12; ++trial) {
    SCOPED_TRACE(trial);
    Function function = randomGraph(random);
    Tensors inputs = randomInputs(random, function);
    PrecisionConfig precision{
        .floatKind = std::array{ElemKind::F32, ElemKind::F16, ElemKind::BF16}[trial % 3],
        .profile = trial % 4 == 3 ? profileOn(function, inputs) : nullptr};
    add(function, cpus({0}), {precision});
    Tensors whole = run(inputs).outputs;
    auto count = static_cast<unsigned>(random.integer(2, 8));
    add(function, Configs(count), {.precisionConfig = precision, .partition = {.parts = count}});
    EXPECT_EQ(parts().size(), count);
    for (const auto &[name, output] : run(inputs).outputs)
      EXPECT_TRUE(identical(output, whole.at(name))) << name;
  }
}

TEST_F(Partitioner, SumsThatRideOnAConvolutionKeepEveryBit) {
  Function function("f");
  Builder b(function);
  Value x = b.input("x", {ElemKind::F32, {1, 29, 31, 16}});
  for (int64_t size : {3, 1}) {
    x = b.conv(x, b.constant(randomTensor(random, {ElemKind::F32, {16, size, size, 16}})));
    x = x * b.mean(x, {1, 2}, true);
  }
  b.output("y", x);
  Tensors inputs = randomInputs(random, function);
  add(function, cpus({0}));
  Tensor whole = run(inputs).outputs.at("y");
  for (unsigned count : {2, 5}) {
    add(function, Configs(count), {.partition = {.parts = count}});
    ExecutionContext split = run(inputs);
    EXPECT_TRUE(identical(split.outputs.at("y"), whole)) << count;
    EXPECT_THAT(split.kernelTimes,
                testing::Contains(testing::Field(&KernelTime::operators, "Conv+ColumnSums")));
  }
}

TEST_F(Partitioner, RandomGraphsOnRandomDevicesMatchTheReference) {
  int splits = 0;
  for (int trial = 0; trial < 30; ++trial) {
    SCOPED_TRACE(trial);
    Function function = randomGraph(random);
    Configs configs(random.integer(3, 6));
    for (DeviceConfig &config : configs)
      config = {trial % 3 > random.integer(0, 1) ? "Interpreter" : "CPU", 0,
                static_cast<uint64_t>(random.integer(8'000, 20'000))};
    try {
      add(function, configs);
    } catch (const Error &error) {
      EXPECT_THAT(error.what(), HasSubstr("no split fits")); // Not a plan that fails to load.
      continue;
    }
    splits += parts().size() > 1 ? 1 : 0;
    expectReferenceAnswers(function);
  }
  EXPECT_GE(splits, 6);
}

TEST_F(Partitioner, GivesTheInterpreterWhatTheCpuCannotRun) {
  Function function = chain(4);
  Builder b(function);
  Value empty = b.input("empty", {ElemKind::F32, {1, 0, 1}});
  Value weight = b.constant(Tensor::fromValues({ElemKind::F32, {1, 1, 1}}, {2}));
  b.output("p", b.name("padding", b.conv(empty, weight, {.padsBefore = {1}})));

  add(function, {{"CPU"}, {"Interpreter"}});
  EXPECT_THAT(parts(), ElementsAre(HasSubstr("Interpreter")));
  add(function, {{"CPU"}, {"Interpreter", 0, 10'000}});
  EXPECT_THAT(parts(),
              ElementsAre(R"(CPU device 0: "0" to "3")", R"(Interpreter device 0: "padding")"));
  EXPECT_THAT(run(randomInputs(random, function)).outputs.at("p").toValues(), ElementsAre(0, 0));
  EXPECT_ERROR(add(function, cpus({0, 0}), {.partition = {.parts = 2}}),
               "Conv \"padding\": the CPU backend cannot");
  EXPECT_ERROR(add(function, {{"CPU"}, {"Interpreter"}},
                   {.partition = {.placement = {{"0", 1}, {"padding", 0}}}}),
               "placed on CPU device 0, which cannot run it");
}

TEST_F(Partitioner, CutsBetweenComplexPorts) {
  Function function("f");
  Builder b(function);
  Value z = b.input("z", {ElemKind::Complex64, {4, 6}});
  Value rows = b.name("rows", b.fft(z, {1}));
  b.output("rows", rows);
  b.output("y", b.name("sum", b.name("columns", b.fft(rows, {0})) + z));
  b.output("z", z);
  for (const PartitionConfig &config :
       {PartitionConfig{.parts = 2}, {.placement = {{"rows", 0}, {"columns", 1}}}}) {
    add(function, cpus({0, 0}), {.partition = config});
    EXPECT_EQ(parts().size(), 2);
    expectReferenceAnswers(function);
  }
}

TEST_F(Partitioner, GivesASlowerDeviceLess) {
  add(chain(8), {{"Interpreter"}, {"CPU"}}, {.partition = {.parts = 2}});
  std::vector<KernelTime> kernels = run(randomInputs(random, chain(8))).kernelTimes;
  EXPECT_THAT(std::ranges::count(kernels, "interpreter", &KernelTime::provider),
              testing::AnyOf(1, 2, 3));
}

TEST_F(Partitioner, UsesCompactWeightsWhereNoOthersFit) {
  Function function("f");
  Builder b(function);
  b.output("y", b.conv(b.input("x", {ElemKind::F32, {1, 32, 32, 64}}),
                       b.constant(randomTensor(random, {ElemKind::F32, {64, 3, 3, 64}}))));
  Tensors inputs = randomInputs(random, function);
  CompilationContext context;
#ifdef __x86_64__
  context.cpu.mattr = "-avx512f"; // AMX has no use for Winograd's method.
#endif
  add(function, cpus({0}), context);
  EXPECT_THAT(run(inputs).kernelTimes.at(0).method, HasSubstr("winograd"));
  add(function, cpus({160'000}), context);
  EXPECT_THAT(run(inputs).kernelTimes.at(0).method, Not(HasSubstr("winograd")));
  expectReferenceAnswers(function);
}

TEST_F(Partitioner, FollowsTheUsersPlacement) {
  add(chain(6), cpus({0, 0, 0}), {.partition = {.placement = {{"1", 2}, {"3", 0}, {"5", 2}}}});
  EXPECT_THAT(parts(), ElementsAre(R"(CPU device 2: "0" to "2")", R"(CPU device 0: "3" to "4")",
                                   R"(CPU device 2: "5")"));
  expectReferenceAnswers(chain(6));
  add(chain(3), cpus({0, 0}), {.partition = {.placement = {{"0", 0}, {"MatMul", 1}}}});
  EXPECT_THAT(parts(), ElementsAre(R"(CPU device 0: "0")", R"(CPU device 1: "1" to "2")"));
  for (int trial = 0; trial < 4; ++trial) {
    Function function = randomGraph(random);
    add(function, cpus({0, 0, 0}),
        {.partition = {.placement = {{"Conv", 0}, {"Softmax", 1}, {"MatMul", 2}, {"Mean", 1}}}});
    expectReferenceAnswers(function);
  }
}

TEST_F(Partitioner, SaysWhyItRefuses) {
  auto addWith = [&](const PartitionConfig &config, unsigned batch = 1) {
    add(chain(4), cpus({200'000, 100'000}), {.batching = {batch}, .partition = config});
  };
  EXPECT_ERROR(add(chain(4), cpus({100'000, 90'000})), "262.1 kB are weights");
  EXPECT_ERROR(add(chain(4), cpus({100'000, 90'000})), "CPU device 1, which has 90.0 kB free");
  EXPECT_ERROR(addWith({.parts = 3}), "3 parts need as many working devices, not 2");
  EXPECT_ERROR(add(chain(1), cpus({0, 0}), {.partition = {.parts = 2}}), "only 1 kernels");
  EXPECT_ERROR(addWith({.placement = {{"nowhere", 0}}}), "no operator kind or layer");
  EXPECT_ERROR(addWith({.placement = {{"0", 2}}}), "the last device is 1");
  EXPECT_ERROR(addWith({.placement = {{"0", 0}, {"0", 1}}}), "placed twice");
  EXPECT_ERROR(addWith({.placement = {{"Conv", 0}}}), "its nodes are absent");
  EXPECT_ERROR(addWith({.placement = {{"0", 1}}}), "on CPU device 1, which has 100.0 kB free");
  EXPECT_ERROR(addWith({.parts = 2, .placement = {{"0", 0}}}), "not both");
  EXPECT_ERROR(addWith({.parts = 2}, 2), "cannot batch");
  EXPECT_ERROR(addWith({}, 2), "batches requests cannot be split");
  EXPECT_FALSE(host->networkAdded("f"));
}

TEST_F(Partitioner, NamesStayTextInDot) {
  ScratchFolder folder;
  Function function = chain(2);
  Builder(function).output("a\" -> b", function.outputs()[0].value);
  add(function, cpus({0, 0}),
      {.dump = {.partitionDotFile = folder / "p.dot"}, .partition = {.parts = 2}});
  EXPECT_THAT(readFile(folder / "p.dot"), HasSubstr(R"([label="a\" -> b")"));
  EXPECT_THAT(readFile(folder / "p.dot"), HasSubstr("part0 -> part1"));
}

TEST_F(Partitioner, SplitsFiftyThousandNodes) {
  Function function("f");
  Builder b(function);
  Value x = b.input("x", {ElemKind::F32, {2, 2}});
  for (int layer = 0; layer < 25'000; ++layer)
    x = b.matmul(x, b.constant(Tensor::fromValues(x.type(), {0, 1, 1, 0})));
  b.output("y", x);
  add(function, Configs(4, {"Interpreter"}), {.partition = {.parts = 4}});
  EXPECT_EQ(parts().size(), 4);
  Tensors inputs = randomInputs(random, function);
  EXPECT_TRUE(identical(run(inputs).outputs.at("y"), inputs.at("x")));
}

} // namespace
} // namespace ingot
