#include "FftBench/Field.h"

#include "Support/ThreadPool.h"
#include "Tensor/Pairs.h"

#include <algorithm>
#include <cmath>

namespace ingot {
namespace {

void forEachRow(const Problem &problem, const Shape &first, const Tensor &part,
                FunctionRef<void(int64_t plane, Random row, std::span<float> numbers)> visit) {
  const Shape &shape = part.shape();
  Tensor numbers = asReal(part);
  int64_t length = shape[3] * (problem.isComplex ? 2 : 1);
  parallelFor(shape[0] * shape[1], [&](int64_t plane) {
    for (int64_t y = 0; y < shape[2]; ++y)
      visit(plane,
            rowOfField(problem, first[0] + plane / shape[1], first[1] + plane % shape[1],
                       first[2] + y, first[3]),
            numbers.elements<float>().subspan((plane * shape[2] + y) * length, length));
  });
}

} // namespace

Random rowOfField(const Problem &problem, int64_t batch, int64_t x, int64_t y, int64_t z) {
  uint64_t rowNumber = (batch * problem.volume[0] + x) * problem.volume[1] + y;
  Random row(Random(Random(problem.seed).next() + rowNumber).next());
  for (int64_t skipped = 0; skipped < z * (problem.isComplex ? 2 : 1); ++skipped)
    row.next();
  return row;
}

void fillField(const Problem &problem, const Shape &first, Tensor &part) {
  forEachRow(problem, first, part, [](int64_t, Random row, std::span<float> numbers) {
    for (float &number : numbers)
      number = nextNumber(row);
  });
}

double maxDifference(const Problem &problem, const Shape &first, const Tensor &part) {
  std::vector<float> ofPlanes(part.shape()[0] * part.shape()[1]);
  forEachRow(problem, first, part, [&](int64_t plane, Random row, std::span<float> numbers) {
    float most = ofPlanes[plane];
    for (float number : numbers)
      if (float difference = std::abs(number - nextNumber(row)); !(difference <= most))
        most = std::isnan(difference) ? INFINITY : difference;
    ofPlanes[plane] = most;
  });
  return std::ranges::max(ofPlanes);
}

} // namespace ingot
