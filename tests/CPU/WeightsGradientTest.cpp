// The gradients of convolutions' weights, in seeded random shapes, against the Interpreter.
#include "CPU/Conv/PackedConv.h"
#include "CPU/Targets.h"
#include "Compiler/Compile.h"
#include "IR/Text.h"
#include "Ops/ConvGradients.h"
#include "Testing/Expectations.h"
#include "ingot/Threads.h"

#include <sstream>

namespace ingot::cpu {
namespace {

using enum ElemKind;
using testing::StartsWith;

int64_t oneOf(Random &random, const Shape &choices) {
  return choices[random.integer(0, std::ssize(choices) - 1)];
}

/// `inputs` and `outputs` are those of one group.
struct Geometry {
  int64_t images;
  Shape input, size;
  int64_t inputs, outputs;
  int64_t groups = 1;
  Window window = {};
};

Geometry randomGeometry(Random &random, int64_t groups, const Shape &channels) {
  Geometry geometry{random.integer(1, 3),    {},    {}, oneOf(random, channels),
                    oneOf(random, channels), groups};
  auto &[strides, before, after, dilations] = geometry.window;
  int64_t rank = oneOf(random, {1, 2, 2, 2, 3});
  for (int64_t axis = 0; axis < rank; ++axis) {
    geometry.size.push_back(oneOf(random, {1, 1, 2, 3, rank == 3 ? 3 : 5}));
    strides.push_back(oneOf(random, {1, 1, 2, 3}));
    dilations.push_back(oneOf(random, {1, 1, 1, 2}));
    before.push_back(oneOf(random, {0, 0, 1, 3}));
    after.push_back(oneOf(random, {0, 0, 1, 3}));
    int64_t least =
        (geometry.size.back() - 1) * dilations.back() + 1 - before.back() - after.back();
    geometry.input.push_back(std::max<int64_t>(1, least) +
                             random.integer(0, std::array{300, 14, 3}[rank - 1]));
  }
  return geometry;
}

Geometry randomGeometry(Random &random) {
  int64_t groups = oneOf(random, {1, 1, 1, 3});
  return randomGeometry(random, groups, {1, 3, 8, 16, 21, 32, groups > 1 ? 5 : 70});
}

/// With the epilogue of an optimizer.
Function gradientOf(const Geometry &geometry, ElemKind kind) {
  Function function("gradient");
  Builder b(function);
  Shape shape = geometry.input;
  shape.insert(shape.begin(), geometry.images);
  shape.push_back(geometry.groups * geometry.inputs);
  Value x = b.input("x", {kind, shape});
  Window window = withDefaults(geometry.window, x.type());
  Value dy = b.input("dy", {kind, windowedShape(x.type(), geometry.size, window,
                                                geometry.groups * geometry.outputs)});
  Value dw = b.graph().apply(ConvWeightsGradient(geometry.size, window, geometry.groups), {x, dy});
  b.output("next", b.input("w", dw.type()) - dw);
  return function;
}

/// Gives the kernels that ran.
std::vector<KernelTime> check(const Backend &backend, const Geometry &geometry, ElemKind kind,
                              double f32Tolerance = 1e-6) {
  Random random(1);
  Function function = gradientOf(geometry, kind);
  Tensors inputs = randomInputs(random, function);
  ExecutionContext result = compileAndRun(function, backend, inputs);
  const std::map<ElemKind, double> tolerances = {
      {F16, 1e-3}, {BF16, 8e-3}, {F32, f32Tolerance}, {F64, 1e-14}};
  EXPECT_LE(worstError(result.outputs, evaluateDirectly(function, inputs)), tolerances.at(kind))
      << toText(function);
  return result.kernelTimes;
}

const Window padded = {.padsBefore = {1, 1}, .padsAfter = {1, 1}};

class WeightsGradient : public OnEachTarget {
protected:
  /// Gives the number of kernels.
  size_t checkMethod(const std::string &method, const Geometry &geometry, ElemKind kind = F32) {
    target.onlyMethod = method;
    auto backend = makeCpuBackend(target, {.kernels = CpuKernels::Generated}, {});
    auto kernels = check(*backend, geometry, kind, method.starts_with("winograd") ? 3e-6 : 1e-6);
    EXPECT_THAT(kernels.at(0).method, StartsWith(method));
    lastMethod = kernels.at(0).method;
    return kernels.size();
  }

