#include "Transforms/Precision.h"

#include "Compiler/Compile.h"
#include "IR/Verifier.h"
#include "Ops/Arrays.h"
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
  Function faked =
      insertQuantization(simplify(function), {.profile = profileOn(function, inputs)}, {});
  Function integer = useIntegerArithmetic(faked);
  verify(faked);
  verify(integer);
  EXPECT_EQ(kindsRead(faked), "f32 f32 f32 f32 f32");
  EXPECT_LT(worstError(evaluateDirectly(integer, inputs), evaluateDirectly(faked, inputs)), 1e-5);
}

// As exporters write a residual block: the product is quantized, added, clipped and quantized
// again.
TEST(Quantization, FoldedScalesChangeOnlyTies) {
  Random random(1);
  Function function("f");
  Builder b(function);
  auto real = [&](Value integers, double scale, double zeroPoint) {
    return b.dequantize(integers, b.scalar(F32, scale), b.scalar(integers.kind(), zeroPoint));
  };
  Value x = real(b.input("x", {U8, {500, 8}}), 0.0213, 120);
  Value weights = real(b.constant(randomTensor(random, {I8, {8, 8}})), 0.0047, 0);
  Value product = b.matmul(x, weights) + b.constant(randomTensor(random, {F32, {8}}));
  // Its range is too narrow, so that both ends saturate.
  Value rounded = real(b.quantize(product, b.scalar(F32, 0.0171), b.scalar(U8, 99)), 0.0171, 99);
  Value sum = b.min(rounded + x, b.scalar(F32, 3));
  b.output("y", b.quantize(sum, b.scalar(F32, 0.0377), b.scalar(U8, 131)));

  Function folded = prepare(function, {});
  for (const Node &node : folded.graph().nodes())
    EXPECT_FALSE(hasOpcode(node, Opcode::Div));
  Tensors inputs = randomInputs(random, function);
  std::vector<double> expected = evaluateDirectly(function, inputs).at("y").toValues();
  std::vector<double> actual = evaluateDirectly(folded, inputs).at("y").toValues();
  double difference = 0;
  for (size_t index = 0; index < expected.size(); ++index)
    difference += std::abs(actual[index] - expected[index]);
  EXPECT_LE(difference, 2);
  EXPECT_GT(std::set(expected.begin(), expected.end()).size(), 150);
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

TEST_F(Precision, EverySchemaAndCalibrationStaysClose) {
  auto profile = profileOn(function, inputs);
  for (int schema = 0; schema < 4; ++schema)
    for (int calibration = 0; calibration < 3; ++calibration) {
      Function quantized = prepare(function, {.profile = profile,
                                              .schema = static_cast<QuantizationSchema>(schema),
                                              .calibration = static_cast<Calibration>(calibration),
                                              .assertAllNodesQuantized = true});
      EXPECT_EQ(kindsRead(quantized), "u8 u8 u8 u8 u8");
      EXPECT_LT(errorOf(quantized), 0.1) << schema << " " << calibration;
    }
}

TEST(Quantization, CanInsistOnEveryProduct) {
  Function function = parseFunction("%x = Input : f32[2,2]  %y = MatMul(%x, %x)  output y = %y");
  EXPECT_ERROR(
      prepare(function, {.profile = std::make_shared<Profile>(), .assertAllNodesQuantized = true}),
      "MatMul \"y\": cannot be quantized");
}

TEST(Half, AWeightThatWouldOverflowIsAnError) {
  Function function = parseFunction("%x = Input : f32[1,1]  %c = Constant : f32[1,1] = [70000]  %y "
                                    "= MatMul(%x, %c)  output y = %y");
  EXPECT_ERROR(prepare(function, {F16}), "MatMul \"y\": its constant 70000 is too large for f16");
}

TEST(Half, SquaresLongSumsAndMasksDoNotOverflow) {
  Function function = parseFunction(R"(
    %x = Input : f32[4]  %hidden = Input : f32[4]
    %square = Mul(%x, %x)  %variance = Mean(%square) {axes=[0]}  %deviation = Sqrt(%variance)
    %normalized = Div(%x, %deviation)
    %size = Abs(%x)  %total = ReduceSum(%size) {axes=[0]}
    %lowest = Constant : f32[] = [-3.4028235e38]
    %mask = Mul(%hidden, %lowest)  %scores = Add(%hidden, %mask)  %weights = Softmax(%scores)
    output normalized = %normalized  output total = %total  output weights = %weights)");
  Tensors outputs = evaluateDirectly(prepare(function, {F16}),
                                     {{"x", Tensor::fromValues({F32, {4}}, {2e4, -2e4, 2e4, -2e4})},
                                      {"hidden", Tensor::fromValues({F32, {4}}, {0, 1, 0, 1})}});
  EXPECT_THAT(outputs.at("normalized").toValues(), ElementsAre(1, -1, 1, -1));
  EXPECT_THAT(outputs.at("total").toValues(), ElementsAre(8e4));
  EXPECT_THAT(outputs.at("weights").toValues(), ElementsAre(0.5, 0, 0.5, 0));
}

TEST(Half, MasksThatAreInputsEpsilonsAndBareSumsKeepTheirRange) {
  Function function = parseFunction(R"(
    %x = Input : f32[1,2]  %mask = Input : f32[2]
    %row = Reshape(%mask) {shape=[1,2]}  %scores = Add(%x, %row)  %weights = Softmax(%scores)
    %epsilon = Constant : f32[] = [1e-10]  %zero = Sub(%x, %x)  %safe = Add(%zero, %epsilon)
    %ratio = Div(%zero, %safe)
    %total = ReduceSum(%x) {axes=[1], keepAxes=true}  %w = Constant : f32[1,1] = [0.25]
    %product = MatMul(%total, %w)
    output weights = %weights  output ratio = %ratio  output product = %product)");
  Tensors outputs = evaluateDirectly(prepare(function, {F16}),
                                     {{"x", Tensor::fromValues({F32, {1, 2}}, {4e4, 4e4})},
                                      {"mask", Tensor::fromValues({F32, {2}}, {-3e38, -3e38})}});
  EXPECT_THAT(outputs.at("weights").toValues(), ElementsAre(0.5, 0.5));
  EXPECT_THAT(outputs.at("ratio").toValues(), ElementsAre(0, 0));
  EXPECT_THAT(outputs.at("product").toValues(), ElementsAre(2e4));
}

TEST(Quantization, AProfileServesOtherShapes) {
  auto network = [](int64_t steps) {
    Function function("f");
    Builder b(function);
    Value x = b.input("x", {F32, {1, 2}});
    Value unrolled = x;
    for (int64_t step = 0; step < steps; ++step)
      unrolled = unrolled * 0.01;
    b.output("unrolled", b.name("unrolled", unrolled));
    Value large = broadcastTo(x * 100, {3 - steps, 2});
    b.output("y",
             b.name("y", b.matmul(large, b.constant(Tensor::fromValues({F32, {2, 1}}, {1, 1})))));
    return function;
  };
  Tensors inputs = {{"x", Tensor::fromValues({F32, {1, 2}}, {1, 2})}};
  Function quantized = prepare(network(1), {.profile = profileOn(network(2), inputs)});
  EXPECT_THAT(evaluateDirectly(quantized, inputs).at("y").toValues(),
              testing::Each(testing::DoubleNear(300, 1)));
}

TEST(QuantizationParameters, FollowTheSchema) {
  using enum QuantizationSchema;
  auto chosen = [](float min, float max, QuantizationSchema schema) {
    ActivationParameters parameters = chooseParameters({.min = min, .max = max}, schema);
    return std::pair(parameters.scale, parameters.zeroPoint);
  };
  EXPECT_EQ(chosen(-254, 10, Symmetric), std::pair(2.F, 128));
  EXPECT_EQ(chosen(-254, 10, SymmetricWithUint8), std::pair(2.F, 128));
  EXPECT_EQ(chosen(0, 510, SymmetricWithUint8), std::pair(2.F, 0));
  EXPECT_EQ(chosen(0, 255, SymmetricWithPower2Scale), std::pair(4.F, 128));
}

TEST(QuantizationParameters, CalibrationGivesUpAnOutlier) {
  Random random(1);
  Tensor samples({F32, {100'000}});
  for (float &sample : samples.elements<float>())
    sample = -std::log(random.uniform(1e-4F, 1)); // Exponential, up to 9.2.
  samples.elements<float>()[0] = 30;
  Distribution distribution;
  distribution.observe(samples);
  auto largest = [&](Calibration calibration) {
    return 255 * chooseParameters(distribution, {}, calibration).scale;
  };
  EXPECT_FLOAT_EQ(largest(Calibration::None), 30);
  EXPECT_NEAR(largest(Calibration::Percentile), 8.6, 0.6);
  EXPECT_NEAR(largest(Calibration::KullbackLeibler), 9, 3);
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
