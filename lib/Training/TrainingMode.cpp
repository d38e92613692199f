#include "Training/TrainingMode.h"

#include "IR/Rewrite.h"
#include "Ops/Arrays.h"
#include "Ops/BatchNorm.h"
#include "Ops/Dropout.h"
#include "Training/Step.h"

#include <glog/logging.h>

#include <algorithm>
#include <map>

namespace ingot {
namespace {

constexpr size_t meanOperand = 3, varianceOperand = 4;

/// The kind in which `x` lies in memory, if it was only widened for the arithmetic.
ElemKind storedKind(Value x) {
  bool isWidened = hasOpcode(x.node(), Opcode::Cast) && isHalf(operandOf(x).kind());
  return isWidened ? operandOf(x).kind() : x.kind();
}

/// One pass over x gives both statistics. Measuring x from the running mean keeps the difference of
/// their squares from cancelling. The gradient then takes two sums and one elementwise pass.
Value normalizeByBatch(const BatchNorm &op, const Values &operands, Value &runningMean,
                       Value &runningVariance) {
  constexpr double momentum = 0.1;
  Value x = operands[0];
  auto channelAxis = static_cast<int64_t>(resolveAxis(op.axis, x.rank()));
  auto alongChannels = [&](Value vector) { return alongAxis(vector, channelAxis, x.rank()); };
  Shape axes = axisRange(0, x.rank());
  std::erase(axes, channelAxis);
  double count = 1;
  for (int64_t axis : axes)
    count *= static_cast<double>(extent(x, axis));
  require(count > 1, "training needs more than one value for each channel, and has {}", x.type());

  Value d = cast(cast(x - alongChannels(runningMean), storedKind(x)), x.kind());
  Value total = sum(d, axes);
  Value squares = sum(d * d, axes);
  Value mean = total / count;
  Value meanSquare = squares / count;
  Value variance = maximum(meanSquare - mean * mean, 0);
  Value factor = operands[1] / sqrt(variance + op.epsilon);
  Value shift = operands[2] - mean * factor;

  runningMean = runningMean + mean * momentum;
  Value remembered = runningVariance * (1 - momentum);
  runningVariance = remembered + variance * (momentum * count / (count - 1));
  Value scaled = d * alongChannels(factor);
  return scaled + alongChannels(shift);
}

} // namespace

std::set<std::string> findStatistics(const Function &model,
                                     const std::set<std::string> &parameters) {
  std::set<std::string> statistics;
  for (const Node &node : model.graph().nodes()) {
    if (!node.as<BatchNorm>())
      continue;
    const std::string &mean = node.operands[meanOperand].name();
    const std::string &variance = node.operands[varianceOperand].name();
    if (!parameters.contains(mean) && !parameters.contains(variance))
      continue;
    require(parameters.contains(mean) && parameters.contains(variance) && mean != variance,
            "{}: the mean and the variance must be two parameters, or else neither may be one",
            node.describe());
    statistics.insert({mean, variance});
  }
  return statistics;
}

Function enterTrainingMode(const Function &function, const std::set<std::string> &statistics,
                           uint64_t seed) {
  Function result(function.name());
  Builder b(result);
  std::map<std::string, Value> running; // Several layers may update the same, one after the other.
  uint64_t dropouts = 0;
  auto word = [&](uint64_t bits) { return b.scalar(ElemKind::U32, static_cast<uint32_t>(bits)); };
  Rewriter(function.graph(), b.graph()).run([&](Rewriter &r, const Node &node) -> Replacement {
    Values operands = r.map(node.operands);
    if (const auto *dropout = node.as<Dropout>())
      return dropout->whileTraining(operands[0],
                                    {word(seed), word(seed >> 32), word(dropouts++),
                                     inputNamed(b.graph(), TrainingStep::stepNumber),
                                     inputNamed(b.graph(), TrainingStep::stageNumber)});
    const auto *batchNorm = node.as<BatchNorm>();
    if (!batchNorm || !statistics.contains(operands[meanOperand].name()))
      return keep;
    auto latest = [&](size_t index) -> Value & {
      return running.try_emplace(operands[index].name(), operands[index]).first->second;
    };
    return normalizeByBatch(*batchNorm, operands, latest(meanOperand), latest(varianceOperand));
  });
  for (const auto &[name, value] : running)
    b.output(name, value);
  b.graph().removeDeadNodes();
  return result;
}

Value inputNamed(const Graph &graph, std::string_view name) {
  auto input = std::ranges::find(graph.inputs(), name, &NamedValue::name);
  CHECK(input != graph.inputs().end()) << "there is no input " << name;
  return input->value;
}

} // namespace ingot
