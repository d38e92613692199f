// Convolutions and matmuls of seeded random shapes, against the Interpreter.
#include "Ops/Conv.h"
#include "CPU/Conv/Tiling.h"
#include "CPU/Targets.h"
#include "Compiler/Compile.h"
#include "IR/Text.h"
#include "Interpreter/Interpreter.h"
#include "Runtime/Device.h"
#include "Testing/Expectations.h"
#include "Testing/FreshProcess.h"
#include "ingot/Threads.h"

#include <dlfcn.h>
#include <oneapi/dnnl/dnnl.h>

#include <thread>

namespace {
std::optional<dnnl_version_t> pretendedOneDnn;
}

/// Takes the place of oneDNN's own.
const dnnl_version_t *dnnl_version() {
  auto real = reinterpret_cast<decltype(&dnnl_version)>(dlsym(RTLD_NEXT, "dnnl_version"));
  return pretendedOneDnn ? &*pretendedOneDnn : real();
}

namespace ingot::cpu {
namespace {

using enum ElemKind;

int64_t pick(Random &random, std::initializer_list<int64_t> choices) {
  return choices.begin()[random.integer(0, std::ssize(choices) - 1)];
}

/// Integer weights are at most `largestWeight` in size.
Value randomWeights(Builder &b, Random &random, ElemKind kind, const Shape &shape,
                    int largestWeight) {
  Tensor weights = randomTensor(random, {kind == U8 ? I8 : kind, shape});
  if (kind == U8)
    for (int8_t &weight : weights.elements<int8_t>())
      weight = static_cast<int8_t>(weight * largestWeight / 128);
  return b.constant(weights);
}

Value randomConv(Builder &b, Random &random, ElemKind kind, int largestWeight) {
  int64_t rank = pick(random, {1, 2, 2, 2, 2, 3});
  int64_t groups = pick(random, {1, 1, 1, 2, 3, 8, 19});
  auto channels = [&] {
    return groups > 1 ? pick(random, {1, 2, 3, 4, 8, 16, 20}) : random.integer(1, 80);
  };
  Shape input = {random.integer(1, 3)};
  Shape filter = {groups * channels()};
  Window window;
  for (int64_t axis = 0; axis < rank; ++axis) {
    filter.push_back(pick(random, {1, 1, 2, 3, 3, rank == 3 ? 3 : 5}));
    window.strides.push_back(pick(random, {1, 1, 1, 2, 3}));
    window.dilations.push_back(pick(random, {1, 1, 1, 2}));
    window.padsBefore.push_back(pick(random, {0, 0, 1, 2}));
    window.padsAfter.push_back(pick(random, {0, 0, 1, 2}));
    int64_t reach = (filter.back() - 1) * window.dilations.back() + 1;
    input.push_back(reach + random.integer(0, std::array{700, 24, 5}[rank - 1]));
  }
  filter.push_back(channels());
  input.push_back(groups * filter.back());
  Value x = b.input("x", {kind, input});
  Value weights = randomWeights(b, random, kind, filter, largestWeight);
  return b.graph().apply(Conv(window, groups, kind == U8 ? random.integer(0, 255) : 0),
                         {x, weights});
}

Value randomMatMul(Builder &b, Random &random, ElemKind kind, int largestWeight) {
  int64_t batch = random.integer(1, 3);
  int64_t depth = random.integer(1, 150);
  Value x = b.input("x", {kind, {batch, pick(random, {1, 2, 7, 50, 301}), depth}});
  return b.matmul(x,
                  randomWeights(b, random, kind, {depth, random.integer(1, 140)}, largestWeight));
}

/// A product with the epilogue of a residual block.
Function randomLayer(Random &random, ElemKind kind, int largestWeight = 128) {
  Function function("layer");
  Builder b(function);
  Value y = (random.integer(0, 4) == 0 ? randomMatMul : randomConv)(b, random, kind, largestWeight);
  Value bias = b.constant(randomTensor(random, {y.kind(), {y.shape().back()}}));
  Value residual = b.input("residual", y.type());
  b.output("y", kind == U8 ? y + bias + residual : b.relu(y + bias + residual));
  return function;
}

double toleranceFor(ElemKind kind) {
  return kind == U8 ? 0 : kind == F16 ? 2e-3 : kind == BF16 ? 2e-2 : kind == F32 ? 2e-6 : 1e-14;
}

Tensors interpret(const Function &function, const Tensors &inputs,
                  const PrecisionConfig &precision = {}) {
  return compileAndRun(function, *makeInterpreter(), inputs, precision).outputs;
}

void expectOneRightKernel(const Function &layer, const Tensors &inputs,
                          const ExecutionContext &result, const std::string &provider) {
  EXPECT_LE(worstError(result.outputs, interpret(layer, inputs)),
            toleranceFor(inputs.at("x").kind()))
      << toText(layer);
  ASSERT_EQ(result.kernelTimes.size(), 1) << toText(layer);
  EXPECT_EQ(result.kernelTimes[0].provider, provider);
}

class Generated : public OnEachTarget {
public:
  using OnEachTarget::run;

protected:
  void checkMethod(const std::string &method, Random &random, const Function &layer) {
    target.onlyMethod = method;
    Tensors inputs = randomInputs(random, layer);
    ExecutionContext result = run(layer, inputs);
    expectOneRightKernel(layer, inputs, result, "generated");
    EXPECT_THAT(result.kernelTimes.at(0).method, testing::StartsWith(method));
  }

