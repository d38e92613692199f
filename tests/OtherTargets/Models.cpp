#include "OtherTargets/Models.h"

#include "Ops/Arrays.h"
#include "Ops/Conv.h"

#include <fmt/format.h>

namespace ingot {
namespace {

using enum ElemKind;

/// Numbers the inputs and outputs, and seeds the weights.
struct Sketch {
  Function function{"net"};
  Builder b{function};
  Random random{1};

  Value input(ElemKind kind, const Shape &shape) {
    return b.input(fmt::format("x{}", function.inputs().size()), {kind, shape});
  }
  void output(Value value) { b.output(fmt::format("y{}", function.outputs().size()), value); }
  Value weightsFor(Value x, const Shape &shape) {
    return b.constant(randomTensor(random, {x.kind() == U8 ? I8 : x.kind(), shape}));
  }

  Value conv(Value x, int64_t outputs, int64_t side, int64_t stride = 1, int64_t groups = 1) {
    Shape pads(2, side / 2);
    Conv op({{stride, stride}, pads, pads, {1, 1}}, groups, x.kind() == U8 ? 201 : 0);
    return b.graph().apply(op, {x, weightsFor(x, {outputs, side, side, extent(x, -1) / groups})});
  }
};

} // namespace

Function productsIn(ElemKind kind) {
  Sketch s;
  s.output(s.conv(s.input(kind, {1, 11, 9, 3}), 19, 5, 2));
  s.output(s.conv(s.input(kind, {2, 4, 6, 44}), 32, 1));
  s.output(s.conv(s.input(kind, {1, 8, 8, 16}), 16, 3));
  s.output(s.conv(s.input(kind, {1, 5, 7, 10}), 10, 3, 1, 10));
  s.output(s.conv(s.input(kind, {1, 5, 5, 12}), 6, 3, 2, 3));
  Value row = s.input(kind, {1, 203});
  s.output(s.b.matmul(row, s.weightsFor(row, {203, 10})));
  Value rows = s.input(kind, {2, 3, 12});
  s.output(s.b.matmul(rows, s.input(kind == U8 ? I8 : kind, {2, 12, 7})));
  return std::move(s.function);
}

Function specialProducts() {
  Sketch s;
  s.output(s.conv(s.input(F32, {1, 16, 16, 32}), 32, 3));
  s.output(s.conv(s.input(F32, {1, 12, 16, 512}), 256, 1));
  Tensor sparse = randomTensor(s.random, {F32, {64, 48}});
  for (float &weight : sparse.elements<float>())
    weight = weight > 0.9F ? weight : 0;
  s.output(s.b.matmul(s.input(F32, {37, 64}), s.b.constant(sparse)));
  for (ElemKind kind : {F16, BF16, F64})
    s.output(s.conv(s.input(kind, {1, 1, 3, 6}), 5, 1));
  return std::move(s.function);
}

Function approximateKernels() {
  Sketch s;
  for (ElemKind kind : {F32, F64}) {
    Value x = s.input(kind, {3}) * 3;
    s.output(concat({exp(x), log(abs(x)), sin(x), atan(x), tanh(x), erf(x)}, 0));
  }
  Value image = s.input(F32, {1, 6, 6, 5});
  s.output(s.b.maxPool(image, {3, 3}, {.strides = {2, 2}, .padsBefore = {1, 1}}));
  s.output(s.b.mean(image, {1, 2}));
  Value tokens = s.input(F32, {2, 7, 6});
  Value scores = s.b.matmul(tokens, transpose(tokens, {0, 2, 1}));
  s.output(s.b.matmul(s.b.softmax(scores), tokens));
  return std::move(s.function);
}

Function exactKernels() {
  Sketch s;
  for (ElemKind kind : {F32, F64}) {
    Value x = s.input(kind, {64});
    s.output(sqrt(abs(x) * 1e9));
    s.output(cast(isNaN(sqrt(x)), I8));
    s.output(sqrt(maximum(x, 0) * 1e-20));
    s.output(floor(x * 9) + round(x * 5));
  }
  Value x = s.input(F32, {7, 5});
  for (ElemKind kind : {F16, BF16, I8, U16, I64})
    s.output(cast(x * 300, kind));
  Value halves = round(x * 600) * 0.5;
  for (Value unrounded : {halves, sqrt(x) * 200, x * 1e8, x * 1e30})
    s.output(cast(round(unrounded), U8));
  s.output(cast(s.input(F16, {9}), F32));
  s.output(transpose(x, {1, 0}));
  s.output(argSort(x, 0, true));
  Value integers = s.input(I64, {4, 3});
  s.output(integers / (s.input(I64, {3}) & 0xffff));
  s.output(accumulate(Opcode::Add, integers, 0));
  Value indices = (s.input(I64, {4}) & 7) - 4;
  s.output(gather(x, indices, 1));
  s.output(scatterRows(integers, indices, -integers, Opcode::Add));
  return std::move(s.function);
}

Function smallClassifier() {
  Sketch s;
  Value x = s.input(F32, {1, 48, 48, 3});
  auto layer = [&, count = 0](int64_t outputs, int64_t side, int64_t stride,
                              int64_t groups) mutable {
    Value sums = s.conv(x, outputs, side, stride, groups);
    x = s.b.name(fmt::format("layer{}", count++), s.b.relu(sums + s.weightsFor(x, {outputs})));
  };
  layer(16, 3, 2, 1);
  for (int64_t channels : {16, 32}) {
    layer(channels, 3, 2, channels);
    layer(2 * channels, 1, 1, 1);
  }
  layer(64, 3, 1, 1);
  x = s.b.name("pooled", s.b.maxPool(x, {2, 2}, {.strides = {2, 2}}));
  s.output(s.b.name("scores", s.b.matmul(reshape(x, {1, 576}), s.weightsFor(x, {576, 10}))));
  return std::move(s.function);
}

} // namespace ingot
