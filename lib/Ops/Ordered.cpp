#include "Ops/Ordered.h"

#include "Tensor/Elements.h"

#include <algorithm>
#include <numeric>

namespace ingot {
namespace {

void requireNumbers(const Type &x, size_t rank) {
  require(x.rank() == rank && (isFloat(x.kind()) || isInteger(x.kind())),
          "needs real numbers along {} axes", rank);
}

} // namespace

Types Scan::infer(const Types &operands) const {
  requireNumbers(operands[0], 3);
  return operands;
}

void Scan::evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const {
  const Shape &shape = operands[0].shape();
  visitWideKind(operands[0].kind(), [&]<typename Wide>(Wide) {
    std::vector<Wide> numbers = readAll<Wide>(operands[0]);
    for (int64_t index = 0; index < std::ssize(numbers); ++index)
      if (index / shape[2] % shape[1] > 0)
        numbers[index] = applyOpcode(combiner, numbers[index - shape[2]], numbers[index]);
    writeElements<Wide>(results[0], 0, numbers);
  });
}

Types ArgSort::infer(const Types &operands) const {
  requireNumbers(operands[0], 2);
  return {operands[0].withKind(ElemKind::I64)};
}

void ArgSort::evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const {
  int64_t length = operands[0].shape()[1];
  visitWideKind(operands[0].kind(), [&]<typename Wide>(Wide) {
    std::vector<Wide> row(length);
    auto isBelow = [&](int64_t a, int64_t b) {
      return row[a] < row[b] || (std::isnan(row[b]) && !std::isnan(row[a]));
    };
    for (int64_t first = 0; first < operands[0].size(); first += length) {
      readElements<Wide>(operands[0], first, 1, row);
      std::span<int64_t> order = results[0].elements<int64_t>().subspan(first, length);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::sort(order, [&](int64_t a, int64_t b) {
        return isBelow(a, b) ? !descending : isBelow(b, a) ? descending : a < b;
      });
    }
  });
}

} // namespace ingot
