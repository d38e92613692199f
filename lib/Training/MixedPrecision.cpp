#include "Training/MixedPrecision.h"

#include "IR/Rewrite.h"
#include "Ops/BatchNorm.h"
#include "Ops/Conv.h"
#include "Ops/Formulas.h"
#include "Ops/Lookup.h"
#include "Ops/MatMul.h"
#include "Ops/Movement.h"
#include "Ops/Pool.h"

#include <algorithm>

namespace ingot {
namespace {

bool isProduct(const Node &node) { return node.as<Conv>() || node.as<MatMul>(); }

/// Whether it loses no more in bf16 than storing its result does.
bool suitsHalves(const Node &node) {
  return node.as<Movement>() || node.as<Reshape>() || node.as<Concat>() || node.as<MaxPool>() ||
         hasOpcode(node, Opcode::Add) || hasOpcode(node, Opcode::Max) ||
         hasOpcode(node, Opcode::Min);
}

PerValue<bool> findBeforeProducts(const Graph &graph) {
  PerValue<bool> found(graph);
  for (size_t id = graph.size(); id-- > 0;)
    if (const Node &node = graph.node(id); isProduct(node) || found[node.result()])
      for (Value operand : node.operands)
        found[operand] = true;
  return found;
}

} // namespace

Function useMixedPrecision(const Function &function, const NodeSelection &excluded) {
  PerValue<bool> isBeforeProduct = findBeforeProducts(function.graph());
  PerValue<Value> halves(function.graph());
  return rewrite(function, [&](Rewriter &r, const Node &node) -> Replacement {
    Value result = node.result();
    auto isActivation = [&](Value x) { return halves[x] && x.type().size() > 1; };
    bool follows = isBeforeProduct[result] && std::ranges::any_of(node.operands, isActivation);
    if (result.kind() != ElemKind::F32 || excluded.contains(node))
      return keep;
    if (isProduct(node) || (follows && suitsHalves(node))) {
      Values operands;
      for (Value x : node.operands)
        operands.push_back(halves[x] ? halves[x] : cast(r.map(x), ElemKind::BF16));
      halves[result] = r.copy(node, operands)[0];
    } else if (follows && node.as<BatchNorm>()) {
      halves[result] = cast(r.copy(node, r.map(node.operands))[0], ElemKind::BF16);
    } else {
      return keep;
    }
    return cast(halves[result], ElemKind::F32); // Dead, unless a node in f32 needs it.
  });
}

} // namespace ingot
