#include "Compiler/Compile.h"
#include "Lowering/MemoryPlanner.h"
#include "Testing/Expectations.h"
#include "Testing/Networks.h"

namespace ingot {
namespace {

using testing::ElementsAre;

class Fusion : public testing::Test {
protected:
  Value constant(const Shape &shape) {
    return b.constant(randomTensor(random, {ElemKind::F32, shape}));
  }
  Value conv(Value input) { return b.conv(input, constant({16, 1, 1, 16})) + constant({16}); }

  Program lower(const PrecisionConfig &precision = {}) {
    return buildProgram(prepare(function, precision), fuse);
  }

  std::vector<std::string> kernels(const PrecisionConfig &precision = {}) {
    std::vector<std::string> names;
    Program program = lower(precision);
    for (const Program::Call &call : program.calls) {
      std::vector<std::string_view> kinds;
      for (const Group::Member &member : call.group.members)
        kinds.push_back(member.node->op->kind());
      names.push_back(fmt::format("{}", fmt::join(kinds, " ")));
    }
    return names;
  }

  Random random{1};
  Function function{"f"};
  Builder b{function};
  Value x = b.input("x", {ElemKind::F32, {1, 4, 4, 16}});
};

TEST_F(Fusion, BiasResidualAndActivationJoinTheConvolution) {
  Value shortcut = conv(x);
  b.output("y", b.relu(conv(x) + shortcut));
  EXPECT_THAT(kernels(), ElementsAre("Conv Add", "Conv Add Add Max"));
}

TEST_F(Fusion, RequantizationJoinsToo) {
  Value first = b.relu(conv(x));
  b.output("y", conv(b.relu(conv(first) + first)));
  EXPECT_THAT(kernels({.profile = profileOn(function, randomInputs(random, function))}),
              ElementsAre("Div Round Add Cast", "Conv Sub Cast Mul Add Round Cast",
                          "Conv Cast Mul Add Cast Mul Add Round Cast", "Conv Cast Mul Add"));
}

TEST_F(Fusion, AQuantizedAdditionJoinsTheLaterOfItsConvolutions) {
  auto requantized = [&](Value value) {
    Value scale = b.scalar(ElemKind::F32, 0.25);
    Value zero = b.scalar(ElemKind::U8, 0);
    return b.dequantize(b.quantize(value, scale, zero), scale, zero);
  };
  Value first = requantized(conv(x));
  Value sum = first + requantized(conv(x));
  b.output("y", b.quantize(sum, b.scalar(ElemKind::F32, 0.5), b.scalar(ElemKind::U8, 0)));
  EXPECT_THAT(kernels(),
              ElementsAre("Conv Add Div Round Cast", testing::EndsWith("Add Div Round Cast")));
}

TEST_F(Fusion, AnOutputOrASecondKernelsOperandIsStored) {
  Value y = conv(x);
  Value z = b.relu(y);
  b.output("y", y);
  b.output("z", conv(z) + b.exp(z));
  EXPECT_THAT(kernels(), ElementsAre("Conv Add", "Max", testing::HasSubstr("Exp")));
}

TEST_F(Fusion, ASecondUserInTheSameKernelCostsNothing) {
  Value y = conv(x);
  b.output("y", y * b.relu(y));
  EXPECT_THAT(kernels(), ElementsAre("Conv Add Max Mul"));
}

TEST_F(Fusion, AReductionTakesItsOperandsArithmetic) {
  b.output("y", b.sqrt(b.reduceSum(x * x, {3})));
  EXPECT_THAT(kernels(), ElementsAre("Mul ReduceSum Sqrt"));
}

TEST_F(Fusion, AChainOfBlocksNeedsTwoBuffers) {
  Value y = conv(x);
  for (int block = 0; block < 10; ++block)
    y = b.relu(conv(conv(y)) + y);
  b.output("y", conv(y));
  EXPECT_EQ(lower().temporaryBytes, 2 * x.type().bytes());
}

TEST(MemoryPlanner, LiveBuffersNeverOverlapAndFreedGapsMerge) {
  Random random(1);
  MemoryPlanner planner;
  std::map<int64_t, int64_t> live;
  for (int step = 0; step < 2000; ++step) {
    if (live.empty() || random.integer(0, 1) == 0) {
      int64_t bytes = random.integer(1, 1000);
      int64_t offset = planner.allocate(bytes);
      ASSERT_EQ(offset % 64, 0);
      ASSERT_LE(offset + bytes, planner.areaBytes());
      for (auto [start, size] : live)
        ASSERT_TRUE(offset + bytes <= start || start + size <= offset);
      live[offset] = bytes;
    } else {
      auto victim = std::next(live.begin(), random.integer(0, std::ssize(live) - 1));
      planner.release(victim->first, victim->second);
      live.erase(victim);
    }
  }
  for (auto [offset, bytes] : live)
    planner.release(offset, bytes);
  EXPECT_EQ(planner.allocate(planner.areaBytes()), 0);
}

} // namespace
} // namespace ingot
