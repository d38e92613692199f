// Formulas, movements and reductions. PoCL is slow to compile, so a kernel checks much at once.
#include "GPU/OnOpenCl.h"
#include "Testing/RandomGraph.h"

namespace ingot::gpu {
namespace {

using enum ElemKind;
using testing::ElementsAre;
using GpuLoops = OnOpenCl;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr auto edgeCases = std::to_array<double>(
    {0,   -0.0,  0.5,   -0.5,  1.5,    2.5,     -2.5,     -1,        7,     31,
     64,  127.5, -129,  255.9, 257,    2049,    2051,     65519,     65520, -7e4,
     3e9, 1e19,  -1e20, 3e-8,  6.1e-5, 8388609, infinity, -infinity, NAN});

/// A function in which each row of `y` is another formula of all pairs of edge cases.
class Table {
public:
  Table(ElemKind kind, int64_t rows, FunctionRef<Value(int64_t row, Value a, Value b)> formula) {
    Type type(kind, {rows, std::ssize(edgeCases) * std::ssize(edgeCases)});
    std::vector<double> first, second;
    for (size_t index = 0; std::cmp_less(index, type.size()); ++index) {
      first.push_back(edgeCases[index % edgeCases.size()]);
      second.push_back(edgeCases[index / edgeCases.size() % edgeCases.size()]);
    }
    inputs = {{"a", Tensor::fromValues(type, first)}, {"b", Tensor::fromValues(type, second)}};
    Builder builder(function);
    Value a = builder.input("a", type);
    Value b = builder.input("b", type);
    Value y = formula(0, a, b);
    for (int64_t row = 1; row < rows; ++row) {
      std::vector<double> isChosen(rows);
      isChosen[row] = 1;
      y = select(builder.constant(Tensor::fromValues({Bool, {rows, 1}}, isChosen)),
                 formula(row, a, b), y);
    }
    builder.output("y", y);
  }

