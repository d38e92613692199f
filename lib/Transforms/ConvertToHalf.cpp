#include "IR/Rewrite.h"
#include "Ops/Conv.h"
#include "Ops/Lookup.h"
#include "Ops/MatMul.h"
#include "Ops/Movement.h"
#include "Ops/Ordered.h"
#include "Ops/Pool.h"
#include "Ops/Quantize.h"
#include "Ops/Reduce.h"
#include "Tensor/Elements.h"
#include "Transforms/Precision.h"

#include <algorithm>

namespace ingot {
namespace {

/// The first element of an f32 constant that would become infinite.
std::optional<float> findOverflow(Value value, ElemKind kind) {
  const Tensor *constant = constantOf(value);
  float overflow = kind == ElemKind::F16 ? 65520 : 0x1.ffp127F;
  if (constant && value.kind() == ElemKind::F32)
    for (float x : constant->elements<float>())
      if (std::abs(x) >= overflow && std::isfinite(x))
        return x;
  return std::nullopt;
}

/// For each value, whether it is or follows from a square, a sum, an exponential or a huge constant
/// such as an attention mask's. It is trusted to be of ordinary size again at the next product.
PerValue<bool> findLarge(const Graph &graph, ElemKind kind) {
  PerValue<bool> found(graph);
  for (const Node &node : graph.nodes()) {
    if (node.as<Conv>() || node.as<MatMul>() || node.result().kind() != ElemKind::F32)
      continue;
    const auto *reduce = node.as<Reduce>();
    bool grows = (hasOpcode(node, Opcode::Mul) && node.operands[0] == node.operands[1]) ||
                 hasOpcode(node, Opcode::Exp) || node.as<Scan>() || node.as<SumPool>() ||
                 (reduce && (reduce->combiner == Opcode::Add || reduce->combiner == Opcode::Mul));
    found[node.result()] = grows || findOverflow(node.result(), kind) ||
                           std::ranges::any_of(node.operands, [&](Value x) { return found[x]; });
  }
  return found;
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
  PerValue<bool> isLarge = findLarge(function.graph(), kind);
  PerValue<Value> halves(function.graph());
  return rewrite(function, [&](Rewriter &r, const Node &node) -> Replacement {
    if (node.result().kind() != ElemKind::F32 || node.as<Constant>() || node.as<BitCast>() ||
        hasOpcode(node, Opcode::Cast) || isRequantization[node.result()] ||
        isLarge[node.result()] || excluded.contains(node))
      return keep;

    Builder b(r.graph());
    Values operands;
    for (Value old : node.operands) {
      if (old.kind() == ElemKind::F32 && !halves[old]) {
        if (auto huge = findOverflow(old, kind))
          fail(ErrorCode::InvalidArgument,
               "its constant {} is too large for {}; keep the layer's original precision", *huge,
               kind);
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
