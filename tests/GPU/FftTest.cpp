// The kernels of Fourier transforms, on OpenCL and on the stand-in for CUDA.
#include "Compiler/Compile.h"
#include "GPU/OnStandIn.h"
#include "Tensor/Pairs.h"
#include "Testing/Spectra.h"

namespace ingot::gpu {
namespace {

using namespace testing;
using enum ElemKind;

class GpuFft : public OnStandIn, public WithParamInterface<std::string> {
protected:
  void SetUp() override {
    OnStandIn::SetUp();
    if (GetParam() == "CUDA")
      compilation.gpu.architectures = {"sm_90"};
    try {
      listDevices(GetParam());
    } catch (const Error &error) {
      GTEST_SKIP() << error.what();
    }
  }

  ExecutionContext run(const Function &function, const Tensors &inputs) {
    HostManager host({{GetParam()}});
    add(host, function, compilation);
    ExecutionContext context{.inputs = inputs, .recordKernelTimes = true};
    host.runNetworkBlocking(function.name(), context);
    return context;
  }

  static std::string listOf(const ExecutionContext &context, std::string KernelTime::*field) {
    std::vector<std::string> words;
    for (const KernelTime &kernel : context.kernelTimes)
      words.push_back(kernel.*field);
    return fmt::to_string(fmt::join(words, " "));
  }

  /// Returns the kernels' methods.
  std::string expectSpectrum(const Shape &shape, int64_t axis, bool inverse) {
    SCOPED_TRACE(fmt::format("{} along {}", toString(shape), axis));
    Function function =
        functionOf({F32, shape}, [&](Value z) { return transform(z, axis, inverse); });
    Tensors inputs = randomInputs(random, function);
    ExecutionContext result = run(function, inputs);
    EXPECT_LT(normOfError(result.outputs["y"], directSums(inputs["x"], axis, inverse)), 5e-7);
    return listOf(result, &KernelTime::method);
  }

  /// Against the operators' own evaluation, which is in f64. Returns the kernels' operators.
  std::string expectClose(const Type &input, FunctionRef<Value(Value)> body,
                          double tolerance = 1e-6) {
    Function function = functionOf(input, body);
    Tensors inputs = randomInputs(random, function);
    ExecutionContext result = run(function, inputs);
    EXPECT_LT(worstError(result.outputs, evaluateDirectly(function, inputs)), tolerance)
        << toString(input);
    return listOf(result, &KernelTime::operators);
  }

  CompilationContext compilation;
};

TEST_P(GpuFft, TransformsNeighbouringPositions) {
  EXPECT_EQ(expectSpectrum({11, 256, 2}, 1, false), "16x16");
  EXPECT_EQ(expectSpectrum({5, 512, 2}, 1, true), "8x8x8");
  EXPECT_EQ(expectSpectrum({300, 9, 2}, 1, false), "9");
  EXPECT_EQ(expectSpectrum({3, 1, 2}, 1, false), "1");
}

TEST_P(GpuFft, TransformsNeighbouringLines) {
  EXPECT_EQ(expectSpectrum({2, 240, 9, 2}, 1, true), "16x15");
  EXPECT_EQ(expectSpectrum({512, 3, 3, 2}, 0, false), "8x8x8");
  EXPECT_EQ(expectSpectrum({17, 40, 2}, 0, true), "17");
}

TEST_P(GpuFft, ConvolvesForLargePrimes) {
  EXPECT_EQ(expectSpectrum({37, 35, 2}, 0, false), "bluestein 15x5");
  EXPECT_EQ(expectSpectrum({3, 257, 2}, 1, true), "bluestein 10x9x6");
}

TEST_P(GpuFft, SplitsWhatExceedsSharedMemory) {
  EXPECT_EQ(expectSpectrum({4096, 2}, 0, false), "16x16x16");
  EXPECT_THAT(expectSpectrum({4900, 2}, 0, true), MatchesRegex("10x7 .* 10x7"));
}

TEST_P(GpuFft, FusesRealSidesCastsAndScaling) {
  auto fromReal = [](Value x) {
    return slice(transform(padAxis(unsqueeze(cast(x, F32), -1), -1, 0, 1), 1), 1, 0, 21);
  };
  EXPECT_THAT(expectClose({F16, {7, 40}}, fromReal), MatchesRegex("[^ ]*Pad.Fft.Slice"));
  auto toReal = [](Value z) {
    z = transform(padAxis(cast(z, F32), 0, 0, 20), 0, true) * 0.25;
    return cast(squeeze(slice(z, -1, 0, 1), -1), F64);
  };
  EXPECT_THAT(expectClose({BF16, {21, 6, 2}}, toReal), MatchesRegex("Cast.Pad.Fft[^ ]*Cast"));
  auto narrow = [](Value z) { return cast(transform(cast(z, F32), 0), F16); };
  EXPECT_EQ(expectClose({F64, {6, 5, 2}}, narrow, 1e-3), "Cast+Fft+Cast");
}

TEST_P(GpuFft, FusesThePackingOfAnExchange) {
  for (int64_t axis : {1, 2}) {
    auto packed = [&](Value z) {
      Shape equal = {0, 8, 16, 24}, unequal = {0, 1, 2, 21, 22, 24};
      return transform(z, axis, false, axis == 1 ? equal : unequal, axis == 1 ? unequal : equal);
    };
    EXPECT_EQ(expectClose({F32, {3, 24, 24, 2}}, packed), "Fft");
  }
}

TEST_P(GpuFft, ReadsSlicesAndWritesIntoConcatenations) {
  auto chunks = [](Value z) {
    return concat(
        {transform(slice(z, 1, 0, 3), 3), transform(slice(z, 1, 3, 2), 2, false, {}, {0, 6})}, 1);
  };
  EXPECT_EQ(expectClose({F32, {2, 5, 6, 4, 2}}, chunks), "Slice+Fft Slice+Fft");
  auto misaligned = [](Value z) {
    return concat({slice(transform(z, 0), -1, 0, 1), transform(z, 1)}, -1);
  };
  EXPECT_EQ(expectClose({F32, {6, 3, 2}}, misaligned), "Fft+Slice Fft");
}

TEST_P(GpuFft, WorksInPlace) {
  Type type(F32, {20, 300, 2});
  auto thrice = [](Value z) { return transform(transform(transform(z, 0), 0), 0); };
  EXPECT_EQ(expectClose(type, thrice), "Fft Fft Fft");
  EXPECT_EQ(makeBackend(GetParam(), compilation)->lower(functionOf(type, thrice)).temporaryBytes,
            type.bytes());
}

TEST_P(GpuFft, HasComplexPorts) {
  Function function("f");
  Builder b(function);
  Value z = b.input("z", {Complex64, {6, 10}});
  b.output("same", z);
  b.output("signal", b.inverseFft(z, {0, 1}));
  Tensors inputs = randomInputs(random, function);
  Tensors outputs = run(function, inputs).outputs;
  EXPECT_TRUE(identical(outputs["same"], inputs["z"]));

  Tensor pairs = reinterpret(inputs["z"]);
  std::vector<double> sums =
      directSums(Tensor::fromValues(pairs.type(), directSums(pairs, 0, true)), 1, true);
  for (double &sum : sums)
    sum /= 60;
  EXPECT_LT(normOfError(reinterpret(outputs["signal"]), sums), 5e-7);
}

INSTANTIATE_TEST_SUITE_P(Backends, GpuFft, testing::Values("OpenCL", "CUDA"),
                         [](const auto &test) { return test.param; });

} // namespace
} // namespace ingot::gpu
