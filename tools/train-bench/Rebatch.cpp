#include "TrainBench/Rebatch.h"

#include "IR/CopyNode.h"
#include "Ops/Movement.h"

#include <algorithm>

namespace ingot {
namespace {

Shape withFirst(Shape shape, int64_t batch) {
  if (!shape.empty())
    shape[0] = batch;
  return shape;
}

/// For the operators that state their result's shape.
template <typename Kind>
void resize(std::shared_ptr<const Op> &op, int64_t batch) {
  if (const auto *old = dynamic_cast<const Kind *>(op.get())) {
    auto resized = std::make_shared<Kind>(*old);
    resized->shape = withFirst(old->shape, batch);
    op = resized;
  }
}

} // namespace

Function withBatchSize(const Function &function, int64_t batch) {
  const auto &[inputName, input] = function.inputs().at(0);
  int64_t oldBatch = input.shape()[0];
  if (batch == oldBatch)
    return function;

  Function result(function.name());
  Graph &graph = result.graph();
  PerValue<Value> copies(function.graph());
  copies[input] =
      graph.addInput(inputName, input.type().withShape(withFirst(input.shape(), batch)));
  for (const Node &node : function.graph().nodes()) {
    if (node.as<Input>())
      continue;
    bool isBatched = std::ranges::any_of(
        node.operands, [&](Value operand) { return copies[operand].type() != operand.type(); });
    std::shared_ptr<const Op> op = node.op;
    if (isBatched) {
      resize<Reshape>(op, batch);
      resize<Broadcast>(op, batch);
      resize<Slice>(op, batch);
    }
    withContext(node.describe(), [&] { copyNode(node, op, graph, copies); });
    for (Value old : node.allResults())
      if (isBatched && (old.rank() == 0 || old.shape()[0] != oldBatch ||
                        copies[old].shape() != withFirst(old.shape(), batch)))
        fail(ErrorCode::Unsupported, "{}: its first axis is not the batch", node.describe());
  }
  for (const auto &[name, value] : function.outputs())
    graph.addOutput(name, copies[value]);
  return result;
}

} // namespace ingot
