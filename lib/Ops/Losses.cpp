#include "Ops/Losses.h"

#include "Ops/Arrays.h"

#include <cmath>

namespace ingot {

// Nothing is looked up by its position in the batch, so devices can share the rows.
Values SoftmaxCrossEntropy::decompose(Builder &b, const Values &operands) const {
  Value logits = operands[0];
  Value labels = operands[1];
  requireFloat(logits.type());
  require(logits.rank() == 2 && logits.type().size() > 0, "needs logits of [batch, classes]");
  require(isInteger(labels.kind()) && labels.shape() == Shape{extent(logits, 0)},
          "needs one integer label for each row");
  labels = unsqueeze(cast(labels, ElemKind::I64), 1);

  Value x = widened(logits);
  x = x - b.reduceMax(x, {1}, true); // This keeps exp finite.
  Value logTotal = log(sum(exp(x), {1}, true));
  Value losses = logTotal - sum(select(equal(labels, positionsAlong(x, 1)), x, 0), {1}, true);
  Value isClass = equal(clamp(labels, 0, static_cast<double>(extent(x, 1) - 1)), labels);
  return {cast(b.mean(select(isClass, losses, NAN), {0, 1}), logits.kind())};
}

Values L2Loss::decompose(Builder &, const Values &operands) const {
  requireFloat(operands[0].type());
  Value x = widened(operands[0]);
  return {cast(sum(x * x, axisRange(0, x.rank())) * 0.5, operands[0].kind())};
}

Value Builder::softmaxCrossEntropy(Value logits, Value labels) {
  return graph_.apply(SoftmaxCrossEntropy(), {logits, labels});
}

Value Builder::l2Loss(Value x) { return graph_.apply(L2Loss(), {x}); }

} // namespace ingot
