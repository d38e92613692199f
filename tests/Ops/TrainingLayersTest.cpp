// The losses against their formulas, and dropout outside training.
#include "Compiler/Compile.h"
#include "Testing/Expectations.h"
#include "Testing/Networks.h"

#include <cmath>

namespace ingot {
namespace {

using enum ElemKind;

Function lossesOf(ElemKind labelKind = I32) {
  Function function("f");
  Builder b(function);
  Value logits = b.dropout(b.input("logits", {F32, {2, 3}}), 0.25);
  b.output("entropy", b.softmaxCrossEntropy(logits, b.input("labels", {labelKind, {2}})));
  b.output("l2", b.l2Loss(logits));
  return function;
}

double lossFor(const std::string &name, const std::vector<double> &labels) {
  Tensors inputs = {{"logits", Tensor::fromValues({F32, {2, 3}}, {1, 2, 3, 1000, 0, 1000})},
                    {"labels", Tensor::fromValues({I32, {2}}, labels)}};
  return evaluateDirectly(lossesOf(), inputs).at(name).toValues()[0];
}

TEST(Losses, FollowTheirFormulas) {
  double first = std::log(std::exp(1) + std::exp(2) + std::exp(3)) - 2;
  EXPECT_NEAR(lossFor("entropy", {1, 2}), (first + std::log(2)) / 2, 1e-6);
  EXPECT_EQ(lossFor("l2", {0, 0}), 1'000'007);
}

TEST(Losses, AreNaNForALabelThatIsNoClass) {
  EXPECT_TRUE(std::isnan(lossFor("entropy", {0, 3})));
  EXPECT_TRUE(std::isnan(lossFor("entropy", {-1, 0})));
  EXPECT_ERROR(lossesOf(F32), "needs one integer label for each row");
}

TEST(Losses, SurviveTheTextForm) {
  Module module;
  module.addFunction(lossesOf());
  std::string text = toText(module);
  EXPECT_THAT(text, testing::HasSubstr("rate=0.25"));
  Module parsed = parseModule(text);
  EXPECT_EQ(operatorsIn(parsed.functions()[0]), "Dropout SoftmaxCrossEntropy L2Loss");
  EXPECT_EQ(toText(parsed), text);
}

TEST(Dropout, LeavesNoTraceInInference) {
  auto preparedText = [](bool drops) {
    Function function("f");
    Builder b(function);
    Value x = b.reshape(b.input("x", {F32, {4}}), {2, 2});
    b.output("y", b.name("layer", b.exp(drops ? b.dropout(x, 0.5) : x)));
    Module module;
    module.addFunction(prepare(function, {}));
    return toText(module);
  };
  EXPECT_EQ(preparedText(true), preparedText(false));
}

TEST(Dropout, NeedsAProbability) {
  Function function("f");
  Builder b(function);
  EXPECT_ERROR(b.dropout(b.scalar(F32, 1), 1.5), "the rate is 1.5");
}

} // namespace
} // namespace ingot
