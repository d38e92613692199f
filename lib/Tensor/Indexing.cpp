#include "Tensor/Indexing.h"

#include "Support/Arithmetic.h"

#include <algorithm>
#include <numeric>

namespace ingot {

Index stridesOf(const Shape &shape) {
  Index strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), int64_t{1},
                      std::multiplies());
  return strides;
}

Index broadcastStrides(const Shape &shape, size_t rank) {
  Index strides = stridesOf(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (shape[axis] == 1)
      strides[axis] = 0;
  strides.insert(strides.begin(), rank - shape.size(), 0);
  return strides;
}

int64_t dot(std::span<const int64_t> index, std::span<const int64_t> strides) {
  return std::inner_product(index.begin(), index.end(), strides.begin(), int64_t{0});
}

Index unflatten(int64_t offset, const Shape &shape) {
  Index index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; offset /= shape[axis])
    index[axis] = offset % shape[axis];
  return index;
}

void forEachIndex(const Shape &shape, FunctionRef<void(const Index &)> visit) {
  Index index(shape.size());
  for (int64_t left = product(shape); left > 0; --left) {
    visit(index);
    for (size_t axis = shape.size(); axis-- > 0 && ++index[axis] == shape[axis];)
      index[axis] = 0;
  }
}

size_t coalesceAxes(Shape &shape, std::span<Index *const> strideLists, size_t begin, size_t end) {
  for (size_t axis = end; axis-- > begin;) {
    bool merges = axis + 1 < end && std::ranges::all_of(strideLists, [&](const Index *strides) {
                    return (*strides)[axis] == (*strides)[axis + 1] * shape[axis + 1];
                  });
    if (!merges && shape[axis] != 1)
      continue;
    if (merges)
      shape[axis + 1] *= shape[axis];
    auto position = static_cast<ptrdiff_t>(axis);
    shape.erase(shape.begin() + position);
    for (Index *strides : strideLists)
      strides->erase(strides->begin() + position);
    --end;
  }
  return end - begin;
}

void forEachRun(Shape shape, std::vector<Index> strideLists, int64_t longestRun,
                FunctionRef<void(const StridedRun &)> visit) {
  std::vector<Index *> lists;
  lists.reserve(strideLists.size());
  for (Index &strides : strideLists)
    lists.push_back(&strides);
  bool isScalar = coalesceAxes(shape, lists, 0, shape.size()) == 0;

  StridedRun run{.first = Index(lists.size())};
  for (const Index &strides : strideLists)
    run.step.push_back(isScalar ? 0 : strides.back());
  int64_t rowLength = isScalar ? 1 : shape.back();
  if (!isScalar)
    shape.pop_back();

  forEachIndex(shape, [&](const Index &row) {
    for (int64_t start = 0; start < rowLength; start += run.length) {
      run.length = std::min(longestRun, rowLength - start);
      for (size_t array = 0; array < lists.size(); ++array)
        run.first[array] = dot(row, strideLists[array]) + start * run.step[array];
      visit(run);
    }
  });
}

} // namespace ingot