  void checkRandomLayers(ElemKind kind, int count) {
    Random random(static_cast<uint64_t>(kind));
    for (int index = 0; index < count; ++index) {
      Function layer = randomLayer(random, kind);
      Tensors inputs = randomInputs(random, layer);
      expectOneRightKernel(layer, inputs, run(layer, inputs), "generated");
    }
  }
};
INSTANTIATE_FOR_EACH_TARGET(Generated);

TEST_P(Generated, Fp32) { checkRandomLayers(F32, 50); }
TEST_P(Generated, Int8IsExact) { checkRandomLayers(U8, 50); }

TEST_P(Generated, OtherFloats) {
  for (ElemKind kind : {F16, BF16, F64})
    checkRandomLayers(kind, 6);
}

/// The layer y = conv(x) + residual, with `channels` as {groups, outputs, inputs of each}.
Function planarLayer(Random &random, ElemKind kind, const Shape &channels, const Shape &size,
                     Window window, int largestWeight = 128) {
  Function layer("layer");
  Builder b(layer);
  Shape input = {random.integer(1, 2), 0, 0, channels[0] * channels[2]};
  for (size_t axis = 0; axis < 2; ++axis) {
    input[axis + 1] = (size[axis] - 1) * window.dilations[axis] + random.integer(1, 36);
    window.padsBefore.push_back(random.integer(0, 2));
    window.padsAfter.push_back(random.integer(0, 2));
  }
  Value x = b.input("x", {kind, input});
  Value weights = randomWeights(
      b, random, kind, {channels[0] * channels[1], size[0], size[1], channels[2]}, largestWeight);
  Value y = b.graph().apply(Conv(window, channels[0], kind == U8 ? 200 : 0), {x, weights});
  b.output("y", y + b.input("residual", y.type()));
  return layer;
}

const Window unitWindow = {.strides = {1, 1}, .dilations = {1, 1}};

TEST_P(Generated, WinogradWithEachPatch) {
  Random random(1);
  for (ElemKind kind : {F32, U8})
    for (const char *patch : {"2x2", "2x4", "4x2", "4x4"})
      for (const Shape &channels : {Shape{1, random.integer(1, 90), random.integer(1, 50)},
                                    Shape{pick(random, {4, 20}), pick(random, {4, 8, 64}), 6}})
        if (kind == F32 || !uses(target, Path::NeonDot))
          checkMethod(fmt::format("winograd {}", patch), random,
                      planarLayer(random, kind, channels, {3, 3}, unitWindow));
}

TEST_P(Generated, WinogradWithOtherWindows) {
  Random random(1);
  for (const Shape &size : {Shape{5, 5}, {3, 5}, {1, 3}, {3, 1}, {1, 7}, {7, 1}})
    checkMethod("winograd", random, planarLayer(random, F32, {1, 21, 19}, size, unitWindow));
}

/// Checks the sums of a convolution whose weights are all `weight` and whose inputs are all 255.
std::string methodForExtremes(const Generated &test, int64_t channels, double weight) {
  Function function("f");
  Builder b(function);
  Type weights(I8, {16, 3, 3, channels});
  Type input(U8, {1, 10, 10, channels});
  b.output("y",
           b.conv(b.input("x", input),
                  b.constant(Tensor::fromValues(weights, std::vector(weights.size(), weight)))));
  ExecutionContext result =
      test.run(function, {{"x", Tensor::fromValues(input, std::vector(input.size(), 255.0))}});
  EXPECT_THAT(result.outputs.at("y").toValues(),
              testing::Each(weight * 255 * 9 * static_cast<double>(channels)));
  return result.kernelTimes[0].method;
}

// Its sums are 4 or 576 times the result, so they have room for 29 or 25 bits.
TEST_P(Generated, WinogradIsExactUpToItsLimit) {
  if (uses(target, Path::NeonDot))
    GTEST_SKIP() << "NEON's dot products need no Winograd";
  for (auto [method, most] : {std::pair("winograd 2x2", 1827), {"winograd 4x4", 114}}) {
    target.onlyMethod = method;
    EXPECT_EQ(methodForExtremes(*this, most, -128), method);
    EXPECT_ERROR(methodForExtremes(*this, most + 1, -128), "cannot take this layer");
  }
}

TEST_P(Generated, ChainsAreExactForAnyWeightsAndInputs) {
  if (target.dot != Target::DotInstruction::Pmaddwd)
    GTEST_SKIP() << "chains are for AVX2 and AVX-512 without VNNI";
  Random random(1);
  for (const char *chain : {"3", "5", "3 centred", "8 centred"})
    for (const char *plan : {"singly", "columns"}) {
      std::string method = fmt::format("chains of {}, {}", chain, plan);
      Shape channels = {plan[0] == 's' ? random.integer(1, 2) : 1, random.integer(17, 50),
                        96 - random.integer(0, 3)};
      Window window = {.strides = {random.integer(1, 2), 1}, .dilations = {1, 2}};
      Function layer = planarLayer(random, U8, channels, {random.integer(1, 2), 2}, window,
                                   static_cast<int>(pick(random, {40, 128})));
      checkMethod(method, random, layer);
      // Inputs of 0 and 255 drive the chains to the ends of their range.
      Tensors inputs = randomInputs(random, layer);
      for (uint8_t &x : inputs.at("x").elements<uint8_t>())
        x = x < 128 ? 0 : 255;
      expectOneRightKernel(layer, inputs, run(layer, inputs), "generated");
    }
  for (const char *method :
       {"chains of 4, singly", "chains of 4 centred, singly", "chains of 4 centred, columns"})
    for (double weight : {-128, -33, -32, -17, -16, 16, 17, 32, 33, 127}) {
      target.onlyMethod = method;
      EXPECT_EQ(methodForExtremes(*this, 16, weight), method);
    }
  for (int64_t side : {3, 7})
    checkMethod("chains", random, planarLayer(random, U8, {1, 24, 3}, {side, side}, unitWindow));
}

TEST_P(Generated, StrassenKeepsImagesApart) {
  Random random(1);
  for (int64_t stride : {1, 1, 2, 3}) {
    Function layer("layer");
    Builder b(layer);
    int64_t channels = 2 * random.integer(1, 70);
    Value x = b.input("x", {F32, {3, 2 * random.integer(0, 9) + 1, 13, channels}});
    Value y = b.conv(x, randomWeights(b, random, F32, {128 * stride, 1, 1, channels}, 0),
                     {.strides = {stride, stride}});
    b.output("y", y + b.input("residual", y.type()));
    checkMethod("strassen", random, layer);

    Tensors inputs = randomInputs(random, layer);
    std::ranges::fill(inputs.at("x").elements<float>().first(x.type().size() / 3), NAN);
    std::vector<double> result = run(layer, inputs).outputs.at("y").toValues();
    EXPECT_EQ(std::ranges::count_if(result, [](double v) { return std::isnan(v); }),
              y.type().size() / 3);
  }
}

TEST_P(Generated, StrassenIsAccurateWhenChannelsDifferInSize) {
  constexpr int64_t channels = 128;
  Random random(1);
  Tensor x = randomTensor(random, {F32, {1, 6, 6, channels}});
  Tensor weights = randomTensor(random, {F32, {channels, 1, 1, channels}});
  auto sizeOf = [](int64_t index) {
    return std::pow(10.0F, static_cast<float>(index % channels % 7));
  };
  for (int64_t index = 0; float &value : x.elements<float>())
    value *= sizeOf(index++);
  for (int64_t index = 0; float &weight : weights.elements<float>())
    weight /= sizeOf(index++);
  std::ranges::fill(weights.elements<float>().first(channels), 0);

  Function layer("layer");
  Builder b(layer);
  b.output("y", b.conv(b.input("x", x.type()), b.constant(weights)));
  target.onlyMethod = "strassen";
  ExecutionContext result = run(layer, {{"x", x}});
  expectOneRightKernel(layer, {{"x", x}}, result, "generated");
  EXPECT_EQ(result.outputs.at("y").toValues()[0], 0);
}

TEST_P(Generated, Depthwise) {
  Random random(1);
  for (ElemKind kind : {F32, F32, F32, F32, U8, U8, U8, F16, BF16}) {
    Window window = {.strides = {random.integer(1, 2), random.integer(1, 3)},
                     .dilations = {random.integer(1, 2), random.integer(1, 2)}};
    checkMethod("depthwise", random,
                planarLayer(random, kind, {pick(random, {3, 32, 45, 300}), 1, 1},
                            {random.integer(2, 5), random.integer(1, 7)}, window));
  }
}

TEST_P(Generated, DepthwiseWithAStrideFarBeyondTheImage) {
  Random random(1);
  Window window = {.strides = {1'000'000, 1'000'000}, .dilations = {1, 1}};
  checkMethod("depthwise", random, planarLayer(random, F32, {32, 1, 1}, {3, 3}, window));
}

TEST_P(Generated, DirectWithEachTile) {
  Random random(1);
  for (ElemKind kind : {F32, U8})
    for (int vectors = 1; vectors <= 3; ++vectors) {
      Function layer = planarLayer(random, kind, {1, 70, 10}, {1, 2}, unitWindow);
      ConvProblem problem{.kind = kind, .inputsPerGroup = 10, .outputsPerGroup = 70};
      checkMethod("direct " + Tiling(problem, target, kind, {vectors}).name(), random, layer);
    }
}

// These images end in a block so short that its tiles repeat a pixel. The first image's would land
// on the second's residual, which the result replaces.
TEST_P(Generated, AnEpilogueInTheTileWritesOnlyItsOwnPixels) {
  Random random(1);
  target.onlyMethod = "direct";
  for (auto [height, width] : {std::pair(41, 25), {25, 37}}) {
    Function function("block");
    Builder b(function);
    Value x = b.input("x", {F32, {2, height, width, 256}});
    auto conv = [&] {
      Value weights = b.constant(randomTensor(random, {F32, {64, 1, 1, 256}}));
      return b.graph().apply(Conv({{2, 2}, {0, 0}, {0, 0}, {1, 1}}), {x, weights});
    };
    Value residual = conv();
    b.output("y", b.transpose(conv() + residual, {0, 3, 1, 2}));
    Tensors inputs = randomInputs(random, function);
    ExecutionContext result = run(function, inputs);
    EXPECT_LE(worstError(result.outputs, interpret(function, inputs)), toleranceFor(F32));
    EXPECT_THAT(result.kernelTimes.at(1).method, testing::EndsWith("in-tile"));
  }
}

TEST_P(Generated, RequantizationIsExactForTiesAndExtremesInAnyWidth) {
  const std::vector<double> samples = {0.5,   1.5,  2.5, -0.5,     -0.4,      254.5,
                                       255.5, 1e30, NAN, INFINITY, -INFINITY, 77.49};
  Function function("f");
  Builder b(function);
  Tensors inputs;
  for (int64_t width : {1, 2, 3, 4, 7, 12, 45}) {
    std::string name = std::to_string(width);
    std::vector<double> values(width);
    for (int64_t index = 0; index < width; ++index)
      values[index] = samples[(index + width) % samples.size()];
    inputs[name] = Tensor::fromValues({F32, {width}}, values);
    Value x = b.input(name, inputs[name].type());
    b.output("bytes " + name, b.cast(b.round(x), U8));
    b.output("there and back " + name, b.cast(b.cast(b.round(x) + b.scalar(F32, 128), U8), F32));
  }
  EXPECT_EQ(worstError(run(function, inputs).outputs, interpret(function, inputs)), 0);
}

TEST_P(Generated, TheLargestIntegerSumsDoNotSaturate) {
  constexpr int64_t depth = 65'792;
  for (double weight : {-128, 127}) {
    Function function("f");
    Builder b(function);
    Value weights = b.constant(Tensor::fromValues({I8, {depth, 1}}, std::vector(depth, weight)));
    b.output("y", b.matmul(b.input("x", {U8, {1, depth}}), weights));
    Tensor x = Tensor::fromValues({U8, {1, depth}}, std::vector(depth, 255.0));
    EXPECT_EQ(run(function, {{"x", x}}).outputs.at("y").toValues()[0], 255 * weight * depth);
  }
}

TEST_P(Generated, WeightsMayBeInputsAndDifferByBatch) {
  Function function("f");
  Builder b(function);
  b.output("batched",
           b.matmul(b.input("a", {F32, {2, 3, 13, 9}}), b.input("b", {F32, {2, 3, 9, 21}})));
  b.output("conv",
           b.conv(b.input("x", {U8, {1, 5, 5, 6}}), b.input("w", {I8, {10, 3, 3, 3}}), {}, 2));
  Value square = b.input("square", {F32, {16, 16}});
  b.output("squared", b.matmul(square, square));
  Random random(1);
  Tensors inputs = randomInputs(random, function);
  EXPECT_LT(worstError(run(function, inputs).outputs, interpret(function, inputs)), 2e-6);
}

TEST_P(Generated, InfinityStaysInItsGroup) {
  Function function("f");
  Builder b(function);
  Random random(1);
  b.output("y", b.conv(b.input("x", {F32, {1, 4, 16}}),
                       randomWeights(b, random, F32, {16, 1, 2}, 0), {}, 8));
  Tensors inputs = randomInputs(random, function);
  inputs["x"].elements<float>()[3] = INFINITY;
  EXPECT_LT(worstError(run(function, inputs).outputs, interpret(function, inputs)), 2e-6);
}

/// Residual blocks with a shared weight, an inner output, and grouped and depthwise layers.
Function residualNetwork(Random &random) {
  Function function("f");
  Builder b(function);
  auto conv = [&](Value x, Value weights, int64_t groups) {
    int64_t pad = weights.shape()[1] / 2;
    return b.conv(x, weights, {.padsBefore = {pad, pad}}, groups) +
           randomWeights(b, random, F32, {weights.shape()[0]}, 0);
  };
  Value x =
      conv(b.input("x", {F32, {3, 29, 23, 3}}), randomWeights(b, random, F32, {24, 3, 3, 3}, 0), 1);
  Value shared = randomWeights(b, random, F32, {24, 1, 1, 24}, 0);
  for (int64_t groups : {1, 6, 24}) {
    Value inner =
        b.relu(conv(x, randomWeights(b, random, F32, {24, 3, 3, 24 / groups}, 0), groups));
    x = conv(inner, shared, 1) + x;
    if (groups == 6)
      b.output("inner", inner);
  }
  b.output("y", b.mean(b.maxPool(x, {3, 3}, {.padsBefore = {1, 1}}), {1, 2}));
  return function;
}

TEST_P(Generated, AQuantizedNetworkEqualsTheInterpreterBitForBit) {
  Random random(1);
  Function network = residualNetwork(random);
  Tensors inputs = randomInputs(random, network);
  PrecisionConfig int8{.profile = profileOn(network, inputs)};
  EXPECT_EQ(worstError(run(network, inputs, int8).outputs, interpret(network, inputs, int8)), 0);
}

TEST_P(Generated, AnyNumberOfThreadsGivesTheSameBits) {
  Random random(1);
  Function network = residualNetwork(random);
  Tensors inputs = randomInputs(random, network);
  setNumThreads(1);
  Tensors alone = run(network, inputs).outputs;
  setNumThreads(5);
  EXPECT_EQ(worstError(run(network, inputs).outputs, alone), 0);
  setNumThreads(0);
  EXPECT_LT(worstError(alone, interpret(network, inputs)), 1e-5);
}

#if defined(__x86_64__)

// Whichever processor runs the tests, these must at least compile and link.
TEST(Avx512, RandomLayersAndNetworksCompile) {
  Random random(1);
  for (const char *processor : {"skylake-avx512", "cooperlake", "sapphirerapids"}) {
    auto backend = makeCpuBackend(describeTarget({processor}), {}, {});
    for (ElemKind kind : {F32, U8, F16, BF16})
      for (int index = 0; index < 8; ++index)
        EXPECT_EQ(compile(randomLayer(random, kind), *backend, {}).steps.size(), 1);
    Function network = residualNetwork(random);
    PrecisionConfig mixed{F16, profileOn(network, randomInputs(random, network)), {}, {"MaxPool"}};
    EXPECT_THAT(compile(network, *backend, {mixed}).steps, testing::SizeIs(testing::Ge(9)));
  }
}

#endif

class Library : public testing::TestWithParam<std::string> {
protected:
  void SetUp() override {
#if !defined(__x86_64__)
    if (GetParam() == "xsmm")
      GTEST_SKIP() << "libxsmm exists only for x86-64";
#endif
  }

