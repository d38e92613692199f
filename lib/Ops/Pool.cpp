#include "Ops/Pool.h"

#include "Ops/Reduce.h"
#include "Tensor/Elements.h"

namespace ingot {

Attributes Pool::attributes() {
  Attributes all = attributesOf(window);
  all.insert(all.begin(), {"size", &size});
  return all;
}

Types Pool::infer(const Types &operands) const {
  const Type &x = operands[0];
  require(isFloat(x.kind()) || isInteger(x.kind()), "needs real numbers, not {}", x.kind());
  require(x.rank() >= 3, "needs [batch, spatial..., channels]");
  return {x.withShape(windowedShape(x, size, window, x.shape().back()))};
}

void Pool::evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const {
  const Tensor &x = operands[0];
  Tensor &result = results[0];
  int64_t channels = x.shape().back();
  visitWideKind(x.kind(), [&]<typename Wide>(Wide) {
    Wide identity = readAll<Wide>(identityOf(combiner, x.kind()))[0];
    std::vector<Wide> candidates(channels);
    for (int64_t pixel = 0; pixel * channels < result.size(); ++pixel) {
      std::vector<Wide> totals(channels, identity);
      for (int64_t source : pixelsUnderWindow(x.shape(), size, window, result.shape(), pixel)) {
        if (source == inPadding)
          continue;
        readElements<Wide>(x, source * channels, 1, candidates);
        for (int64_t channel = 0; channel < channels; ++channel)
          totals[channel] = applyOpcode(combiner, totals[channel], candidates[channel]);
      }
      writeElements<Wide>(result, pixel * channels, totals);
    }
  });
}

Value Builder::maxPool(Value x, Shape size, Window window) {
  return graph_.apply(MaxPool(std::move(size), withDefaults(std::move(window), x.type())), {x});
}

} // namespace ingot
