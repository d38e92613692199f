#include "Ops/Fft.h"

#include "Ops/ReferenceFft.h"
#include "Support/Arithmetic.h"
#include "Support/ThreadPool.h"

#include <algorithm>
#include <cmath>

namespace ingot {

Types Fft::infer(const Types &operands) const {
  const Shape &shape = operands[0].shape();
  require(operands[0].kind() == ElemKind::F32 && shape.size() >= 2 && shape.back() == 2,
          "needs pairs of f32 along a last axis");
  require(axis >= 0 && axis < std::ssize(shape) - 1, "there is no axis {} to transform", axis);
  for (const Shape &cuts : {operandCuts, resultCuts})
    require(cuts.empty() || (cuts.front() == 0 && cuts.back() == shape[axis] &&
                             std::ranges::adjacent_find(cuts, std::greater_equal()) == cuts.end()),
            "the cuts {} do not rise from 0 to {}", toString(cuts), shape[axis]);
  return operands;
}

int64_t Fft::countOperations(const Node &node) const {
  const Type &type = node.result().type();
  auto length = static_cast<double>(std::max<int64_t>(type.shape()[axis], 1));
  return std::llround(2.5 * static_cast<double>(type.size()) * std::log2(length));
}

void Fft::evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const {
  if (operands[0].size() == 0)
    return;
  std::span<const int64_t> shape = operands[0].shape();
  int64_t length = shape[axis];
  int64_t outer = product(shape.first(axis));
  int64_t inner = product(shape.subspan(axis + 1));
  auto offsetOf = [&](const Shape &cuts, int64_t line, int64_t position) {
    auto next = std::ranges::upper_bound(cuts, position);
    int64_t first = cuts.empty() ? 0 : next[-1];
    int64_t count = cuts.empty() ? length : *next - first;
    return (first * outer + 2 * line / inner * count + position - first) * inner + 2 * line % inner;
  };

  // The inverse is the forward transform with the two parts swapped.
  int real = inverse ? 1 : 0;
  int imaginary = 1 - real;
  ReferenceFft reference(length);
  std::span<const float> from = operands[0].elements<float>();
  std::span<float> to = results[0].elements<float>();
  parallelFor(outer * inner / 2, [&](int64_t line) {
    ReferenceFft::Numbers numbers;
    for (int64_t position = 0; position < length; ++position) {
      int64_t offset = offsetOf(operandCuts, line, position);
      numbers.emplace_back(from[offset + real], from[offset + imaginary]);
    }
    for (int64_t position = 0; std::complex<double> number : reference.transform(numbers)) {
      int64_t offset = offsetOf(resultCuts, line, position++);
      to[offset + real] = static_cast<float>(number.real());
      to[offset + imaginary] = static_cast<float>(number.imag());
    }
  });
}

} // namespace ingot
