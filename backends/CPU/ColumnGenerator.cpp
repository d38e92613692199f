#include "CPU/ColumnGenerator.h"

#include "CPU/Expressions.h"
#include "Support/Arithmetic.h"

namespace ingot::cpu {

Launch generateColumns(Emitter &k, LoopNest nest) {
  nest.coalesce(0, nest.parallelRank - 1);
  size_t columnAxis = nest.parallelRank - 1;
  std::span<const int64_t> rowExtents = std::span(nest.extents).first(columnAxis);
  int64_t rows = product(rowExtents);
  int64_t columns = nest.extents.back();
  int64_t rowsPerPart = ceilDiv(rows, nest.sumParts);
  int width = k.target().lanesOf(sizeof(float)) * k.target().interleaved(2);

  Int part = k.task();
  clearSums(k, nest, part, 0, columns);
  Int firstRow = k.min(part * rowsPerPart, rows);
  k.loop(firstRow, k.min(firstRow + rowsPerPart, rows), 1, [&](Int row) {
    std::vector<Int> coordinates = unflatten(row, rowExtents);
    forEachVector(k, columns, width, [&](Int column, int lanes) {
      Positions positions{
          .coordinates = coordinates, .axis = columnAxis, .lanes = lanes, .part = part};
      positions.coordinates.push_back(column);
      if (nest.result.empty())
        addToSums(k, nest, positions, std::nullopt);
      else
        storeResult(k, nest, positions, row * columns + column, std::nullopt);
    });
  });
  return {.tasks = nest.sumParts};
}

} // namespace ingot::cpu
