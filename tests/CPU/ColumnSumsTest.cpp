// What a training step asks of the kernels: sums over the batch, and weights that change.
#include "CPU/Targets.h"
#include "Ops/Arrays.h"
#include "Testing/Expectations.h"

namespace ingot::cpu {
namespace {

using enum ElemKind;
using testing::HasSubstr;

/// `y` and the sums of a BatchNorm's backward pass.
void outputWithSums(Builder &b, Value y) {
  Value other = b.input("other", y.type());
  Shape rows = axisRange(0, static_cast<int64_t>(y.rank()) - 1);
  b.output("y", y);
  b.output("sum", sum(widened(y), rows));
  b.output("products", sum(widened(y) * widened(other), rows, true));
}

class Columns : public OnEachTarget {
protected:
  /// Returns a line for each kernel, with its method and its operators.
  std::string check(const Function &function, double tolerance = 3e-6) {
    Tensors inputs = randomInputs(random, function);
    ExecutionContext result = run(function, inputs);
    EXPECT_LE(worstError(result.outputs, evaluateDirectly(function, inputs)), tolerance);
    std::string kernels;
    for (const KernelTime &kernel : result.kernelTimes)
      kernels += fmt::format("{}: {}\n", kernel.method, kernel.operators);
    return kernels;
  }

  Random random{1};
};
INSTANTIATE_TEST_SUITE_P(Cpu, Columns, testing::Values("portable", "avx2", "avx512"),
                         [](const auto &test) { return test.param; });

TEST_P(Columns, RideOnAConvolutionWhoseWeightsChange) {
  for (const char *method : {"direct", "winograd 2x2", "winograd 4x4", "winograd 2x4"})
    for (int64_t groups : {1, 4}) {
      target.onlyMethod = method;
      int64_t outputs = groups == 1 ? random.integer(8, 150) : 32;
      int64_t inputs = random.integer(1, 16);
      Function function("f");
      Builder b(function);
      Value x =
          b.input("x", {F32, {7, random.integer(7, 15), random.integer(7, 30), groups * inputs}});
      Value weights = b.input("weights", {F32, {outputs, 3, 3, inputs}});
      outputWithSums(b, b.relu(b.conv(x, weights, {.padsBefore = {1, 1}}, groups)));
      EXPECT_THAT(check(function), testing::ContainsRegex(fmt::format(
                                       "{}[^:]*: Conv.Max.ColumnSums.ColumnSums", method)));
    }
}

TEST_P(Columns, RideOnAnElementwiseKernel) {
  for (ElemKind kind : {F32, BF16}) {
    Function function("f");
    Builder b(function);
    Value x = b.input("x", {kind, {3, 101, 77}});
    outputWithSums(b, b.relu(padAxis(x, 1, 2, 1)));
    EXPECT_THAT(check(function), HasSubstr("Pad+Max+ColumnSums+ColumnSums"));
  }
}

TEST_P(Columns, ShareOnePassOverAnInput) {
  Function function("f");
  Builder b(function);
  Value x = b.input("x", {F32, {1000, 41}});
  b.output("sum", sum(x, {0}));
  b.output("squares", sum(x * x, {0}));
  EXPECT_THAT(check(function), HasSubstr("ColumnSums+ColumnSums"));
}

TEST_P(Columns, WaitForWhatIsComputedFromAnotherSum) {
  Function function("f");
  Builder b(function);
  Value x = b.relu(b.input("x", {F32, {300, 16}}));
  Value centred = x - sum(x, {0}) / 300;
  b.output("variance", sum(centred * centred, {0}));
  b.output("transposed", sum(transpose(x, {1, 0}), {0}));
  check(function);
}

TEST_P(Columns, KeepTheirDigitsOverMillionsOfRows) {
  Function function("f");
  Builder b(function);
  Value x = b.input("x", {F32, {1, 8}});
  b.output("sum", sum(broadcastTo(x, {2'000'000, 8}), {0}));
  check(function, 1e-6);
}

} // namespace
} // namespace ingot::cpu
