#include "Transforms/Shard.h"

#include "Compiler/Compile.h"
#include "IR/Text.h"
#include "IR/Verifier.h"
#include "Testing/Expectations.h"
#include "Testing/Networks.h"

namespace ingot {
namespace {

constexpr Spread terms{Spread::Kind::Terms};
constexpr Spread split(size_t axis) { return {Spread::Kind::Split, axis}; }

const Mesh pair{{{"pair", {1, 1}}}};
const Mesh unequal{{{"pair", {1, 2}}}};

/// The function of the mesh's last device.
Function sharded(const std::string &text, const MeshLayouts &layouts, const Mesh &mesh = unequal,
                 int64_t bucketBytes = ShardOptions().bucketBytes) {
  Function local =
      shard(parseFunction(text), mesh, layouts, Shape{mesh.devices() - 1}, {bucketBytes})[0];
  verify(local);
  EXPECT_EQ(toText(parseModule("ingot 1\n" + toText(local)).functions()[0]), toText(local));
  return local;
}

const std::string normalization = R"(
  %x = Input : f32[6,2]
  %n = Constant : f32[] = [6]
  %sum = ReduceSum(%x) {axes=[0]}
  %mean = Div(%sum, %n)
  %square = Mul(%mean, %mean)
  %0 = Mul(%x, %x)
  %1 = ReduceSum(%0) {axes=[0]}
  %2 = Div(%1, %n)
  %variance = Sub(%2, %square)
  %3 = Sub(%x, %mean)
  %y = Div(%3, %variance)
  output y = %y)";

TEST(Shard, SumsNeighbouringStatisticsTogether) {
  EXPECT_EQ(toText(sharded(normalization, {{"x", {split(0)}}, {"y", {split(0)}}})), R"(function f {
  %x = Input : f32[4,2]
  %sum = ReduceSum(%x) {axes=[0], keepAxes=false} : f32[2]
  %n = Constant : f32[] = [6]
  %mean = Div(%sum, %n) : f32[2]
  %4 = Mul(%x, %x) : f32[4,2]
  %5 = ReduceSum(%4) {axes=[0], keepAxes=false} : f32[2]
  %6 = Div(%5, %n) : f32[2]
  %7, %7.1 = AllReduceSum(%mean, %6) {meshAxis=0, number=0, parts=2, inBackground=false} : f32[2], f32[2] @mean
  %8 = Sub(%x, %7) : f32[4,2]
  %square = Mul(%7, %7) : f32[2]
  %variance = Sub(%7.1, %square) : f32[2]
  %y = Div(%8, %variance) : f32[4,2]
  output y = %y
}
)");
}

TEST(Shard, LeavesOneDeviceAlone) {
  EXPECT_EQ(toText(sharded(normalization, {{"x", {split(0)}}}, {{{"one", {5}}}})),
            toText(parseFunction(normalization)));
}

TEST(Shard, SumsTermsOnceAndLate) {
  std::string text = R"(
    %x = Input : f32[6,2]  %old = Input : f32[2]  %k = Input : f32[]
    %0 = ReduceSum(%x) {axes=[0]}  %1 = Mul(%0, %k)  %2 = Add(%old, %1)
    output total = %2)";
  MeshLayouts layouts = {{"x", {split(0)}}, {"old", {terms}}};
  EXPECT_EQ(operatorsIn(sharded(text, layouts)), "ReduceSum Mul Add AllReduceSum");
  EXPECT_EQ(operatorsIn(sharded(text + " %3 = Exp(%0) output e = %3", {{"x", {split(0)}}})),
            "ReduceSum AllReduceSum Mul Add Exp");
  layouts["total"] = {terms};
  EXPECT_EQ(operatorsIn(sharded(text, layouts)), "ReduceSum Mul Add");
}

TEST(Shard, ComputesOnlyItsPartOfWholeValues) {
  Function local = sharded(R"(
    %x = Input : i32[3,2]  %seed = Input : i32[]
    %positions = Constant : i32[6] = [0, 1, 2, 3, 4, 5]
    %hash = Xor(%positions, %seed)
    %noise = Reshape(%hash) {shape=[3,2]}
    %flat = Broadcast(%seed) {shape=[3,2]}
    %0 = Add(%noise, %flat)
    %y = Mul(%x, %0)
    output y = %y)",
                           {{"x", {split(0)}}, {"y", {split(0)}}});
  EXPECT_EQ(toText(local), R"(function f {
  %x = Input : i32[2,2]
  %seed = Input : i32[]
  %positions = Constant : i32[6] = [0, 1, 2, 3, 4, 5]
  %3 = Slice(%positions) {starts=[2], steps=[1], shape=[4]} : i32[4] @positions
  %hash = Xor(%3, %seed) : i32[4]
  %noise = Reshape(%hash) {shape=[2,2]} : i32[2,2]
  %flat = Broadcast(%seed) {shape=[2,2]} : i32[2,2]
  %7 = Add(%noise, %flat) : i32[2,2]
  %y = Mul(%x, %7) : i32[2,2]
  output y = %y
}
)");
}

