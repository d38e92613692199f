#include "Onnx/ConstantEvaluator.h"

#include "Transforms/Simplify.h"

#include <algorithm>

namespace ingot::onnx {

bool ConstantEvaluator::isConstant(Value value) {
  while (isConstant_.size() <= value.node().id) {
    const Node &node = value.node().graph->node(isConstant_.size());
    isConstant_.push_back(!node.as<Input>() &&
                          std::ranges::all_of(node.operands, [&](Value operand) {
                            return static_cast<bool>(isConstant_[operand.node().id]);
                          }));
  }
  return isConstant_[value.node().id];
}

Tensor ConstantEvaluator::evaluate(Value value) {
  std::vector<const Node *> pending = {&value.node()};
  while (!pending.empty()) {
    const Node *node = pending.back();
    size_t before = pending.size();
    for (Value operand : node->operands)
      if (!known_.contains(&operand.node()))
        pending.push_back(&operand.node());
    if (pending.size() > before)
      continue;
    if (!known_.contains(node))
      known_.emplace(node, evaluateNode(*node));
    pending.pop_back();
  }
  return known_.at(&value.node());
}

Tensor ConstantEvaluator::evaluateNode(const Node &node) const {
  if (node.as<Input>()) {
    if (neededInputs_)
      neededInputs_->insert(node.result().name());
    auto given = inputValues_.find(node.result().name());
    if (given == inputValues_.end())
      fail(ErrorCode::Unsupported,
           "needs at compile time a value that depends on the elements of the input {}",
           quote(node.result().name()));
    return given->second;
  }
  Function single("constant");
  Values operands;
  for (Value operand : node.operands)
    operands.push_back(single.graph().apply(Constant(known_.at(&operand.node()))));
  single.graph().addOutput("value", single.graph().append(node.op, operands).result());
  return *constantOf(foldConstants(decompose(single)).outputs()[0].value);
}

} // namespace ingot::onnx
