#include "Onnx/Operators.h"
#include "Onnx/Operators/RequireShape.h"

namespace ingot::onnx {
namespace {

/// The first input, which is [batch, classes, ...].
Value scoresOf(Call &call) {
  Value scores = call.input();
  requireFloat(scores.type());
  require(scores.rank() >= 2, "needs [batch, classes, ...], not {}", scores.type());
  return widened(scores);
}

/// The weighted and reduced loss, in the kind of the first input.
Value lossOf(Call &call, Value logProbabilities) {
  Value targets = call.input(1);
  require(isInteger(targets.kind()), "the targets must be integers, not {}", targets.kind());
  Shape shape = logProbabilities.shape();
  shape.erase(shape.begin() + 1);
  requireShape("the target", targets, shape);
  targets = cast(targets, ElemKind::I64);

  Value isIgnored =
      call.has("ignore_index") ? equal(targets, call.integer("ignore_index")) : Value();
  auto zeroIfIgnored = [&](Value x) { return isIgnored ? select(isIgnored, 0, x) : x; };
  targets = zeroIfIgnored(targets); // The ignored index need not be a class.

  Value losses = -squeeze(gatherElements(logProbabilities, unsqueeze(targets, 1), 1), 1);
  Value weights = broadcastTo(call.b.scalar(losses.kind(), 1), shape);
  if (Value classWeights = call.optionalInput(2)) {
    requireShape("the weight", classWeights, {extent(logProbabilities, 1)});
    weights = gather(widened(classWeights), targets, 0);
    losses = losses * weights;
  }
  losses = zeroIfIgnored(losses);

  std::string reduction = call.text("reduction", "mean");
  require(reduction == "none" || reduction == "sum" || reduction == "mean",
          "there is no reduction {}", quote(reduction));
  Shape allAxes = axisRange(0, std::ssize(shape));
  if (reduction != "none")
    losses = sum(losses, allAxes);
  if (reduction == "mean")
    losses = losses / sum(zeroIfIgnored(weights), allAxes);
  return cast(losses, call.input().kind());
}

Outputs negativeLogLikelihoodLoss(Call &call) { return lossOf(call, scoresOf(call)); }

Outputs softmaxCrossEntropyLoss(Call &call) {
  Value scores = scoresOf(call);
  Value shifted = scores - reduce(Opcode::Max, scores, {1}, true);
  Value logProbabilities = shifted - log(sum(exp(shifted), {1}, true));
  return Values{lossOf(call, logProbabilities), cast(logProbabilities, call.input().kind())};
}

} // namespace

void addLosses(OperatorTable &table) {
  table["NegativeLogLikelihoodLoss"] = negativeLogLikelihoodLoss;
  table["SoftmaxCrossEntropyLoss"] = softmaxCrossEntropyLoss;
}

} // namespace ingot::onnx