  Function function{"table"};
  Tensors inputs;
};

Table opcodeTable(ElemKind kind, const std::vector<Opcode> &opcodes) {
  return {kind, std::ssize(opcodes), [&](int64_t row, Value a, Value b) {
            Values operands = {a, b};
            operands.resize(Elementwise(opcodes[row]).operandCount());
            return cast(builderOf(a).graph().apply(Elementwise(opcodes[row]), operands), kind);
          }};
}

TEST_F(GpuLoops, RandomGraphsAreExact) {
  for (int index = 0; index < 6; ++index)
    expectExact(RandomGraph(random).function);
}

TEST_F(GpuLoops, ArithmeticAgreesOnEdgeCases) {
  using enum Opcode;
  for (ElemKind kind : {F32, F16, F64, I8, U16, I32, I64, U64}) {
    std::vector opcodes = {Add, Sub, Mul, Div, Max, Min, Neg, Abs, Equal, Less};
    if (isFloat(kind))
      opcodes.insert(opcodes.end(), {Sqrt, Round, Floor});
    else
      opcodes.insert(opcodes.end(), {And, Or, Xor, ShiftLeft, ShiftRight});
    Table table = opcodeTable(kind, opcodes);
    expectClose(table.function, table.inputs, 0);
  }
}

TEST_F(GpuLoops, ElementaryFunctionsAgreeWithTheCLibrary) {
  using enum Opcode;
  for (auto [kind, tolerance] : {std::pair(F32, 1e-6), std::pair(F64, 1e-14)}) {
    Table table = opcodeTable(kind, {Exp, Log, Sin, Cos, Atan, Tanh, Erf});
    std::vector<double> actual = run(table.function, table.inputs).outputs.at("y").toValues();
    std::vector<double> expected = evaluateDirectly(table.function, table.inputs)["y"].toValues();
    for (size_t index = 0; index < actual.size(); ++index) {
      double margin = std::isfinite(expected[index]) ? tolerance * std::abs(expected[index]) : 0;
      ASSERT_THAT(actual[index], testing::NanSensitiveDoubleNear(expected[index], margin)) << index;
    }
  }
}

TEST_F(GpuLoops, CastsAgreeOnEdgeCases) {
  const std::vector integers = {I8, I16, I32, I64, U8, U16, U32, U64, Bool};
  const std::vector floats = {F32, F16, BF16, F64};
  for (ElemKind from : {F32, BF16, F64, I64}) {
    for (const auto &[kinds, widest] : {std::pair(integers, I64), std::pair(floats, F64)}) {
      Table table(from, std::ssize(kinds),
                  [&](int64_t row, Value a, Value) { return cast(cast(a, kinds[row]), widest); });
      expectClose(table.function, table.inputs, 0);
    }
  }
}

TEST_F(GpuLoops, QuantizationRoundsAndSaturatesInWholeWords) {
  Type type(F32, {1 << 18});
  Tensors inputs = {{"x", Tensor(type)}, {"r", randomTensor(random, type.withKind(U8))}};
  for (size_t index = 0; float &x : inputs["x"].elements<float>())
    x = static_cast<float>(++index < 4 * edgeCases.size()
                               ? edgeCases[index / 4]
                               : static_cast<double>(random.integer(-1200, 1200)) / 4);
  for (double zeroPoint : {0, 37}) {
    Function function("f");
    Builder b(function);
    auto quantize = [&](Value y) {
      return cast(zeroPoint == 0 ? round(y) : round(y) + zeroPoint, U8);
    };
    Value first = cast(quantize(b.input("x", type)), F32) - 11;
    Value second = cast(b.input("r", type.withKind(U8)), F32) - zeroPoint;
    b.output("y", quantize(b.relu(first * 0.5 + second * 0.75)));
    b.output("direct", quantize(b.input("again", type)));
    inputs["again"] = inputs["x"];
    expectClose(function, inputs, 0);
  }
}

TEST_F(GpuLoops, PoolsLeaveOutTheirPadding) {
  for (auto [kind, channels] : {std::pair(F16, 64), std::pair(U8, 48), std::pair(F32, 5)}) {
    Function function("f");
    Builder b(function);
    b.output("y", b.maxPool(b.input("x", {kind, {2, 11, 9, channels}}), {3, 3},
                            {.strides = {2, 1}, .padsBefore = {1, 2}, .dilations = {1, 2}}));
    expectExact(function);
  }
}

TEST_F(GpuLoops, TransposesGoThroughTilesIfBothSidesAreLong) {
  for (auto [channels, method] : {std::pair(3, ""), std::pair(45, "transposed tiles")}) {
    Function function("f");
    Builder b(function);
    Value x = channelsLast(b.input("x", {F32, {2, channels, 19, 35}}));
    b.output("y", b.pad(cast(x, F16), {0, 0, 3, 0}, {0, 0, 2, 1}, 2));
    EXPECT_THAT(expectExact(function), ElementsAre(method));
  }
}

TEST_F(GpuLoops, ReductionsAreSharedOutByTheirShape) {
  struct Case {
    Type type;
    Shape axes;
    std::string method;
  };
  for (const auto &[type, axes, method] :
       std::vector<Case>{{{U8, {3, 7, 7, 80}}, {1, 2}, "teams"},
                         {{I32, {37, 1000}}, {1}, "teams"},
                         {{I16, {5, 70, 3}}, {0, 2}, ""},
                         {{I32, {300'001}}, {0}, "split teams"},
                         {{U8, {9001, 140}}, {0}, "split teams"}}) {
    Function function("f");
    Builder b(function);
    Value sums = sum(cast(b.input("x", type), I32), axes);
    b.output("y", sums ^ b.input("mask", sums.type()));
    EXPECT_THAT(expectExact(function), ElementsAre(method)) << toString(type);
  }
}

TEST_F(GpuLoops, KernelsWriteStraightIntoAConcatenation) {
  Function function("f");
  Builder b(function);
  Value x = b.input("x", {F32, {2, 9, 7, 6}});
  Value conv = b.conv(x, b.constant(randomTensor(random, {F32, {20, 1, 1, 6}})));
  b.output("y", concat({x, conv, b.maxPool(x, {3, 3}, {.padsBefore = {1, 1}})}, 3));
  EXPECT_EQ(expectClose(function, 1e-6).size(), 3);
}

TEST_F(GpuLoops, OutputsMayBeInputsConstantsOrEmpty) {
  expectExact(parseFunction(R"(
    %x = Input : f32[2]  %none = Input : f32[0,3]
    %c = Constant : f32[2] = [1.5, 2]
    %empty = Abs(%none)
    %sum = ReduceSum(%none) {axes=[0]}
    %padded = Pad(%empty) {before=[1,0], after=[0,0], fill=4}
    output x = %x  output c = %c  output empty = %empty  output sum = %sum
    output padded = %padded)"));
}

} // namespace
} // namespace ingot::gpu
