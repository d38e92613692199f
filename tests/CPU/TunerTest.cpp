#include "CPU/Conv/Tuner.h"
#include "CPU/Conv/Methods.h"
#include "CPU/CpuBackend.h"
#include "Testing/Networks.h"
#include "Testing/ScratchFolder.h"

#include <gmock/gmock.h>

#include <thread>

namespace ingot::cpu {
namespace {

using namespace std::chrono_literals;
using enum ElemKind;

/// Writes `value` to its result after a delay.
struct FakeKernel final : HostKernel {
  float value;
  std::chrono::milliseconds delay;

  FakeKernel(float value, std::chrono::milliseconds delay) : value(value), delay(delay) {}
  void run(std::span<void *const> arguments, ThreadPool &) const override {
    std::this_thread::sleep_for(delay);
    *static_cast<float *>(arguments[0]) = value;
  }
  std::string_view provider() const override { return "fake"; }
};

class TunerTest : public testing::Test {
protected:
  void add(const char *name, double cycles, float value, std::chrono::milliseconds delay) {
    candidates.push_back({name, cycles, [=, this](const Layer &layer) {
                            lowered = std::make_shared<FakeKernel>(value, delay);
                            return layer.x;
                          }});
  }

  std::string choose() {
    auto compile = [&](const Function &) {
      ++compilations;
      return Artifact{.outputs = {{"y", {F32, {1}}}},
                      .steps = {{.arguments = {{Location::Area::Output, 0}}, .kernel = lowered}}};
    };
    Function function("f");
    Builder b(function);
    Value x = b.input("x", {F32, {1, 1}});
    const Node &node = b.matmul(x, x).node();
    Target target;
    Layer layer{node, ConvProblem::of(node), target, b, x, x};
    return Tuner(compile, "identity", folder / "cache").fastest(layer, candidates).name;
  }

  ScratchFolder folder;
  Candidates candidates;
  std::shared_ptr<const Kernel> lowered;
  int compilations = 0;
};

TEST_F(TunerTest, TakesTheFastestThatIsRightAndRemembersIt) {
  add("direct", 10, 1, 30ms);
  add("wrong", 11, 2, 0ms);
  add("quick", 12, 1, 2ms);
  add("hopeless", 100, 1, 0ms);
  EXPECT_EQ(choose(), "quick");
  compilations = 0;
  EXPECT_EQ(choose(), "quick");
  EXPECT_EQ(compilations, 0);
}

TEST_F(TunerTest, DropsEvenTheDefaultIfItIsWrong) {
  add("wrong", 1, 2, 0ms);
  add("direct", 10, 1, 1ms);
  EXPECT_EQ(choose(), "direct");
}

TEST(Tuning, KeepsANetworkRight) {
  Function function("f");
  Builder b(function);
  Random random(1);
  Value x = b.input("x", {F32, {1, 9, 9, 16}});
  Value y = b.conv(x, b.constant(randomTensor(random, {F32, {16, 3, 3, 16}})));
  b.output("float", b.matmul(y, b.input("w", {F32, {16, 8}})));
  b.output("integer", b.matmul(b.input("bytes", {U8, {20, 32}}),
                               b.constant(randomTensor(random, {I8, {32, 16}}))));
  Tensors inputs = randomInputs(random, function);
  ExecutionContext result = compileAndRun(function, *makeCpuBackend({.tune = true}, {}), inputs);
  EXPECT_LT(worstError(result.outputs, evaluateDirectly(function, inputs)), 2e-6);
}

} // namespace
} // namespace ingot::cpu
