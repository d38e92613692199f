#include "IR/Text.h"
#include "IR/Verifier.h"
#include "Testing/Expectations.h"
#include "Testing/Networks.h"

namespace ingot {
namespace {

const std::string twoSteps = "%x = Input : f32[2]  %a = Neg(%x)  %b = Abs(%a)  output y = %b";

Node &tamperWith(Function &function, size_t id) {
  return const_cast<Node &>(function.graph().node(id));
}

TEST(Verifier, CatchesAWrongType) {
  Function function = parseFunction(twoSteps);
  tamperWith(function, 1).results[0].type = {ElemKind::F32, {3}};
  EXPECT_ERROR(verify(function), "Neg \"a\": should have the type f32[2]");
}

TEST(Verifier, CatchesACycle) {
  Function function = parseFunction(twoSteps);
  tamperWith(function, 1).operands[0] = function.graph().node(2).result();
  EXPECT_ERROR(verify(function), "not defined before it");
}

TEST(Verifier, CatchesARepeatedName) {
  Function function = parseFunction(twoSteps);
  tamperWith(function, 2).results[0].name = "a";
  EXPECT_ERROR(verify(function), "two values are named \"a\"");
}

TEST(Graph, RefusesForeignAndUnsetValuesAndRepeatedNames) {
  Function other = parseFunction(twoSteps);
  Function function = parseFunction(twoSteps);
  Builder b(function);
  EXPECT_ERROR(b.neg(other.outputs()[0].value), "used in another");
  EXPECT_ERROR(b.neg(Value()), "before it is set");
  EXPECT_ERROR(b.input("x", {}), "name of its own");
  EXPECT_ERROR(b.output("y", function.inputs()[0].value), "name of its own");
  Module module;
  module.addFunction("f");
  EXPECT_ERROR(module.addFunction("f"), "two functions");
}

TEST(Graph, ACopyIsEqualAndIndependent) {
  Function original = parseFunction(twoSteps);
  Function copy = original;
  EXPECT_EQ(toText(copy), toText(original));
  Builder(copy).exp(copy.inputs()[0].value);
  EXPECT_EQ(operatorsIn(original), "Neg Abs");
}

TEST(Graph, DepthNeedsNoStack) {
  Function function("deep");
  Builder b(function);
  Value x = b.input("x", {ElemKind::F32, {1}});
  for (int depth = 0; depth < 100'000; ++depth)
    x = b.neg(x);
  b.output("y", x);
  Function copy = function;
  verify(copy);
  EXPECT_EQ(copy.graph().size(), 100'001);
}

} // namespace
} // namespace ingot
