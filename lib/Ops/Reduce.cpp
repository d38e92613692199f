#include "Ops/Reduce.h"

#include "Tensor/Elements.h"
#include "Tensor/Indexing.h"

namespace ingot {

Tensor identityOf(Opcode combiner, ElemKind kind) {
  // For an integer kind, infinity saturates to the end of its range.
  constexpr double infinity = std::numeric_limits<double>::infinity();
  double identity = combiner == Opcode::Max   ? -infinity
                    : combiner == Opcode::Min ? infinity
                    : combiner == Opcode::Mul ? 1
                                              : 0;
  return Tensor::fromValues({kind, {}}, {identity});
}

std::string_view Reduce::kind() const {
  if (combiner == Opcode::Max || combiner == Opcode::Min)
    return combiner == Opcode::Max ? "ReduceMax" : "ReduceMin";
  return combiner == Opcode::Add ? "ReduceSum" : "ReduceProduct";
}

std::vector<bool> Reduce::reducedAxes(size_t rank) const {
  std::vector<bool> reduced(rank);
  for (int64_t axis : axes) {
    require(!reduced[resolveAxis(axis, rank)], "axis {} is listed twice", axis);
    reduced[resolveAxis(axis, rank)] = true;
  }
  return reduced;
}

Types Reduce::infer(const Types &operands) const {
  const Type &x = operands[0];
  bool sumsComplex = combiner == Opcode::Add && x.kind() == ElemKind::Complex64;
  require(isFloat(x.kind()) || isInteger(x.kind()) || sumsComplex, "needs real numbers, not {}",
          x.kind());
  std::vector<bool> reduced = reducedAxes(x.rank());
  Shape shape;
  for (size_t axis = 0; axis < x.rank(); ++axis)
    if (!reduced[axis] || keepAxes)
      shape.push_back(reduced[axis] ? 1 : x.shape()[axis]);
  return {x.withShape(shape)};
}

void Reduce::evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const {
  const Tensor &x = operands[0];
  Shape kept = Reduce(combiner, axes, true).infer({x.type()})[0].shape();
  Index resultStrides = broadcastStrides(kept, kept.size());
  visitWideKind(x.kind(), [&]<typename Wide>(Wide) {
    std::vector<Wide> totals(results[0].size(), readAll<Wide>(identityOf(combiner, x.kind()))[0]);
    std::vector<Wide> numbers = readAll<Wide>(x);
    auto next = numbers.begin();
    forEachIndex(x.shape(), [&](const Index &index) {
      Wide &total = totals[dot(index, resultStrides)];
      total = applyOpcode(combiner, total, *next++);
    });
    writeElements<Wide>(results[0], 0, totals);
  });
}

Value Builder::reduceSum(Value x, Shape axes, bool keepAxes) {
  return graph_.apply(Reduce(Opcode::Add, std::move(axes), keepAxes), {x});
}

Value Builder::reduceMax(Value x, Shape axes, bool keepAxes) {
  return graph_.apply(Reduce(Opcode::Max, std::move(axes), keepAxes), {x});
}

Value Builder::reduceMin(Value x, Shape axes, bool keepAxes) {
  return graph_.apply(Reduce(Opcode::Min, std::move(axes), keepAxes), {x});
}

} // namespace ingot
