#include "Ops/Lookup.h"

#include "Support/Arithmetic.h"
#include "Tensor/Elements.h"

#include <algorithm>

namespace ingot {
namespace {

void requireIndices(const Type &indices) {
  require(indices.kind() == ElemKind::I64 && indices.rank() == 1, "needs a vector of i64 indices");
}

void requireReal(const Type &x) { require(x.kind() != ElemKind::Complex64, "needs real numbers"); }

int64_t checkedIndex(int64_t index, int64_t extent) {
  if (index < -extent || index >= extent)
    fail(ErrorCode::InvalidArgument, "{}", indexError(extent));
  return index < 0 ? index + extent : index;
}

} // namespace

std::string indexError(int64_t extent) {
  return fmt::format("an index is out of range for {} positions", extent);
}

Types Concat::infer(const Types &operands) const {
  size_t joined = resolveAxis(axis, operands[0].rank());
  Shape shape = operands[0].shape();
  int64_t total = 0;
  for (const Type &part : operands) {
    require(part.rank() == shape.size(), "the ranks differ");
    total = checkedAdd(total, shape[joined] = part.shape()[joined]);
    require(part == operands[0].withShape(shape), "the parts differ off axis {}", axis);
  }
  shape[joined] = total;
  return {operands[0].withShape(shape)};
}

void Concat::evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const {
  const Shape &shape = results[0].shape();
  int64_t rows = product(std::span(shape).first(resolveAxis(axis, shape.size())));
  std::byte *target = results[0].data();
  for (int64_t row = 0; row < rows; ++row)
    for (const Tensor &part : operands) {
      int64_t rowBytes = part.type().bytes() / rows;
      target = std::copy_n(part.data() + row * rowBytes, rowBytes, target);
    }
}

Types BitCast::infer(const Types &operands) const {
  requireReal(operands[0]);
  require(byteSize(to) == byteSize(operands[0].kind()) && (isFloat(to) || isInteger(to)),
          "cannot keep the bits as {}", to);
  return {operands[0].withKind(to)};
}

void BitCast::evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const {
  std::copy_n(operands[0].data(), operands[0].type().bytes(), results[0].data());
}

Types Gather::infer(const Types &operands) const {
  const Shape &shape = operands[0].shape();
  require(shape.size() == 3, "needs [outer, n, inner]");
  requireIndices(operands[1]);
  return {operands[0].withShape({shape[0], operands[1].size(), shape[2]})};
}

void Gather::evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const {
  const Shape &shape = operands[0].shape();
  int64_t rowBytes = shape[2] * byteSize(operands[0].kind());
  std::byte *target = results[0].data();
  for (int64_t outer = 0; outer < shape[0]; ++outer)
    for (int64_t index : operands[1].elements<int64_t>()) {
      int64_t row = outer * shape[1] + checkedIndex(index, shape[1]);
      target = std::copy_n(operands[0].data() + row * rowBytes, rowBytes, target);
    }
}

std::string_view Scatter::kind() const {
  if (combiner == Opcode::Max || combiner == Opcode::Min)
    return combiner == Opcode::Max ? "ScatterMax" : "ScatterMin";
  return !combiner ? "Scatter" : combiner == Opcode::Add ? "ScatterAdd" : "ScatterMul";
}

Types Scatter::infer(const Types &operands) const {
  const Type &x = operands[0];
  require(x.rank() == 2, "needs [n, inner]");
  requireIndices(operands[1]);
  require(operands[2] == x.withShape({operands[1].size(), x.shape()[1]}),
          "needs one row for each index");
  requireReal(x);
  Elementwise(combiner.value_or(Opcode::Equal)).infer({x, x});
  return {x};
}

void Scatter::evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const {
  Tensor &result = results[0];
  std::copy_n(operands[0].data(), result.type().bytes(), result.data());
  int64_t inner = result.shape()[1];
  visitWideKind(result.kind(), [&]<typename Wide>(Wide) {
    std::vector<Wide> row(inner);
    std::vector<Wide> update(inner);
    for (int64_t next = 0; int64_t index : operands[1].elements<int64_t>()) {
      int64_t first = checkedIndex(index, result.shape()[0]) * inner;
      readElements<Wide>(result, first, 1, row);
      readElements<Wide>(operands[2], next++ * inner, 1, update);
      for (int64_t column = 0; combiner && column < inner; ++column)
        update[column] = applyOpcode(*combiner, row[column], update[column]);
      writeElements<Wide>(result, first, update);
    }
  });
}

} // namespace ingot
