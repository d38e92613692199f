// The operators that are never fused, at sizes that take several launches.
#include "GPU/OnOpenCl.h"
#include "Ops/Arrays.h"

#include <cmath>

namespace ingot::gpu {
namespace {

using enum ElemKind;
using GpuStandalone = OnOpenCl;

TEST_F(GpuStandalone, ConcatTakesManyPartsOfAnySize) {
  Function function("f");
  Builder b(function);
  Values parts;
  for (int64_t width = 0; width < 40; ++width)
    parts.push_back(b.input(std::to_string(width), {U8, {9, width == 1 ? 5 : width}}));
  b.output("y", concat(parts, 1));
  expectExact(function);
}

TEST_F(GpuStandalone, SortIsStableAndPutsNaNLast) {
  for (auto [length, descending] : {std::pair(50, false), std::pair(1500, true)}) {
    Function function("f");
    Builder b(function);
    b.output("y", argSort(b.input("x", {F32, {3, length}}), 1, descending));
    Tensors inputs = randomInputs(random, function);
    for (float &x : inputs.at("x").elements<float>())
      x = x > 0.9F ? NAN : std::round(8 * x);
    expectClose(function, inputs, 0);
  }
}

TEST_F(GpuStandalone, ScatterAppliesUpdatesInOrder) {
  for (std::optional<Opcode> combiner : {std::optional<Opcode>(), std::optional(Opcode::Add)}) {
    Function function("f");
    Builder b(function);
    Shape rows(300);
    for (int64_t &row : rows)
      row = random.integer(-40, 39);
    Value x = b.input("x", {F16, {40, 3}});
    b.output("y",
             scatterRows(x, indexVector(b, rows), b.input("updates", {F16, {300, 3}}), combiner));
    expectExact(function);
  }
}

TEST_F(GpuStandalone, LongScansAreCutIntoStretches) {
  Function function("f");
  Builder b(function);
  b.output("y", accumulate(Opcode::Add, b.input("x", {I32, {2, 1001, 3}}), 1));
  EXPECT_THAT(expectExact(function), testing::ElementsAre("stretches"));
}

TEST_F(GpuStandalone, AnIndexOutOfRangeIsAnError) {
  for (std::string nodes :
       {"%x = Input : f32[1,3,2]  %y = Gather(%x, %at)",
        "%x = Input : f32[3,2]  %u = Input : f32[2,2]  %y = Scatter(%x, %at, %u)"}) {
    Function function = parseFunction("%at = Input : i64[2]  " + nodes + "  output y = %y");
    Tensors inputs = randomInputs(random, function);
    for (double index : {3.0, -4.0, 0x1p32}) {
      inputs["at"] = Tensor::fromValues({I64, {2}}, {1, index});
      EXPECT_ERROR(run(function, inputs), "an index is out of range for 3 positions");
    }
    inputs["at"] = Tensor::fromValues({I64, {2}}, {-3, 2});
    expectClose(function, inputs, 0);
  }
}

TEST_F(GpuStandalone, TheFirstOfTwoErrorsIsReported) {
  Function function = parseFunction("%at = Input : i64[5]  %x = Input : f32[1,3,2]  "
                                    "%y = Gather(%x, %at)  %z = Gather(%y, %at)  output z = %z");
  Tensors inputs = randomInputs(random, function);
  inputs["at"] = Tensor::fromValues({I64, {5}}, {0, 1, 2, 9, 0});
  EXPECT_ERROR(run(function, inputs), "an index is out of range for 3 positions");
}

} // namespace
} // namespace ingot::gpu
