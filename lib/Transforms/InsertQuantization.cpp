#include "IR/Rewrite.h"
#include "Ops/Conv.h"
#include "Ops/DotProduct.h"
#include "Ops/Dropout.h"
#include "Ops/MatMul.h"
#include "Ops/Mean.h"
#include "Ops/Movement.h"
#include "Ops/Pool.h"
#include "Ops/Quantize.h"
#include "Transforms/Complex.h"
#include "Transforms/Precision.h"
#include "Transforms/QuantizationParameters.h"
#include "Transforms/Simplify.h"

#include <glog/logging.h>

#include <algorithm>

namespace ingot {
namespace {

bool hasWeights(const Node &node) { return node.as<Conv>() || node.as<MatMul>(); }

/// The axis of the weights along which the result's channels lie.
size_t channelAxis(const Node &node) { return node.as<Conv>() ? 0 : 1; }

/// Whether the node's kind has an integer form, for which its first operand is quantized.
bool hasIntegerForm(const Node &node) {
  return (hasWeights(node) || node.as<Mean>()) && node.operands[0].kind() == ElemKind::F32 &&
         node.result().type().size() > 0;
}

/// Other means are the statistics of a normalization, which eight bits would spoil.
bool isGlobalPool(const Node &mean) {
  size_t rank = mean.operands[0].rank();
  return rank >= 4 && mean.as<Mean>()->axes.size() == rank - 2;
}

/// Why a node that has an integer form cannot take it, or null.
const char *obstacleTo(const Node &node) {
  if (!hasWeights(node))
    return nullptr;
  Value weights = node.operands[1];
  if (!constantOf(weights) || (node.as<MatMul>() && weights.rank() != 2))
    return "its weights are not one constant matrix or filter";
  if (weights.type().size() / weights.shape()[channelAxis(node)] > deepestIntegerSum)
    return "its sums could overflow 32 bits";
  return nullptr;
}

/// The value whose name a profile has for the elements of `value`.
Value profiledValue(Value value) {
  while (value.name().empty() &&
         (producer<Transpose>(value) || producer<Reshape>(value) || producer<Dropout>(value)))
    value = operandOf(value);
  return value;
}

class Quantizer {
public:
  Quantizer(const Graph &graph, const PrecisionConfig &config, const NodeSelection &excluded)
      : config_(config), excluded_(excluded), runsInIntegers_(graph.size()), stored_(graph),
        quantized_(graph) {
    PerValue<int> uses = countUses(graph);
    for (size_t id = graph.size(); id-- > 0;)
      if (const Node &node = graph.node(id); !excluded.contains(node))
        withContext(node.describe(), [&] { plan(node, uses); });
  }

  /// Every user of a quantized tensor reads the integers, so that only those are stored.
  Replacement apply(Rewriter &r, const Node &node) {
    if (excluded_.contains(node))
      return keep;
    Values operands;
    for (Value operand : node.operands)
      operands.push_back(stored_[operand] ? activation(r, operand) : r.map(operand));
    if (runsInIntegers_[node.id] && hasWeights(node))
      operands[1] = weights(r, node.operands[1], channelAxis(node));
    return r.copy(node, operands);
  }

private:
  void plan(const Node &node, const PerValue<int> &uses) {
    // Taking a maximum commutes with quantizing, so the pool's result decides for both sides.
    if (node.as<MaxPool>() && uses[node.operands[0]] == 1)
      stored_[node.operands[0]] = stored_[node.result()];
    if (!hasIntegerForm(node) || (node.as<Mean>() && !isGlobalPool(node)))
      return;
    if (const char *obstacle = obstacleTo(node)) {
      require(!config_.assertAllNodesQuantized, "cannot be quantized: {}", obstacle);
      LOG(WARNING) << node.describe() << " stays in floating point: " << obstacle;
      return;
    }
    runsInIntegers_[node.id] = true;
    if (Value x = node.operands[0]; !producer<Dequantize>(x))
      stored_[x] = chooseParameters(distributionOf(x), config_.schema, config_.calibration);
  }

  Distribution distributionOf(Value value) const {
    if (const Tensor *tensor = constantOf(value)) {
      Distribution distribution;
      distribution.observe(*tensor);
      return distribution;
    }
    const auto &tensors = config_.profile->tensors;
    // At the shapes that were profiled, a slice or a broadcast may have done nothing.
    Value source = profiledValue(value);
    while (!tensors.contains(source.name()) &&
           (producer<Slice>(source) || producer<Broadcast>(source)))
      source = profiledValue(operandOf(source));
    auto found = tensors.find(source.name());
    if (found == tensors.end())
      fail(ErrorCode::InvalidArgument,
           "the profile has no tensor {}; was it made for another model, or for shorter sequences?",
           quote(profiledValue(value).name()));
    return found->second;
  }

  Value activation(Rewriter &r, Value old) {
    Builder b(r.graph());
    Values &parts = quantized_[old];
    if (parts.empty()) {
      Value scale = b.scalar(ElemKind::F32, stored_[old]->scale);
      Value zeroPoint = b.scalar(ElemKind::U8, stored_[old]->zeroPoint);
      parts = {b.quantize(r.map(old), scale, zeroPoint), scale, zeroPoint};
    }
    return b.dequantize(parts[0], parts[1], parts[2]);
  }

  Value weights(Rewriter &r, Value old, size_t axis) {
    Builder b(r.graph());
    Value &dequantized = weights_[{old.node().id, axis}];
    if (!dequantized) {
      QuantizedWeights quantized = quantizeWeights(*constantOf(old), axis, config_.schema);
      Value values = b.constant(quantized.values);
      Value scales = b.constant(quantized.scales);
      dequantized = b.dequantize(values, scales, b.scalar(ElemKind::I8, 0));
    }
    return dequantized;
  }

  const PrecisionConfig &config_;
  const NodeSelection &excluded_;
  std::vector<bool> runsInIntegers_;
  PerValue<std::optional<ActivationParameters>> stored_;
  /// The integers, the scale and the zero point, in the new graph.
  PerValue<Values> quantized_;
  std::map<std::pair<size_t, size_t>, Value> weights_;
};

} // namespace

Function insertQuantization(const Function &function, const PrecisionConfig &config,
                            const NodeSelection &excluded) {
  Quantizer quantizer(function.graph(), config, excluded);
  return rewrite(function, [&](Rewriter &r, const Node &node) { return quantizer.apply(r, node); });
}

Function instrumentForProfile(Function function, Observed observed) {
  function = splitComplex(std::move(function));
  nameValues(function);
  Graph &graph = function.graph();
  graph.removeDeadNodes();
  graph.clearOutputs();
  PerValue<bool> isObserved(graph);
  auto observe = [&](Value value) {
    if (value.kind() == ElemKind::F32 && !value.name().empty() && !constantOf(value) &&
        !std::exchange(isObserved[value], true))
      graph.addOutput(value.name(), value);
  };
  for (const Node &node : graph.nodes()) {
    if (observed == Observed::AllTensors)
      std::ranges::for_each(node.allResults(), observe);
    else if (hasIntegerForm(node))
      observe(profiledValue(node.operands[0]));
  }
  return function;
}

} // namespace ingot
