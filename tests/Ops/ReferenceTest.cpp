// The Interpreter against PyTorch, and against values worked out by formula.
#include "Formats/Safetensors.h"
#include "Interpreter/Interpreter.h"
#include "Ops/Conv.h"
#include "Testing/Expectations.h"
#include "Testing/Networks.h"

#include <cmath>

namespace ingot {
namespace {

using enum ElemKind;
using testing::ElementsAre;
using testing::IsNan;

class Reference : public testing::Test {
protected:
  /// Operands are inputs, so that the Interpreter runs the operator and no pass folds it.
  Value input(const std::string &name, const Tensor &tensor) {
    inputs_[name] = tensor;
    return b.input(name, tensor.type());
  }
  Value stored(const std::string &name) { return input(name, pytorch_.at(name)); }
  Value numbers(ElemKind kind, const std::vector<double> &values) {
    return input(std::to_string(inputs_.size()),
                 Tensor::fromValues({kind, {std::ssize(values)}}, values));
  }

  Tensor interpret(Value result) {
    b.graph().clearOutputs();
    b.output("y", result);
    return compileAndRun(function_, *makeInterpreter(), inputs_).outputs.at("y");
  }
  std::vector<double> valuesOf(Value result) { return interpret(result).toValues(); }
  double errorAgainst(const std::string &name, Value result) {
    return relativeError(interpret(result), pytorch_.at(name + ".y"));
  }

  Function function_{"f"};
  Builder b{function_};
  Tensors inputs_;
  Tensors pytorch_ = readSafetensors("Ops/fixtures/pytorch.safetensors");
};

TEST_F(Reference, Convolutions) {
  Window uneven{.strides = {2, 1}, .padsBefore = {1, 0}, .padsAfter = {0, 2}, .dilations = {1, 2}};
  EXPECT_LT(errorAgainst("conv2d", b.conv(stored("conv2d.x"), stored("conv2d.w"), uneven)), 1e-7);
  Value grouped = b.conv(stored("grouped.x"), stored("grouped.w"), {.padsBefore = {1}}, 3);
  EXPECT_LT(errorAgainst("grouped", grouped), 1e-7);
  Value depthwise =
      b.conv(stored("depthwise3d.x"), stored("depthwise3d.w"), {.padsBefore = {1, 0, 1}}, 2);
  EXPECT_LT(errorAgainst("depthwise3d", depthwise), 1e-7);
}

TEST_F(Reference, IntegerConvolutionPadsWithItsZeroPoint) {
  Value x = stored("integer.x");
  Conv conv(withDefaults({.padsBefore = {1, 1}}, x.type()), 1, 77);
  EXPECT_EQ(errorAgainst("integer", b.graph().apply(conv, {x, stored("integer.w")})), 0);
}

TEST_F(Reference, MaxPoolIgnoresPadding) {
  Window window{.strides = {2, 1}, .padsBefore = {1, 1}, .dilations = {1, 2}};
  EXPECT_EQ(errorAgainst("maxpool", b.maxPool(stored("maxpool.x"), {3, 2}, window)), 0);
}

TEST_F(Reference, MatMuls) {
  for (std::string name : {"matmul", "batched"})
    EXPECT_LT(errorAgainst(name, b.matmul(stored(name + ".input"), stored(name + ".other"))), 1e-7);
}

TEST_F(Reference, Normalizations) {
  Value normalized =
      b.batchNorm(stored("batchnorm.x"), stored("batchnorm.scale"), stored("batchnorm.bias"),
                  stored("batchnorm.mean"), stored("batchnorm.variance"), 0.01, 1);
  EXPECT_LT(errorAgainst("batchnorm", normalized), 1e-6);
  EXPECT_LT(errorAgainst("softmax", b.softmax(stored("softmax.x"), 1)), 1e-6);
}

TEST_F(Reference, Reductions) {
  Value x = stored("reductions.x");
  Shape axes = {0, -1};
  Value y = b.mean(x, axes) + b.reduceSum(x, axes) * b.reduceMax(x, axes) - b.reduceMin(x, axes);
  EXPECT_LT(errorAgainst("reductions", y), 1e-6);
}

TEST_F(Reference, Movement) {
  Value moved = b.reshape(b.transpose(stored("movement.x"), {2, 0, 1}), {8, 3});
  EXPECT_EQ(errorAgainst("movement", b.pad(moved, {0, 1}, {1, 2}, 7)), 0);
}

TEST_F(Reference, Broadcasting) {
  Value p = stored("broadcast.a");
  Value q = stored("broadcast.b");
  Value y = b.min(b.sqrt(b.abs(p / q)), b.exp(b.neg(p))) + b.round(b.max(p, q));
  EXPECT_LT(errorAgainst("broadcast", y), 1e-6);
}

TEST_F(Reference, QuantizeRoundsToEvenAndSaturates) {
  Value scale = b.scalar(F32, 2);
  Value zeroPoint = b.scalar(U8, 11);
  Value q = b.quantize(numbers(F32, {1, 3, 5, -1, -3, -100, 1000}), scale, zeroPoint);
  EXPECT_THAT(valuesOf(q), ElementsAre(11, 13, 13, 11, 9, 0, 255));
  EXPECT_THAT(valuesOf(b.dequantize(q, scale, zeroPoint)), ElementsAre(0, 4, 4, 0, -4, -22, 488));
}

TEST_F(Reference, NaNSurvivesMaxAndIntegersWrap) {
  EXPECT_THAT(valuesOf(b.max(numbers(F32, {NAN, 1}), numbers(F32, {1, NAN}))),
              ElementsAre(IsNan(), IsNan()));
  EXPECT_THAT(valuesOf(numbers(I8, {100, -128}) + numbers(I8, {100, -1})), ElementsAre(-56, 127));
}

TEST_F(Reference, HalfSumsAreKeptWide) {
  // Summed in f16, 2048 + 1 would stay 2048, and the two large numbers would overflow.
  EXPECT_THAT(valuesOf(b.reduceSum(numbers(F16, {2048, 1, 1, 1, 1}), {0})), ElementsAre(2052));
  EXPECT_THAT(valuesOf(b.mean(numbers(F16, {60000, 60000}), {0})), ElementsAre(60000));
}

} // namespace
} // namespace ingot