  static std::unique_ptr<Backend> backend() {
    return makeCpuBackend({.kernels = GetParam() == "xsmm" ? CpuKernels::Xsmm : CpuKernels::OneDnn},
                          {});
  }

  ExecutionContext run(const Function &function, const Tensors &inputs) {
    return compileAndRun(function, *backend(), inputs);
  }

  void checkRandomLayers(ElemKind kind, int count, int largestWeight = 128) {
    Random random(7);
    int declined = 0;
    for (int index = 0; index < count; ++index) {
      Function layer = randomLayer(random, kind, largestWeight);
      Tensors inputs = randomInputs(random, layer);
      try {
        expectOneRightKernel(layer, inputs, run(layer, inputs), GetParam());
      } catch (const Error &error) {
        if (testing::Value(error.what(), testing::HasSubstr("VNNI")))
          GTEST_SKIP() << error.what();
        EXPECT_THAT(error.what(), testing::ContainsRegex("through f32|has no code"));
        ++declined;
      }
    }
    EXPECT_LE(declined, count / 5);
  }
};
INSTANTIATE_TEST_SUITE_P(Cpu, Library, testing::Values("onednn", "xsmm"),
                         [](const auto &test) { return test.param; });

TEST_P(Library, Fp32) { checkRandomLayers(F32, 60); }
TEST_P(Library, Int8IsExact) { checkRandomLayers(U8, 40); }
TEST_P(Library, Int8WithSevenBitWeightsIsExact) { checkRandomLayers(U8, 40, 64); }

TEST_P(Library, Halves) {
  checkRandomLayers(F16, 6);
  checkRandomLayers(BF16, 6);
}

TEST_P(Library, ThatCanTakeNoLayerIsAnError) {
  Function function = parseFunction("%x = Input : f64[2,2]  %y = MatMul(%x, %x)  output y = %y");
  EXPECT_ERROR(run(function, {}), "-cpu-kernels=" + GetParam() + " can take no layer");
}

TEST_P(Library, TakesNoLayerWhoseOffsetsExceed32Bits) {
  auto compileMatMul = [](int64_t rows, int64_t depth, int64_t columns) {
    Function function("f");
    Builder b(function);
    b.output("y",
             b.matmul(b.input("x", {F32, {rows, depth}}), b.input("w", {F32, {depth, columns}})));
    compile(function, *backend(), {});
  };
  EXPECT_ERROR(compileMatMul(1, 1 << 23, 64), "counts in 32 bits");
  EXPECT_ERROR(compileMatMul(32, 1 << 24, 1), "counts in 32 bits");
}

const std::string squaring = "%x = Input : f32[2,2]  %y = MatMul(%x, %x)  output y = %y";
Tensors smallMatrix() { return {{"x", Tensor::fromValues({F32, {2, 2}}, {1, 2, 3, 4})}}; }

TEST_P(Library, LeavesTheEnvironmentAlone) {
  inFreshProcess([&] {
    auto variables = [] {
      std::set<std::string> all;
      for (char **entry = environ; *entry; ++entry)
        all.insert(*entry);
      return all;
    };
    for (const char *pinning : {"OMP_PROC_BIND", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"})
      unsetenv(pinning);
    std::set<std::string> before = variables();
    run(parseFunction(squaring), smallMatrix());
    EXPECT_TRUE(variables() == before); // A failure should not print them.
  });
}

// As when a static HostManager finishes its requests.
TEST_P(Library, StillRunsWhileTheProcessExits) {
  static ExecutionSlot *slot = nullptr;
  auto compileAndExit = [] {
    std::atexit([] {
      ExecutionContext context{.inputs = smallMatrix(), .outputs = {{"y", Tensor({F32, {2, 2}})}}};
      std::thread([&] { slot->run(context); }).join();
      _exit(context.outputs.at("y").toValues() == std::vector<double>{7, 10, 15, 22} ? 0 : 1);
    });
    auto artifact = std::make_shared<Artifact>(compile(parseFunction(squaring), *backend(), {}));
    slot = makeDevice({}).release()->load(artifact, 1)[0].release();
    std::exit(2);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(compileAndExit(), testing::ExitedWithCode(0), "");
}

TEST(OneDnn, ALoadedLibraryThatDoesNotFitIsAnError) {
  auto compileWith = [](int major, int minor, unsigned threading) {
    pretendedOneDnn = {.major = major, .minor = minor, .cpu_runtime = threading};
    compile(parseFunction(squaring), *makeCpuBackend({.kernels = CpuKernels::OneDnn}, {}), {});
  };
  EXPECT_ERROR(compileWith(2, 3, DNNL_RUNTIME_OMP), "but 2.3 is loaded");
  EXPECT_ERROR(compileWith(2, 7, DNNL_RUNTIME_TBB), "DNNL_CPU_RUNTIME=OMP or SEQ");
  EXPECT_NO_THROW(compileWith(2, 7, DNNL_RUNTIME_SEQ));
  pretendedOneDnn.reset();
}

} // namespace
} // namespace ingot::cpu
