#include "GPU/Conv/Layout.h"

#include "GPU/Conv/GpuConv.h"
#include "IR/Rewrite.h"
#include "Ops/Conv.h"
#include "Ops/MatMul.h"
#include "Support/Arithmetic.h"
#include "Tensor/Kinds.h"

#include <numeric>

namespace ingot::gpu {
namespace {

/// A product on its way to the layout that its kernels want.
struct Layer {
  Builder &b;
  ConvProblem problem;
  Value x, weights;

  int64_t channelsPerChunk() const { return chunkBytes / byteSize(problem.kind); }

  /// Pads the last two axes: the last spatial one and the channels.
  Value padded(Value value, int64_t before, int64_t after, int64_t channels, int64_t fill) const {
    Shape befores(value.rank());
    Shape afters(value.rank());
    befores[value.rank() - 2] = before;
    afters[value.rank() - 2] = after;
    afters.back() = channels - value.shape().back();
    return befores == afters && before == 0
               ? value
               : b.pad(value, befores, afters, static_cast<double>(fill));
  }

  void padChannels() {
    problem.inputsPerGroup = roundUp(problem.inputsPerGroup, channelsPerChunk());
    x = padded(x, 0, 0, problem.inputsPerGroup, 0);
    weights = padded(weights, 0, 0, problem.inputsPerGroup, 0);
  }

  /// How many neighbouring pixels can become one, as in a stem, whose three channels would leave
  /// most of a chunk empty.
  int64_t pixelsPerChunk() const {
    if (problem.size.back() == 1 || problem.window.dilations.back() != 1)
      return 1;
    int64_t pixels = std::gcd(problem.window.strides.back(), channelsPerChunk());
    while (pixels > 1 && pixels * problem.inputsPerGroup > channelsPerChunk())
      pixels /= 2;
    return pixels;
  }

  void joinPixels(int64_t pixels) {
    Window &window = problem.window;
    int64_t channels = channelsPerChunk() / pixels;
    int64_t size = roundUp(problem.size.back(), pixels);
    int64_t before = window.padsBefore.back();
    int64_t present = before + problem.input.back();
    int64_t reached = (problem.output.back() - 1) * window.strides.back() + size;
    int64_t width = roundUp(std::max(present, reached), pixels);
    x = padded(x, before, width - present, channels, problem.padValue);
    weights = padded(weights, 0, size - problem.size.back(), channels, 0);
    problem.inputsPerGroup = channelsPerChunk();
    problem.input.back() = width / pixels;
    problem.size.back() = size / pixels;
    window.strides.back() /= pixels;
    window.padsBefore.back() = window.padsAfter.back() = 0;
  }

  /// Narrow groups become wider ones with zeros off the diagonal: tensor cores have time to spare.
  void joinGroups() {
    constexpr int64_t wantedChannels = 32;
    int64_t inputs = problem.inputsPerGroup;
    int64_t joined = 1;
    for (int64_t count = 2; count * inputs <= wantedChannels; ++count)
      if (problem.groups % count == 0 && count * inputs % channelsPerChunk() == 0)
        joined = count;
    if (joined == 1)
      return;
    std::vector<double> identity(joined * joined);
    for (int64_t index = 0; index < joined; ++index)
      identity[index * (joined + 1)] = 1;
    problem.groups /= joined;
    weights = b.reshape(weights, {problem.groups, joined, problem.outputsPerGroup * problem.taps(),
                                  1, inputs}) *
              b.constant(Tensor::fromValues({weights.kind(), {joined, 1, joined, 1}}, identity));
    problem.inputsPerGroup *= joined;
    problem.outputsPerGroup *= joined;
  }

  void fillChunks() {
    if (problem.groups > 1) {
      if (problem.inputsPerGroup > 1)
        joinGroups();
    } else if (int64_t pixels = pixelsPerChunk(); pixels > 1) {
      joinPixels(pixels);
    } else {
      padChannels();
    }
  }
};

Value swapLastAxes(Builder &b, Value matrix) {
  Shape permutation(matrix.rank());
  std::iota(permutation.begin(), permutation.end(), 0);
  std::swap(permutation.back(), permutation[matrix.rank() - 2]);
  return b.transpose(matrix, permutation);
}

} // namespace

Function layOutProducts(const Function &function, FunctionRef<bool(ElemKind)> wantsChunks) {
  return rewrite(function, [&](Rewriter &r, const Node &node) -> Replacement {
    if (!node.as<Conv>() && !node.as<MatMul>())
      return keep;
    Builder b(r.graph());
    if (node.result().type().size() == 0 || node.operands[1].type().size() == 0)
      return b.constant(Tensor(node.result().type()));
    if (node.operands[0].type().size() == 0)
      fail(ErrorCode::Unsupported, "the GPU backends cannot convolve nothing but padding");
    Layer layer{b, ConvProblem::of(node), r.map(node.operands[0]), r.map(node.operands[1])};
    if (node.as<MatMul>())
      layer.weights = swapLastAxes(b, layer.weights);
    if (wantsChunks(layer.problem.kind))
      layer.fillChunks();
    return r.graph().apply(GpuConv(node, layer.problem), {layer.x, layer.weights});
  });
}

} // namespace ingot::gpu