  std::string lastMethod;
};
// The other targets differ from these only in their integers.
INSTANTIATE_TEST_SUITE_P(Cpu, WeightsGradient,
                         testing::Values("portable", "avx2", "avx512VnniBf16",
                                         "avx512VnniBf16Emulated", "neonEmulated"),
                         [](const auto &test) { return test.param; });

TEST_P(WeightsGradient, Direct) {
  Random random(target.vectorBytes + target.isEmulated);
  for (int index = 0; index < (target.isEmulated ? 3 : 12); ++index)
    checkMethod("direct", randomGeometry(random));
  for (ElemKind kind : {F16, F64, BF16, BF16})
    checkMethod("direct", randomGeometry(random), kind);
  EXPECT_EQ(lastMethod.ends_with("in pairs"), target.prefersBf16Pairs());
}

TEST_P(WeightsGradient, AStemJoinsItsTaps) {
  for (ElemKind kind : {F32, BF16})
    checkMethod("direct", {1, {21, 17}, {7, 7}, 3, 20, 1, {{2, 2}, {3, 3}, {3, 3}}}, kind);
}

TEST_P(WeightsGradient, ManyPixelsGivePartialResultsAndALargeResultDoesNot) {
  EXPECT_EQ(checkMethod("direct", {4, {24, 24}, {1, 1}, 32, 48}), 2);
  EXPECT_EQ(checkMethod("direct", {5, {1}, {1}, 1100, 700}), 1);
}

TEST_P(WeightsGradient, TheLastPartOfTheChannelsMayBeShorter) {
  for (const char *method : {"direct", "winograd"})
    checkMethod(method, {2, {5, 6}, {3, 3}, 149, 141, 1, padded});
}

TEST_P(WeightsGradient, Winograd) {
  Random random(1);
  for (const char *patch : {"2x2", "2x4", "4x4"}) {
    Geometry geometry{3,
                      {random.integer(3, 25), random.integer(3, 25)},
                      {3, 3},
                      random.integer(1, 40),
                      random.integer(1, 40),
                      random.integer(1, 2)};
    geometry.window = {.padsBefore = {1, random.integer(0, 2)},
                       .padsAfter = {random.integer(0, 2), 1}};
    checkMethod(fmt::format("winograd {}", patch), geometry);
  }
  if (target.isEmulated)
    return;
  for (const Shape &size : {Shape{5, 5}, {3, 1}, {1, 7}})
    checkMethod("winograd", {2, {9, 12}, size, 16, 5, 1, padded});
  for (ElemKind kind : {BF16, F64})
    checkMethod("winograd", {2, {7, 7}, {3, 3}, 16, 16, 1, padded}, kind);
}

TEST_P(WeightsGradient, Depthwise) {
  Random random(target.vectorBytes + target.isEmulated);
  for (ElemKind kind : {F32, F32, F32, F32, BF16, F64}) {
    Geometry geometry = randomGeometry(random, oneOf(random, {2, 19, 150}), {1, 1, 2});
    geometry.outputs = oneOf(random, {1, 1, 3, 4});
    checkMethod("depthwise", geometry, kind);
  }
  checkMethod("depthwise", {2, {14, 14}, {3, 3}, 4, 4, 32, padded});
}

std::unique_ptr<Backend> hostBackend(CpuKernels kernels = CpuKernels::Generated) {
  return makeCpuBackend({.kernels = kernels}, {});
}

std::string methodFor(const Geometry &geometry) {
  Program program = lower(gradientOf(geometry, F32), *hostBackend(), {});
  return program.calls.at(0).group.anchor->as<PackedConv>()->method;
}

TEST(WeightsGradients, EstimatesChooseTheMethod) {
  EXPECT_THAT(methodFor({16, {28, 28}, {1, 1}, 128, 512}), StartsWith("direct"));
  EXPECT_THAT(methodFor({16, {28, 28}, {3, 3}, 128, 128, 1, padded}), StartsWith("winograd"));
  EXPECT_THAT(methodFor({16, {28, 28}, {3, 3}, 1, 1, 128, padded}), StartsWith("depthwise"));
}

TEST(WeightsGradients, AnyNumberOfThreadsGivesTheSameBits) {
  for (const Geometry &geometry :
       {Geometry{4, {28, 28}, {1, 1}, 64, 80}, Geometry{4, {28, 28}, {3, 3}, 32, 32, 1, padded},
        Geometry{4, {28, 28}, {3, 3}, 1, 1, 96, padded}}) {
    Random random(1);
    Function function = gradientOf(geometry, F32);
    Tensors inputs = randomInputs(random, function);
    setNumThreads(1);
    Tensor alone = compileAndRun(function, *hostBackend(), inputs).outputs.at("next");
    setNumThreads(3);
    EXPECT_TRUE(
        identical(compileAndRun(function, *hostBackend(), inputs).outputs.at("next"), alone));
  }
  setNumThreads(0);
}

TEST(WeightsGradients, OfNoImagesAreZero) {
  check(*hostBackend(), {0, {5, 5}, {3, 3}, 4, 4}, F32, 0);
}

TEST(WeightsGradients, CanBeTuned) {
  auto kernels = check(*makeCpuBackend({.kernels = CpuKernels::Generated, .tune = true}, {}),
                       {2, {8, 8}, {1, 3}, 16, 16}, F32, 3e-6);
  EXPECT_THAT(kernels.at(0).method, testing::ContainsRegex("direct|winograd"));
}

#if defined(__x86_64__)

class AmxWeightsGradient : public WeightsGradient {};
INSTANTIATE_TEST_SUITE_P(Cpu, AmxWeightsGradient, testing::Values("amx", "amxEmulated"),
                         [](const auto &test) { return test.param; });

TEST_P(AmxWeightsGradient, Bf16) {
  Random random(1);
  for (int index = 0; index < 4; ++index)
    checkMethod("amx", randomGeometry(random), BF16);
  checkMethod("amx", {3, {41, 41}, {1, 1}, 70, 40}, BF16);
}

TEST(WeightsGradients, ChooseAmxAndCompileToItsInstructions) {
  std::ostringstream assembly;
  auto backend = makeCpuBackend(describeTarget({"sapphirerapids"}), {}, {.assembly = &assembly});
  compile(gradientOf({16, {14, 14}, {1, 1}, 256, 1024}, BF16), *backend, {});
  EXPECT_THAT(assembly.str(), testing::HasSubstr("tdpbf16ps"));
}

#endif

class TrainingLibrary : public testing::TestWithParam<std::string> {
protected:
  void SetUp() override {
#if !defined(__x86_64__)
    if (GetParam() == "xsmm")
      GTEST_SKIP() << "libxsmm exists only for x86-64";
#endif
  }

