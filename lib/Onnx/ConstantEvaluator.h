#pragma once

#include "IR/Graph.h"

#include <map>
#include <unordered_map>

namespace ingot::onnx {

/// Computes, on demand and once each, the values of a growing graph that decide its shapes.
class ConstantEvaluator {
public:
  explicit ConstantEvaluator(const std::map<std::string, Tensor> &inputValues)
      : inputValues_(inputValues) {}

  /// Whether `value` depends on no input.
  bool isConstant(Value value);
  /// Throws, naming the input, if it needs one whose elements are not at hand.
  Tensor evaluate(Value value);

private:
  Tensor evaluateNode(const Node &node) const;

  const std::map<std::string, Tensor> &inputValues_;
  std::vector<bool> isConstant_;
  std::unordered_map<const Node *, Tensor> known_;
};

} // namespace ingot::onnx
