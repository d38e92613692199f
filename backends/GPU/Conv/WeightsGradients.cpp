// The kernels read both operands along the depth, so one pass over each transposes it. That pass
// also writes the padding: a window as large as an image is beyond the tensor-core kernels' masks.

#include "GPU/Conv/WeightsGradients.h"

#include "GPU/Conv/Layout.h"
#include "IR/Rewrite.h"
#include "Ops/Arrays.h"
#include "Ops/ConvGradients.h"
#include "Support/Arithmetic.h"

namespace ingot::gpu {
namespace {

/// Adds the padding, and drops the pixels that no window reaches. Along an axis with one tap, those
/// include the ones that the stride skips. `window` becomes what is left to do.
Value pixelsRead(Value x, const Shape &size, const Shape &result, Window &window) {
  for (int64_t axis = 0; axis < std::ssize(size); ++axis) {
    int64_t &stride = window.strides[axis];
    int64_t before = std::exchange(window.padsBefore[axis], 0);
    int64_t reach = (result[axis] - 1) * stride + (size[axis] - 1) * window.dilations[axis] + 1;
    x = padAxis(x, axis + 1, before, reach - before - extent(x, axis + 1));
    window.padsAfter[axis] = 0;
    if (size[axis] == 1)
      x = slice(x, axis + 1, 0, result[axis], std::exchange(stride, 1));
  }
  return x;
}

/// The first axis and the last change places.
Value swapEnds(Value value) {
  Shape permutation = axisRange(0, static_cast<int64_t>(value.rank()));
  std::swap(permutation.front(), permutation.back());
  return transpose(value, permutation);
}

Value asProduct(const ConvWeightsGradient &op, Value x, Value gradient, int64_t imagesPerChunk) {
  Builder b = builderOf(x);
  Window window = op.window;
  Shape pixels = spatialPart(gradient.shape());
  int64_t inputs = extent(x, -1) / op.groups;
  int64_t outputs = extent(gradient, -1);
  if (op.groups == 1 && product(op.size) == 1) {
    Value rows = reshape(gradient, {gradient.type().size() / outputs, outputs});
    x = reshape(pixelsRead(x, op.size, pixels, window), {extent(rows, 0), inputs});
    return b.matmul(swapEnds(rows), x);
  }

  // Reshapes come first and last, since one between two movements would keep them from fusing.
  Shape shape = x.shape();
  shape.back() = op.groups;
  shape.push_back(inputs);
  int64_t images = roundUp(shape[0], imagesPerChunk);
  auto imagesLast = [&](Value value) {
    return swapEnds(padAxis(value, 0, 0, images - extent(value, 0)));
  };
  x = imagesLast(pixelsRead(reshape(x, shape), op.size, pixels, window));
  shape = x.shape();
  shape.pop_back();
  shape.back() = op.groups * images;
  std::swap(window.strides, window.dilations);
  return swapEnds(b.conv(reshape(x, shape), imagesLast(gradient), window, op.groups));
}

} // namespace

Function weightsGradientsAsProducts(const Function &function,
                                    FunctionRef<bool(ElemKind)> wantsChunks) {
  return rewrite(function, [&](Rewriter &r, const Node &node) -> Replacement {
    const auto *op = node.as<ConvWeightsGradient>();
    if (!op)
      return keep;
    Value x = r.map(node.operands[0]);
    Value gradient = r.map(node.operands[1]);
    const Type &result = node.result().type();
    if (x.type().size() == 0 || gradient.type().size() == 0)
      return Builder(r.graph()).constant(Tensor(result));
    int64_t imagesPerChunk = wantsChunks(x.kind()) ? chunkBytes / byteSize(x.kind()) : 1;
    return reshape(asProduct(*op, x, gradient, imagesPerChunk), result.shape());
  });
}

} // namespace ingot::gpu
