#include "Support/Arithmetic.h"
#include "Targets.h"
#include "Testing/Spectra.h"

namespace ingot::cpu {
namespace {

using enum ElemKind;

class FftKernels : public OnEachTarget {
protected:
  std::vector<KernelTime> expectSpectrum(const Shape &shape, int64_t axis, bool inverse) {
    SCOPED_TRACE(fmt::format("{} along {}", toString(shape), axis));
    Function function =
        functionOf({F32, shape}, [&](Value z) { return transform(z, axis, inverse); });
    Tensors inputs = randomInputs(random, function);
    ExecutionContext result = run(function, inputs);
    std::vector<double> expected = directSums(inputs["x"], axis, inverse);
    EXPECT_LT(normOfError(result.outputs["y"], expected), 4e-7);
    EXPECT_LT(normOfError(evaluateDirectly(function, inputs)["y"], expected), 6e-8);
    return result.kernelTimes;
  }

  /// Against the operators' own evaluation, which the tests above hold to the definition.
  void expectKernels(const std::string &kernels, const Type &input, FunctionRef<Value(Value)> body,
                     double tolerance = 2e-6) {
    SCOPED_TRACE(toString(input));
    Function function = functionOf(input, body);
    Tensors inputs = randomInputs(random, function);
    ExecutionContext result = run(function, inputs);
    EXPECT_LT(worstError(result.outputs, evaluateDirectly(function, inputs)), tolerance);
    std::vector<std::string> ran;
    for (const KernelTime &time : result.kernelTimes)
      ran.push_back(time.operators);
    EXPECT_EQ(fmt::to_string(fmt::join(ran, " ")), kernels);
  }

  Random random{5};
};

TEST_P(FftKernels, TransformEachKindOfLength) {
  for (int64_t length : {1, 2, 7, 9, 12, 16, 26, 31, 37, 128, 240, 257}) {
    bool convolves = length == 37 || length == 257;
    std::vector<KernelTime> times = length % 2 == 0
                                        ? expectSpectrum({19, length, 2}, 1, length > 12)
                                        : expectSpectrum({length, 19, 2}, 0, length > 31);
    ASSERT_EQ(times.size(), 1);
    EXPECT_EQ(times[0].method.starts_with("bluestein"), convolves) << times[0].method;
  }
}

TEST_P(FftKernels, TakeAnyNumberOfLines) {
  expectSpectrum({10, 2}, 0, false);
  expectSpectrum({3, 21, 2}, 1, true);
  expectSpectrum({70, 6, 3, 2}, 1, false);
  expectSpectrum({2, 5, 601, 2}, 1, true);
  expectSpectrum({3, 4, 32, 2}, 1, false);
}

TEST_P(FftKernels, FuseCastsAndScaling) {
  auto asComplex = [](Value x) { return padAxis(unsqueeze(x, -1), -1, 0, 1); };
  auto realPart = [](Value z) { return squeeze(slice(z, -1, 0, 1), -1); };
  for (int64_t axis : {0, 1}) {
    expectKernels("Cast+Reshape+Pad+Fft+Slice", {F16, {20, 18}}, [&](Value x) {
      return slice(transform(asComplex(cast(x, F32)), axis), axis, 0, 10);
    });
    expectKernels(
        "Mul+Pad+Fft+Mul+Slice+Reshape+Cast", {F32, {20, 18, 2}},
        [&](Value z) {
          z = transform(padAxis(z * 3, axis, 0, 23), axis, true);
          return cast(realPart(z * 0.25), axis == 0 ? BF16 : F64);
        },
        axis == 0 ? 4e-3 : 2e-6);
  }
  expectKernels("Pad+Fft", {F32, {5, 9, 2}},
                [](Value z) { return transform(padAxis(z, 1, 0, 3), 1); });
}

TEST_P(FftKernels, FuseThePackingOfAnExchange) {
  for (int64_t axis : {1, 2}) {
    expectKernels("Fft", {F32, {3, 24, 24, 2}},
                  [&](Value z) { return transform(z, axis, false, {0, 12, 24}, {0, 9, 19, 24}); });
    expectKernels("Fft+Mul", {F32, {2, 7, 7, 2}},
                  [&](Value z) { return transform(z, axis, true, {0, 1, 4, 7}) * 0.5; });
  }
}

TEST_P(FftKernels, ReadSlicesAndWriteIntoConcatenations) {
  expectKernels("Slice+Fft Slice+Fft", {F32, {2, 5, 6, 8, 2}}, [](Value z) {
    return concat({transform(slice(z, 1, 0, 3), 3), transform(slice(z, 1, 3, 2), 2)}, 1);
  });
  expectKernels("Fft+Slice Fft+Slice", {F32, {6, 20, 2}}, [](Value z) {
    return concat({slice(transform(z, 0), -1, 0, 1), slice(transform(z, 1), -1, 0, 1)}, -1);
  });
  expectKernels("Transpose Fft", {F32, {6, 20, 2}},
                [](Value z) { return transform(transpose(z, {1, 0, 2}), 0); });
}

TEST_P(FftKernels, WorkInPlace) {
  Type type(F32, {12, 10, 40, 2});
  auto body = [](Value z) {
    return transform(transform(transform(transform(z, 2), 1), 0), 2, true);
  };
  expectKernels("Fft Fft Fft Fft", type, body);
  Program program = makeCpuBackend(target, {}, {})->lower(functionOf(type, body));
  EXPECT_EQ(program.temporaryBytes, type.bytes());
}

INSTANTIATE_TEST_SUITE_P(Cpu, FftKernels, testing::Values("portable", "avx2", "avx512"),
                         [](const auto &test) { return test.param; });

class LargeFfts : public FftKernels {};

TEST_P(LargeFfts, AreSplitIntoSeveralKernels) {
  for (int64_t length : {9000, 4099})
    EXPECT_GT(expectSpectrum({length, 2}, 0, length == 9000).size(), 2);
  Function function = functionOf({F32, {2, 10000, 3, 2}}, [](Value z) {
    return transform(z, 1, false, {0, 4000, 10000}, {0, 7000, 10000});
  });
  Tensors inputs = randomInputs(random, function);
  EXPECT_LT(worstError(run(function, inputs).outputs, evaluateDirectly(function, inputs)), 2e-6);
}

INSTANTIATE_TEST_SUITE_P(Cpu, LargeFfts, testing::Values("avx2"),
                         [](const auto &test) { return test.param; });

} // namespace
} // namespace ingot::cpu
