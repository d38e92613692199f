// Convolutions and matmuls without tensor cores: each tile, each kind, and each oddity of shape.
#include "GPU/OnOpenCl.h"
#include "Ops/Conv.h"
#include "Ops/Formulas.h"

namespace ingot::gpu {
namespace {

using enum ElemKind;

struct Layer {
  std::string name;
  std::string method;
  ElemKind kind;
  /// Without a window, these are a matmul's operands.
  Shape x, weights;
  std::optional<Window> window = Window{};
  int64_t groups = 1;
};

void PrintTo(const Layer &layer, std::ostream *out) { *out << layer.name; }

class GpuPlainConv : public OnOpenCl, public testing::WithParamInterface<Layer> {};

TEST_P(GpuPlainConv, MatchesTheReference) {
  const Layer &layer = GetParam();
  ElemKind kind = layer.kind;
  Function function("layer");
  Builder b(function);
  Value x = b.input("x", {kind, layer.x});
  Value weights = b.constant(randomTensor(random, {kind == U8 ? I8 : kind, layer.weights}));
  Value y = layer.window ? b.graph().apply(Conv(withDefaults(*layer.window, x.type()), layer.groups,
                                                kind == U8 ? 201 : 0),
                                           {x, weights})
                         : b.matmul(x, weights);
  Value bias = b.constant(randomTensor(random, {y.kind(), {y.shape().back()}}));
  y = y + bias + b.input("residual", y.type());
  b.output("y", kind == U8 ? y : b.relu(y));
  double tolerance = kind == F16 ? 2e-3 : kind == BF16 ? 2e-2 : kind == F32 ? 2e-6 : 1e-14;
  EXPECT_THAT(expectClose(function, tolerance), testing::ElementsAre(layer.method));
}

using GpuQuantizedConv = OnOpenCl;

TEST_F(GpuQuantizedConv, RequantizesBitForBit) {
  Function function("layer");
  Builder b(function);
  Value sums = b.conv(b.input("x", {U8, {2, 9, 8, 16}}),
                      b.constant(randomTensor(random, {I8, {40, 1, 1, 16}})));
  auto perChannel = [&] { return b.constant(randomTensor(random, {F32, {40}})); };
  Value residual = cast(b.input("residual", sums.type().withKind(U8)), F32) - 90;
  Value y = cast(sums, F32) * (perChannel() / 300) + perChannel() + residual * 0.37;
  b.output("y", cast(round(y) + 120, U8));
  EXPECT_THAT(expectExact(function), testing::ElementsAre("tiles 32x32"));
}

const Window same = {.padsBefore = {1, 1}};
const Window uneven = {{2, 1}, {2, 0}, {1, 1}, {1, 2}};

INSTANTIATE_TEST_SUITE_P(
    Each, GpuPlainConv,
    testing::Values(
        Layer{"largest", "tiles 128x128", F32, {2, 81, 83, 4}, {124, 3, 3, 4}, same},
        Layer{"stem", "tiles 128x64", U8, {2, 160, 83, 3}, {61, 3, 3, 3}, uneven},
        Layer{"halves", "tiles 64x64", F16, {1, 160, 86, 6}, {62, 2, 2, 6}, uneven},
        Layer{"bytes", "tiles 32x32", U8, {2, 9, 8, 16}, {40, 3, 2, 16}, uneven},
        Layer{"deep", "tiles 32x32 split 16", F32, {1, 7, 7, 100}, {72, 3, 3, 100}, same},
        Layer{"groups", "tiles 128x16", BF16, {2, 40, 41, 24}, {48, 3, 3, 8}, same, 3},
        Layer{"volume",
              "tiles 32x32",
              F64,
              {2, 5, 6, 7, 3},
              {19, 2, 3, 2, 3},
              Window{.strides = {1, 2, 1}, .padsBefore = {1, 0, 1}}},
        Layer{"oneRow", "tiles 16x64 split 8", U8, {1, 2044}, {2044, 1000}, std::nullopt},
        Layer{"batched", "tiles 32x32", F32, {3, 37, 21}, {3, 21, 50}, std::nullopt},
        Layer{"depthwise", "direct", F16, {2, 60, 61, 68}, {68, 3, 3, 1}, same, 68},
        Layer{"multiplier",
              "direct",
              F32,
              {2, 30, 5},
              {15, 4, 1},
              Window{.strides = {3}, .padsBefore = {2}},
              5},
        Layer{"narrowGroups", "direct", U8, {1, 12, 13, 40}, {20, 3, 3, 8}, uneven, 5}),
    testing::PrintToStringParamName());

} // namespace
} // namespace ingot::gpu
