#include "Transforms/ShardPieces.h"

#include "Ops/Arrays.h"
#include "Support/Arithmetic.h"

#include <algorithm>
#include <numeric>

namespace ingot::sharding {

int64_t Pieces::rowLength() const { return std::reduce(widths.begin(), widths.end()); }

bool Pieces::areEqual() const {
  return std::ranges::count(widths, widths[0]) == std::ssize(widths);
}

Shape Pieces::sizes() const {
  Shape all = widths;
  for (int64_t &size : all)
    size *= rows;
  return all;
}

Pieces piecesOf(const Shape &shape, const Holding &split, const Holding &own, size_t position) {
  bool isStretch = own.isSplit() && own.axis == split.axis;
  int64_t first = isStretch ? own.cuts[position] : 0;
  int64_t end = isStretch ? own.cuts[position + 1] : split.cuts.back();
  int64_t inner = product(std::span(shape).subspan(split.axis + 1));
  Pieces pieces{product(std::span(shape).first(split.axis)) * split.blocks};
  for (size_t cut = 1; cut < split.cuts.size(); ++cut)
    pieces.widths.push_back(inner * (std::clamp(split.cuts[cut], first, end) -
                                     std::clamp(split.cuts[cut - 1], first, end)));
  return pieces;
}

Value pack(Value x, const Pieces &pieces) {
  if (pieces.rows == 1)
    return x;
  if (pieces.areEqual())
    return transpose(reshape(x, {pieces.rows, std::ssize(pieces.widths), pieces.widths[0]}),
                     {1, 0, 2});
  x = reshape(x, {pieces.rows, pieces.rowLength()});
  Values runs;
  for (int64_t first = 0; int64_t width : pieces.widths) {
    if (width > 0)
      runs.push_back(reshape(slice(x, 1, first, width), {pieces.rows * width}));
    first += width;
  }
  return concat(runs, 0);
}

Value unpack(Value runs, const Pieces &pieces) {
  if (pieces.rows == 1)
    return runs;
  if (pieces.areEqual())
    return transpose(reshape(runs, {std::ssize(pieces.widths), pieces.rows, pieces.widths[0]}),
                     {1, 0, 2});
  Values columns;
  for (int64_t first = 0; int64_t width : pieces.widths) {
    if (width > 0)
      columns.push_back(reshape(slice(runs, 0, first, pieces.rows * width), {pieces.rows, width}));
    first += pieces.rows * width;
  }
  return concat(columns, 1);
}

Value takeStretch(Value x, const Holding &split, size_t position) {
  auto axis = static_cast<int64_t>(split.axis);
  if (split.blocks > 1) {
    Shape shape = x.shape();
    shape[axis] = split.cuts.back();
    shape.insert(shape.begin() + axis++, split.blocks);
    x = reshape(x, shape);
  }
  return slice(x, axis, split.cuts[position], split.lengthAt(position));
}

} // namespace ingot::sharding
