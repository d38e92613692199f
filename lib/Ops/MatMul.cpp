#include "Ops/MatMul.h"

#include "Ops/DotProduct.h"
#include "Support/ThreadPool.h"

namespace ingot {

Types MatMul::infer(const Types &operands) const {
  const Shape &a = operands[0].shape();
  const Shape &b = operands[1].shape();
  require(a.size() >= 2 && b.size() >= 2, "needs two matrices");
  require(b.size() == 2 || std::equal(a.begin(), a.end() - 2, b.begin(), b.end() - 2),
          "the leading axes differ");
  require(a.back() == b[b.size() - 2], "the inner dimensions differ");
  Shape shape = a;
  shape.back() = b.back();
  return {Type(dotProductKind(operands[0].kind(), operands[1].kind(), a.back()), shape)};
}

void MatMul::evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const {
  std::vector<double> a = operands[0].toValues();
  std::vector<double> b = operands[1].toValues();
  const Shape &shape = operands[0].shape();
  int64_t depth = shape.back();
  int64_t rowsPerMatrix = shape[shape.size() - 2];
  int64_t columns = operands[1].shape().back();
  bool isShared = operands[1].shape().size() == 2;

  parallelFor(operands[0].size() / depth, [&](int64_t row) {
    const double *matrix = b.data() + (isShared ? 0 : row / rowsPerMatrix * depth * columns);
    std::vector<double> sums(columns);
    for (int64_t k = 0; k < depth; ++k)
      for (int64_t column = 0; column < columns; ++column)
        sums[column] += a[row * depth + k] * matrix[k * columns + column];
    writeElements<double>(results[0], row * columns, sums);
  });
}

int64_t MatMul::countOperations(const Node &node) const {
  return 2 * node.result().type().size() * node.operands[0].shape().back();
}

Value Builder::matmul(Value a, Value b) { return graph_.apply(MatMul(), {a, b}); }

} // namespace ingot
