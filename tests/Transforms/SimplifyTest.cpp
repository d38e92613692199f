#include "Transforms/Simplify.h"

#include "IR/Text.h"
#include "IR/Verifier.h"
#include "Testing/Expectations.h"
#include "Testing/Networks.h"

namespace ingot {
namespace {

/// Checks that `after` is well formed and computes what `before` does, and returns its operators.
std::string checked(const Function &before, const Function &after) {
  verify(after);
  Random random(1);
  Tensors inputs = randomInputs(random, before);
  EXPECT_LT(worstError(evaluateDirectly(after, inputs), evaluateDirectly(before, inputs)), 1e-6);
  return operatorsIn(after);
}

std::string simplified(const Function &function) { return checked(function, simplify(function)); }

TEST(FoldConstants, EvaluatesAndDropsDeadCode) {
  Function function = parseFunction(R"(
    %x = Input : f32[2]
    %a = Constant : f32[2] = [1, 4]
    %b = Sqrt(%a)
    %c = Add(%a, %b)
    %dead = Exp(%x)
    %y = Mul(%x, %c)
    output y = %y
    output b = %b)");
  EXPECT_EQ(toText(foldConstants(function)), R"(function f {
  %x = Input : f32[2]
  %b = Constant : f32[2] = [1, 2]
  %c = Constant : f32[2] = [2, 6]
  %y = Mul(%x, %c) : f32[2]
  output y = %y
  output b = %b
}
)");
}

TEST(CommonSubexpressions, MergeOnlyWhatIsEqual) {
  Function function = parseFunction(R"(
    %x = Input : f32[2,2]
    %0 = Constant : f32[] = [2]  %1 = Mul(%x, %0)  %2 = Softmax(%1) {axis=0}
    %3 = Constant : f32[] = [2]  %4 = Mul(%x, %3)  %5 = Softmax(%4) {axis=0}
    %6 = Softmax(%4) {axis=1}
    %7 = Constant : f32[] = [3]  %8 = Mul(%x, %7)
    output a = %2  output b = %5  output c = %6  output d = %8)");
  EXPECT_EQ(checked(function, eliminateCommonSubexpressions(function)), "Mul Softmax Softmax Mul");
}

TEST(Transposes, CancelAcrossElementwiseNodes) {
  EXPECT_EQ(simplified(parseFunction(R"(
    %x = Input : f32[2,3,4]
    %0 = Transpose(%x) {permutation=[2,0,1]}
    %c = Constant : f32[2,1] = [1, 2]
    %1 = Mul(%0, %c)
    %2 = Add(%1, %0)
    %3 = Transpose(%2) {permutation=[1,2,0]}
    output y = %3)")),
            "Mul Add");
}

TEST(Transposes, CancelAcrossConcatAndMeanButNotAChangeOfRank) {
  EXPECT_EQ(simplified(parseFunction(R"(
    %x = Input : f32[2,3,4]
    %0 = Transpose(%x) {permutation=[2,0,1]}
    %1 = Mean(%0) {axes=[0], keepAxes=true}
    %2 = Concat(%0, %1) {axis=0, parts=2}
    %3 = Transpose(%2) {permutation=[1,2,0]}
    %4 = Mean(%0) {axes=[1], keepAxes=false}
    output y = %3  output z = %4)")),
            "Transpose Mean Concat Mean");
}

TEST(Transposes, ThatDoNotCancelMerge) {
  EXPECT_EQ(simplified(parseFunction(R"(
    %x = Input : f32[2,3,4]
    %0 = Transpose(%x) {permutation=[2,0,1]}
    %1 = Transpose(%0) {permutation=[1,0,2]}
    output y = %1)")),
            "Transpose");
}

TEST(Transposes, StayForAnOutputAndBesideAnotherOrder) {
  EXPECT_EQ(simplified(parseFunction(R"(
    %x = Input : f32[3,3]
    %0 = Transpose(%x) {permutation=[1,0]}
    %1 = Transpose(%0) {permutation=[1,0]}
    %2 = Sub(%0, %1)
    output t = %0  output y = %2)")),
            "Transpose Sub");
}

class FoldBatchNorm : public testing::Test {
protected:
  Value constant(const Shape &shape) {
    return b.constant(randomTensor(random, {ElemKind::F32, shape}));
  }
  Value conv(Value weights, int64_t groups = 1) {
    return b.conv(x, weights, {.padsBefore = {1, 1}}, groups);
  }
  Value normalize(Value y, int64_t axis = -1) {
    Shape channels = {y.shape()[(axis + 4) % 4]};
    return b.batchNorm(y, constant(channels), constant(channels), constant(channels),
                       b.abs(constant(channels)), 1e-3, axis);
  }

  Random random{2};
  Function function{"f"};
  Builder b{function};
  Value x = b.input("x", {ElemKind::F32, {2, 6, 6, 6}});
};

TEST_F(FoldBatchNorm, IntoDenseGroupedAndDepthwiseConvolutions) {
  for (int64_t groups : {1, 2, 6})
    b.output(std::to_string(groups), normalize(conv(constant({12, 3, 3, 6 / groups}), groups)));
  EXPECT_EQ(simplified(function), "Conv Add Conv Add Conv Add");
}

TEST_F(FoldBatchNorm, ThroughABiasAndChannelsFirstTransposes) {
  Value channelsFirst = b.transpose(conv(constant({4, 3, 3, 6})) + constant({4}), {0, 3, 1, 2});
  b.output("y", normalize(channelsFirst, 1));
  EXPECT_EQ(simplified(function), "Conv Add Transpose");
}

TEST_F(FoldBatchNorm, LeavesASharedWeightAsItWas) {
  Value weights = constant({4, 3, 3, 6});
  Tensor original = constantOf(weights)->clone();
  b.output("a", normalize(conv(weights)));
  b.output("b", normalize(b.conv(x, weights)));
  b.output("c", b.conv(x, weights, {.strides = {2, 2}}));
  EXPECT_EQ(simplified(function), "Conv Add Conv Add Conv");
  EXPECT_TRUE(identical(*constantOf(weights), original));
}

TEST_F(FoldBatchNorm, NotWhenTheConvolutionHasASecondUser) {
  Value y = conv(constant({4, 3, 3, 6}));
  b.output("y", normalize(y) + y);
  EXPECT_EQ(simplified(function), "Conv Mul Add Add");
}

TEST_F(FoldBatchNorm, NotWhenTheConvolutionIsAnOutput) {
  Value y = conv(constant({4, 3, 3, 6}));
  b.output("raw", y);
  b.output("y", normalize(y));
  EXPECT_EQ(simplified(function), "Conv Mul Add");
}

TEST_F(FoldBatchNorm, NotAlongAnotherAxisOfTheSameLength) {
  b.output("y", normalize(conv(constant({6, 3, 3, 6})), 2));
  EXPECT_EQ(simplified(function), "Conv Mul Add");
}

} // namespace
} // namespace ingot
