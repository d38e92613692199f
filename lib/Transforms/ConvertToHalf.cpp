#include "IR/Rewrite.h"
#include "Ops/Elementwise.h"
#include "Ops/Movement.h"
#include "Ops/Quantize.h"
#include "Tensor/Elements.h"
#include "Transforms/Precision.h"

#include <algorithm>

namespace ingot {
namespace {

void requireInRange(const Tensor &constant, ElemKind kind) {
  float overflow = kind == ElemKind::F16 ? 65520 : 0x1.ffp127F;
  for (float x : constant.elements<float>())
    if (std::abs(x) >= overflow && std::isfinite(x))
      fail(ErrorCode::InvalidArgument,
           "its constant {} is too large for {}; keep the layer's original precision", x, kind);
}

/// For each value, whether it lies between an integer operator and the next Quantize.
PerValue<bool> findRequantization(const Graph &graph) {
  PerValue<bool> found(graph);
  for (const Node &node : graph.nodes()) {
    bool starts = node.as<Dequantize>() ||
                  (hasOpcode(node, Opcode::Cast) && isInteger(node.operands[0].kind()));
    bool continues = (node.as<Elementwise>() || node.as<Movement>() || node.as<Reshape>()) &&
                     std::ranges::any_of(node.operands, [&](Value x) { return found[x]; });
    found[node.result()] = (starts || continues) && node.result().kind() == ElemKind::F32;
  }
  return found;
}

} // namespace

Function convertToHalf(const Function &function, ElemKind kind, const NodeSelection &excluded) {
  PerValue<bool> isRequantization = findRequantization(function.graph());
  PerValue<Value> halves(function.graph());
  return rewrite(function, [&](Rewriter &r, const Node &node) -> Replacement {
    if (node.result().kind() != ElemKind::F32 || node.as<Constant>() ||
        hasOpcode(node, Opcode::Cast) || isRequantization[node.result()] || excluded.contains(node))
      return keep;

    Builder b(r.graph());
    Values operands;
    for (Value old : node.operands) {
      if (old.kind() == ElemKind::F32 && !halves[old]) {
        if (const Tensor *constant = constantOf(old))
          requireInRange(*constant, kind);
        halves[old] = b.cast(r.map(old), kind);
      }
      operands.push_back(halves[old] ? halves[old] : r.map(old));
    }
    // The cast back to f32 is dead unless an output or an unconverted node needs it.
    halves[node.result()] = r.inheritName(node.result(), r.copy(node, operands)[0]);
    return b.cast(halves[node.result()], ElemKind::F32);
  });
}

} // namespace ingot
