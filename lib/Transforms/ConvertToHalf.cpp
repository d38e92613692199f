#include "IR/Rewrite.h"
#include "Ops/Complex.h"
#include "Ops/Conv.h"
#include "Ops/Fft.h"
#include "Ops/Lookup.h"
#include "Ops/MatMul.h"
#include "Ops/Movement.h"
#include "Ops/Ordered.h"
#include "Ops/Pool.h"
#include "Ops/Quantize.h"
#include "Ops/Reduce.h"
#include "Ops/Softmax.h"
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

bool onlyMoves(const Node &node) {
  return node.as<Movement>() || node.as<Reshape>() || node.as<Concat>();
}

bool isSum(Value value) {
  while (onlyMoves(value.node()))
    value = operandOf(value);
  const auto *reduce = producer<Reduce>(value);
  return producer<Scan>(value) || producer<SumPool>(value) || producer<Fft>(value) ||
         (reduce && (reduce->combiner == Opcode::Add || reduce->combiner == Opcode::Mul));
}

/// A mask's huge number, or an epsilon that would vanish.
bool isExtremeConstant(const Node &node, ElemKind kind) {
  if (const auto *pad = node.as<Pad>())
    return std::abs(pad->fill) >= 65520 && std::isfinite(pad->fill);
  const Tensor *constant = constantOf(node.result());
  double size = constant && constant->size() == 1 ? std::abs(constant->toValues()[0]) : 0;
  return findOverflow(node.result(), kind) || (kind == ElemKind::F16 && size > 0 && size < 0x1p-14);
}

/// For each value, whether 16 bits may lack the range for it: a square, a sum, a spectrum, a
/// complex input, an exponential, an extreme constant, the masked scores of a softmax, and what
/// follows from those. Values are trusted to be of ordinary size again at the next product, unless
/// that takes a bare sum.
PerValue<bool> findExtreme(const Graph &graph, ElemKind kind) {
  PerValue<bool> found(graph);
  for (size_t id = graph.size(); id-- > 0;) {
    const Node &node = graph.node(id);
    bool masks = hasOpcode(node, Opcode::Add) || hasOpcode(node, Opcode::Select) || onlyMoves(node);
    if (node.as<Softmax>() || (masks && found[node.result()]))
      for (Value operand : node.operands)
        found[operand] = true;
  }
  for (const Node &node : graph.nodes()) {
    bool &isExtreme = found[node.result()];
    if (node.result().kind() != ElemKind::F32)
      isExtreme = false;
    else if (node.as<Conv>() || node.as<MatMul>())
      isExtreme = isSum(node.operands[0]);
    else
      isExtreme = isExtreme ||
                  (hasOpcode(node, Opcode::Mul) && node.operands[0] == node.operands[1]) ||
                  hasOpcode(node, Opcode::Exp) || (!onlyMoves(node) && isSum(node.result())) ||
                  isExtremeConstant(node, kind) || node.as<Reinterpret>() ||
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

/// For each value, whether it is only moved on its way into an Fft, so that rounding it would save
/// no memory.
PerValue<bool> findMovesIntoFfts(const Graph &graph) {
  PerValue<bool> found(graph);
  for (size_t id = graph.size(); id-- > 0;)
    if (const Node &node = graph.node(id); node.as<Fft>() || found[node.result()])
      for (Value operand : node.operands)
        found[operand] = onlyMoves(operand.node());
  return found;
}

} // namespace

Function convertToHalf(const Function &function, ElemKind kind, const NodeSelection &excluded) {
  PerValue<bool> isRequantization = findRequantization(function.graph());
  PerValue<bool> isExtreme = findExtreme(function.graph(), kind);
  PerValue<bool> entersFft = findMovesIntoFfts(function.graph());
  PerValue<Value> halves(function.graph());
  return rewrite(function, [&](Rewriter &r, const Node &node) -> Replacement {
    if (node.result().kind() != ElemKind::F32 || node.as<Constant>() || node.as<BitCast>() ||
        hasOpcode(node, Opcode::Cast) || isRequantization[node.result()] ||
        isExtreme[node.result()] || entersFft[node.result()] || excluded.contains(node))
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
