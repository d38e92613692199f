#include "Ops/Conv.h"

#include "Ops/DotProduct.h"
#include "Support/ThreadPool.h"

#include <algorithm>

namespace ingot {
namespace {

int64_t depthOf(const Type &weights) { return weights.size() / weights.shape()[0]; }

} // namespace

Attributes Conv::attributes() {
  Attributes all = attributesOf(window);
  all.insert(all.end(), {{"groups", &groups}, {"padValue", &padValue}});
  return all;
}

Types Conv::infer(const Types &operands) const {
  const Type &x = operands[0];
  const Type &weights = operands[1];
  require(x.rank() >= 3 && weights.rank() == x.rank(),
          "needs [batch, spatial..., channels] and [outputs, spatial..., channels / groups]");
  require(weights.size() > 0, "the weights are empty");
  int64_t channels = x.shape().back();
  int64_t outputs = weights.shape()[0];
  require(groups > 0 && channels % groups == 0 && outputs % groups == 0,
          "the channels do not divide into {} groups", groups);
  require(weights.shape().back() == channels / groups, "the weights need {} input channels",
          channels / groups);
  require(padValue >= 0 && padValue <= (x.kind() == ElemKind::U8 ? 255 : 0),
          "cannot pad {} with {}", x.kind(), padValue);
  return {Type(dotProductKind(x.kind(), weights.kind(), depthOf(weights)),
               windowedShape(x, spatialPart(weights.shape()), window, outputs))};
}

void Conv::evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const {
  const Shape &inputShape = operands[0].shape();
  const Shape &weightsShape = operands[1].shape();
  std::vector<double> x = operands[0].toValues();
  std::vector<double> weights = operands[1].toValues();
  Tensor &result = results[0];
  int64_t outputs = weightsShape[0];
  int64_t outputsPerGroup = outputs / groups;
  int64_t channels = inputShape.back();
  int64_t channelsPerGroup = channels / groups;
  int64_t depth = depthOf(operands[1].type());

  parallelFor(result.size() / outputs, [&](int64_t pixel) {
    Index sources =
        pixelsUnderWindow(inputShape, spatialPart(weightsShape), window, result.shape(), pixel);
    std::vector<double> patch(depth);
    std::vector<double> sums;
    for (int64_t group = 0; group < groups; ++group) {
      auto next = patch.begin();
      for (int64_t source : sources)
        next = source == inPadding ? std::fill_n(next, channelsPerGroup, padValue)
                                   : std::copy_n(&x[source * channels + group * channelsPerGroup],
                                                 channelsPerGroup, next);
      for (int64_t output = group * outputsPerGroup; output < (group + 1) * outputsPerGroup;
           ++output)
        sums.push_back(dotProduct(patch.data(), &weights[output * depth], depth));
    }
    writeElements<double>(result, pixel * outputs, sums);
  });
}

int64_t Conv::countOperations(const Node &node) const {
  return 2 * node.result().type().size() * depthOf(node.operands[1].type());
}

Value Builder::conv(Value x, Value weights, Window window, int64_t groups) {
  return graph_.apply(Conv(withDefaults(std::move(window), x.type()), groups), {x, weights});
}

} // namespace ingot
