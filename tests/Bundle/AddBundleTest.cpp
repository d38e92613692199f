#include "BundleTest.h"
#include "CPU/CpuBackend.h"

namespace ingot {
namespace {

using testing::ElementsAre;

class AddBundle : public BundleTest {
protected:
  void write(Function function, const std::string &name = "net") const {
    compileBundle(std::move(function), {.networkName = name, .emitsShared = true}, {})
        .write(folder.path());
  }

  std::vector<double> answerOf(const std::string &network) {
    ExecutionContext context{
        .inputs = {{"x", Tensor::fromValues({ElemKind::F32, {1, 2}}, {1, 10})}}};
    host.runNetworkBlocking(network, context);
    return context.outputs.at("y").toValues();
  }

  HostManager host;
};

TEST_F(AddBundle, RunsTheKernelsOfTheJit) {
  Function function = convolutional();
  write(function);
  host.addBundle("mine", folder.path(), {.replicationCount = 2});
  Random random(1);
  ExecutionContext context{.inputs = randomInputs(random, function), .recordKernelTimes = true};
  host.runNetworkBlocking("mine", context);
  ExecutionContext expected = compileAndRun(function, *makeCpuBackend({}, {}), context.inputs);
  EXPECT_TRUE(identical(context.outputs.at("y"), expected.outputs.at("y")));
  ASSERT_EQ(context.kernelTimes.size(), expected.kernelTimes.size());
  for (size_t index = 0; const KernelTime &kernel : context.kernelTimes)
    EXPECT_EQ(kernel.method, expected.kernelTimes[index++].method);
}

TEST_F(AddBundle, FilesMayChangeOnceTheyAreLoaded) {
  write(dense());
  host.addBundle("old", folder.path());
  ASSERT_EQ(shell("truncate -s 0 net.so net.weights.bin").status, 0);
  write(dense(100));
  host.addBundle("new", folder.path());
  EXPECT_THAT(answerOf("old"), ElementsAre(41, 52, 0));
  host.removeNetwork("old");
  host.addBundle("old", folder.path());
  EXPECT_THAT(answerOf("old"), ElementsAre(141, 152, 37));
}

TEST_F(AddBundle, AFixedInputIsNoInput) {
  Tensor x = Tensor::fromValues({ElemKind::F32, {1, 2}}, {1, 10});
  compileBundle(dense(), {.emitsShared = true, .fixedInputs = {{"x", x}}}, {}).write(folder.path());
  host.addBundle("net", folder.path());
  EXPECT_ERROR(answerOf("net"), "there is no input \"x\"");
  ExecutionContext context;
  host.runNetworkBlocking("net", context);
  EXPECT_THAT(context.outputs.at("y").toValues(), ElementsAre(41, 52, 0));
}

TEST_F(AddBundle, TheNameChoosesAmongSeveral) {
  EXPECT_ERROR(host.addBundle("a", folder / "absent"), "absent: cannot open");
  EXPECT_ERROR(host.addBundle("a", folder.path()), "-emit-shared");
  write(dense(), "a");
  write(dense(100), "b");
  EXPECT_ERROR(host.addBundle("c", folder.path()), "has the bundles a, b");
  host.addBundle("b", folder.path());
  EXPECT_THAT(answerOf("b"), ElementsAre(141, 152, 37));
  EXPECT_ERROR(HostManager({{"Interpreter"}}).addBundle("a", folder.path()), "backends");
}

TEST_F(AddBundle, EachDamagedFileIsNamed) {
  write(dense(1));
  std::string otherWeights = readFile(folder / "net.weights.bin");
  std::string otherLibrary = readFile(folder / "net.so");
  write(dense());
  auto expectRefusal = [&](const std::string &file, const auto &damage, const std::string &text) {
    std::string whole = readFile(folder / file);
    std::string damaged = whole;
    damage(damaged);
    folder.write(file, damaged);
    EXPECT_ERROR(host.addBundle("net", folder.path()), file + ": " + text);
    folder.write(file, whole);
  };
  auto replacing = [](const std::string &before, const std::string &after) {
    return [=](std::string &text) { text.replace(text.find(before), before.size(), after); };
  };
  auto halve = [](std::string &bytes) { bytes.resize(bytes.size() / 2); };
  std::string manifest = "net.manifest.json";
  expectRefusal(manifest, replacing("\"version\":1", "\"version\":99"),
                "has bundle format version 99");
  expectRefusal(manifest, replacing("\"tasks\":", "\"tasks\":9"), "was changed");
  expectRefusal(manifest, halve, "is not a bundle's manifest");
  expectRefusal(manifest, [](std::string &text) { text.assign(100000, '['); }, "is nested");
  std::string weights = "net.weights.bin";
  expectRefusal(
      weights, [&](std::string &bytes) { bytes = otherWeights; }, "is from another build");
  expectRefusal(weights, [](std::string &bytes) { bytes[8] = 7; }, "has bundle format version 7");
  expectRefusal(weights, [](std::string &bytes) { bytes[65] ^= 1; }, "is damaged");
  expectRefusal(weights, [](std::string &bytes) { bytes.clear(); }, "is not a bundle's weights");
  expectRefusal(weights, halve, "has ");
  expectRefusal("net.so", [&](std::string &bytes) { bytes = otherLibrary; }, "is damaged, or from");
  expectRefusal("net.so", halve, "is damaged");
  host.addBundle("net", folder.path());
}

// The fixture is `dense()`, from model-compiler -mcpu=x86-64 -emit-shared.
TEST_F(AddBundle, Version1StillLoads) {
  if (shell("uname -m").out != "x86_64\n")
    GTEST_SKIP() << "the stored bundle is for x86-64";
  host.addBundle("net", "Bundle/fixtures/version1");
  EXPECT_THAT(answerOf("net"), ElementsAre(41, 52, 0));
}

} // namespace
} // namespace ingot
