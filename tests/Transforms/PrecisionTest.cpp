#include "Transforms/Precision.h"

#include "Compiler/Compile.h"
#include "IR/Verifier.h"
#include "Ops/Conv.h"
#include "Ops/MatMul.h"
#include "Ops/Pool.h"
#include "Testing/Expectations.h"
#include "Testing/Networks.h"
#include "Transforms/QuantizationParameters.h"
#include "Transforms/Simplify.h"

namespace ingot {
namespace {

using enum ElemKind;
using testing::ElementsAre;

class Precision : public testing::Test {
protected:
  /// A stem, a pool, a grouped residual block whose weights are used twice, and a classifier.
  Precision() {
    Builder b(function);
    auto constant = [&](const Shape &shape) {
      return b.constant(randomTensor(random, {F32, shape}));
    };
    Window padded{.padsBefore = {1, 1}};
    Value x = b.input("x", {F32, {2, 9, 9, 3}});
    x = b.name("stem", b.conv(x, constant({8, 3, 3, 3}), padded) + constant({8}));
    x = b.name("pool", b.maxPool(x, {2, 2}));
    Value shared = constant({8, 3, 3, 2});
    Value branch = b.name("first", b.relu(b.conv(x, shared, padded, 4)));
    b.output("branch", branch);
    x = b.name("second", b.conv(branch, shared, padded, 4) + x);
    x = b.name("mean", b.mean(x, {1, 2}));
    b.output("y", b.name("fc", b.matmul(x, constant({8, 5}))));
    inputs = randomInputs(random, function);
  }

  /// The kind that each convolution, pool and matmul reads.
  std::string kindsRead(const Function &prepared) {
    std::vector<ElemKind> kinds;
    for (const Node &node : prepared.graph().nodes())
      if (node.as<Conv>() || node.as<MaxPool>() || node.as<MatMul>())
        kinds.push_back(node.operands[0].kind());
    for (const NamedValue &output : prepared.outputs())
      EXPECT_EQ(output.value.kind(), F32);
    return fmt::format("{}", fmt::join(kinds, " "));
  }

  double errorOf(const Function &changed) {
    return worstError(evaluateDirectly(changed, inputs), evaluateDirectly(function, inputs));
  }

  Random random{3};
  Function function{"f"};
  Tensors inputs;
};

TEST_F(Precision, Int8RunsEverythingInIntegersAndStaysClose) {
  Function quantized = prepare(function, {.profile = profileOn(function, inputs)});
  EXPECT_EQ(kindsRead(quantized), "u8 u8 u8 u8 u8");
  EXPECT_LT(errorOf(quantized), 0.03);
}

// With zero points that are not zero, at the padded borders too.
TEST_F(Precision, IntegerArithmeticComputesWhatTheDequantizedGraphDoes) {
  Function faked = insertQuantization(simplify(function), *profileOn(function, inputs), {});
  Function integer = useIntegerArithmetic(faked);
  verify(faked);
  verify(integer);
  EXPECT_EQ(kindsRead(faked), "f32 f32 f32 f32 f32");
  EXPECT_LT(worstError(evaluateDirectly(integer, inputs), evaluateDirectly(faked, inputs)), 1e-5);
}

TEST_F(Precision, HalvesStayClose) {
  Function half = prepare(function, {F16});
  Function brain = prepare(function, {BF16});
  EXPECT_EQ(kindsRead(half), "f16 f16 f16 f16 f16");
  EXPECT_EQ(kindsRead(brain), "bf16 bf16 bf16 bf16 bf16");
  EXPECT_LT(errorOf(half), 2e-3);
  EXPECT_LT(errorOf(brain), 2e-2);
}

TEST_F(Precision, LayersAndKindsCanBeKept) {
  PrecisionConfig config{F16, profileOn(function, inputs), {"MatMul"}, {"stem", "pool"}};
  EXPECT_EQ(kindsRead(prepare(function, config)), "f16 f16 u8 u8 f32");
  EXPECT_ERROR(prepare(function, {F16, nullptr, {"stme"}}), "\"stme\"");
}

TEST_F(Precision, AnotherModelsProfileIsRefused) {
  EXPECT_ERROR(prepare(function, {.profile = std::make_shared<Profile>()}),
               "the profile has no tensor \"mean\"");
}

TEST_F(Precision, NaNInTheCalibrationDataIsAnError) {
  inputs["x"].elements<float>()[5] = NAN;
  EXPECT_ERROR(profileOn(function, inputs), "NaN");
}

TEST_F(Precision, AllZeroCalibrationDataGivesFiniteAnswers) {
  Tensors zeros = {{"x", Tensor(inputs["x"].type())}};
  Function quantized = prepare(function, {.profile = profileOn(function, zeros)});
  EXPECT_LT(worstError(evaluateDirectly(quantized, zeros), evaluateDirectly(function, zeros)),
            0.03);
}

TEST(Half, AConstantThatWouldOverflowIsAnError) {
  Function function = parseFunction(
      "%x = Input : f32[1]  %c = Constant : f32[1] = [70000]  %y = Mul(%x, %c)  output y = %y");
  EXPECT_ERROR(prepare(function, {F16}), "Mul \"y\": its constant 70000 is too large for f16");
}

TEST(QuantizationParameters, CoverTheRangeAndHoldZeroExactly) {
  ActivationParameters parameters = chooseParameters({.min = -1, .max = 4.1F});
  EXPECT_FLOAT_EQ(parameters.scale, 0.02F);
  EXPECT_EQ(parameters.zeroPoint, 50);
  EXPECT_EQ(chooseParameters({}).scale, 1);
  EXPECT_TRUE(std::isnormal(chooseParameters({.max = 1e-44F}).scale));
  EXPECT_TRUE(std::isfinite(chooseParameters({.min = -3e38F, .max = 3e38F}).scale));
}

TEST(QuantizationParameters, WeightsGetAScaleForEachChannelDeadOnesToo) {
  Tensor weights = Tensor::fromValues({F32, {3, 2}}, {254, -5, 0, 0, 1e-40, 0});
  QuantizedWeights byRow = quantizeWeights(weights, 0);
  EXPECT_THAT(byRow.values.toValues(), ElementsAre(127, -2, 0, 0, 0, 0));
  EXPECT_THAT(byRow.scales.toValues(), ElementsAre(2, 1, 0x1p-60));
  EXPECT_THAT(quantizeWeights(weights, 1).values.toValues(), ElementsAre(127, -127, 0, 0, 0, 0));
  EXPECT_ERROR(quantizeWeights(Tensor::fromValues({F32, {1}}, {NAN}), 0), "cannot be quantized");
}

} // namespace
} // namespace ingot