TEST(Shard, KeepsASplitThroughReshapes) {
  std::string text = R"(
    %x = Input : f32[4,6,2]
    %0 = Reshape(%x) {shape=[24,2]}  %1 = Exp(%0)  %2 = Reshape(%1) {shape=[48]}  %3 = Neg(%2)
    %y = Reshape(%3) {shape=[4,6,2]}
    output y = %y)";
  for (size_t axis : {0, 1, 2})
    EXPECT_EQ(operatorsIn(sharded(text, {{"x", {split(axis)}}, {"y", {split(axis)}}}, pair)),
              "Reshape Exp Reshape Neg Reshape");
}

TEST(Shard, ChangesLayoutWithOneExchange) {
  EXPECT_EQ(toText(sharded("%x = Input : f32[2,6,4]  %y = ScanSum(%x)  output y = %y",
                           {{"x", {split(1)}}, {"y", {split(2)}}}, pair)),
            R"(function f {
  %x = Input : f32[2,3,4]
  %1 = Reshape(%x) {shape=[6,2,2]} : f32[6,2,2] @x
  %2 = Transpose(%1) {permutation=[1,0,2]} : f32[2,6,2] @x
  %3 = Exchange(%2) {meshAxis=0, number=0, starts=[0,12], sent=[12,12], received=[12,12], chunk=0, inBackground=false, rows=1, operandStride=0, resultStride=0, landings=[]} : f32[24] @x
  %4 = Reshape(%3) {shape=[2,2,6]} : f32[2,2,6] @x
  %5 = Transpose(%4) {permutation=[1,0,2]} : f32[2,2,6] @x
  %6 = Reshape(%5) {shape=[2,6,2]} : f32[2,6,2] @x
  %y = ScanSum(%6) : f32[2,6,2]
  output y = %y
}
)");
}

TEST(Shard, TurnsPencilsWithOneExchangeForEachAxis) {
  Function local = sharded(R"(
    %x = Input : f32[4,4,4]
    %0 = Slice(%x) {starts=[0,0,3], steps=[1,1,-1], shape=[4,4,4]}
    %1 = Slice(%0) {starts=[0,3,0], steps=[1,-1,1], shape=[4,4,4]}
    %y = Slice(%1) {starts=[3,0,0], steps=[-1,1,1], shape=[4,4,4]}
    output y = %y)",
                           {{"x", {split(0), split(1)}}, {"y", {split(1), split(2)}}},
                           {{pair.axes[0], pair.axes[0]}});
  std::string operators = operatorsIn(local);
  EXPECT_THAT(operators, testing::MatchesRegex("(Slice[^E]*Exchange[^E]*){2}Slice"));
  for (const Node &node : local.graph().nodes())
    EXPECT_EQ(node.result().type().size(), 16) << node.describe();
}

TEST(Shard, SumsGradientsInBucketsWhileTheWorkGoesOn) {
  std::string text = R"(
    %x = Input : f32[6,2]  %a = Input : f32[2]  %b = Input : f32[2]  %c = Input : f32[2]
    %0 = ReduceSum(%x) {axes=[0]}   %a1 = Sub(%a, %0)
    %1 = Exp(%x)  %2 = ReduceSum(%1) {axes=[0]}
    %3 = Sin(%1)  %4 = ReduceSum(%3) {axes=[0]}
    %5 = Neg(%2)  %b1 = Max(%b, %5)  %c1 = Min(%c, %4)
    output c = %c1  output b = %b1  output a = %a1)";
  Function local = sharded(text, {{"x", {split(0)}}}, unequal, 16);
  EXPECT_EQ(operatorsIn(local),
            "ReduceSum Exp ReduceSum Neg AllReduceSum Sin ReduceSum AllReduceSum Sub Max Min");
  EXPECT_THAT(toText(local), testing::Not(testing::HasSubstr("inBackground=false")));
}

TEST(Shard, CollectivesOutlastSimplification) {
  Function function = parseFunction(R"(
    %c = Constant : f32[] = [1]
    %0 = AllReduceSum(%c) {number=0}  %1 = AllReduceSum(%c) {number=1}
    output a = %0  output b = %1)");
  EXPECT_EQ(operatorsIn(prepare(function, {})), "AllReduceSum AllReduceSum");
}

TEST(Shard, RefusesLayoutsThatDoNotFit) {
  std::string text = "%x = Input : f32[1,4]  output y = %x";
  EXPECT_ERROR(sharded(text, {{"x", {split(2)}}}), "\"x\", which is f32[1,4], splits axis 2");
  EXPECT_ERROR(sharded(text, {{"y", {split(0)}}}), "leaves nothing for position 1");
  EXPECT_ERROR(sharded(text, {{"x", {terms, terms}}}), "is for 2 axes, and the mesh has 1");
  EXPECT_ERROR(sharded(text, {{"x", {split(1), split(1)}}}, {{pair.axes[0], pair.axes[0]}}),
               "splits axis 1 twice");
  EXPECT_ERROR(sharded(text, {}, {{{"pair", {1, 0}}}}), "needs positive shares");
}

} // namespace
} // namespace ingot