  std::unique_ptr<Backend> backend =
      hostBackend(GetParam() == "xsmm" ? CpuKernels::Xsmm : CpuKernels::OneDnn);
};
INSTANTIATE_TEST_SUITE_P(Cpu, TrainingLibrary, testing::Values("onednn", "xsmm"),
                         [](const auto &test) { return test.param; });

TEST_P(TrainingLibrary, TakesWeightsGradients) {
  auto checkLibrary = [&](const Geometry &geometry, ElemKind kind) {
    EXPECT_EQ(check(*backend, geometry, kind, 2e-6).at(0).provider, GetParam());
  };
  Random random(1);
  for (int index = 0; index < 15; ++index)
    checkLibrary(randomGeometry(random), index < 2 ? BF16 : F32);
  checkLibrary({3, {19, 19}, {1, 1}, 20, 256}, F32);
  checkLibrary({2, {9, 9}, {3, 3}, 1, 1, 32, padded}, F32);
  // A task has several blocks.
  checkLibrary({3, {300, 300}, {1, 1}, 8, 2, 1, {.strides = {9, 9}}}, F32);
}

TEST_P(TrainingLibrary, TakesWeightsThatAreNotConstant) {
  Random random(1);
  std::vector<Geometry> geometries = {{2, {7, 7}, {3, 3}, 20, 256, 1, padded},
                                      {2, {9, 9}, {3, 3}, 1, 1, 19, padded}};
  for (int index = 0; index < 10; ++index)
    geometries.push_back(randomGeometry(random));
  for (const Geometry &geometry : geometries) {
    Function gradient = gradientOf(geometry, F32);
    Tensors inputs = randomInputs(random, gradient);
    inputs.erase("dy");
    Function function("forward");
    Builder b(function);
    Value x = b.input("x", inputs.at("x").type());
    b.output("y", b.conv(x, b.input("w", inputs.at("w").type()), geometry.window, geometry.groups));
    ExecutionContext result = compileAndRun(function, *backend, inputs);
    EXPECT_LE(worstError(result.outputs, evaluateDirectly(function, inputs)), 2e-6)
        << toText(function);
    EXPECT_EQ(result.kernelTimes.back().provider, GetParam());
  }
}

} // namespace
} // namespace ingot::cpu
