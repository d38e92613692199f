#include "CPU/Fft/Block.h"

#include "CPU/Expressions.h"
#include "Support/Arithmetic.h"

#include <algorithm>
#include <bit>

namespace ingot::cpu {
namespace {

/// A short last axis would leave most lanes empty.
void putLongAxisLast(fft::Lines &lines, int lanes) {
  auto longest = std::ranges::max_element(lines.extents) - lines.extents.begin();
  if (2 * lines.extents.back() >= lanes || 4 * lines.extents.back() > lines.extents[longest])
    return;
  for (Index *list : {&lines.extents, &lines.from.strides, &lines.from.growth, &lines.to.strides,
                      &lines.to.growth})
    std::swap((*list)[longest], list->back());
}

} // namespace

FftBlock::FftBlock(Emitter &k, const Group &group)
    : k(k), stage(*group.root().as<fft::Stage>()), lines(fft::linesOf(group)),
      lanes(k.target().lanesOf(sizeof(float))) {
  putLongAxisLast(lines, lanes);
  int64_t width = lines.extents.back();
  lanes = static_cast<int>(std::min<uint64_t>(lanes, std::bit_ceil<uint64_t>(width)));
  if (k.target().isMicrocontroller || !(liesAcross(lines.from) || liesAcross(lines.to)))
    return;
  // Memory is fast only in long rows, and this block and the next must fit the level-2 cache.
  constexpr int64_t mostBlockBytes = 132 << 10, longestRowBytes = 2048;
  int64_t most =
      std::clamp<int64_t>(mostBlockBytes / sheafBytes(), 1, longestRowBytes / slotBytes());
  int64_t all = ceilDiv(width, lanes);
  sheaves = ceilDiv(all, ceilDiv(all, most));
}

Shape FftBlock::grid() const {
  Shape blocks = lines.extents;
  blocks.back() = ceilDiv(blocks.back(), sheaves * lanes);
  return blocks;
}

int64_t FftBlock::tasks() const { return product(grid()); }

std::vector<Int> FftBlock::coordinatesOf(Int task) const {
  std::vector<Int> coordinates = unflatten(tasks() == 1 ? Int(0) : task, grid());
  coordinates.back() = coordinates.back() * (sheaves * lanes);
  return coordinates;
}

bool FftBlock::liesAcross(const fft::Side &side) const {
  return side.strides.back() == side.parts() && side.growth.back() == 0;
}

Pointer FftBlock::addressOf(const fft::Side &side, const std::vector<Int> &coordinates, Int first,
                            Int count) const {
  Int element = first * side.pieceStride + side.offset;
  for (size_t axis = 0; axis < coordinates.size(); ++axis)
    element = element + coordinates[axis] * (count * side.growth[axis] + side.strides[axis]);
  return k.argument(&side == &lines.from ? fft::Stage::Source : fft::Stage::Result) +
         element * byteSize(side.kind);
}

ComplexVec FftBlock::load(Pointer slot) const {
  return {k.load(slot, ElemKind::F32, lanes), k.load(slot + slotBytes() / 2, ElemKind::F32, lanes)};
}

void FftBlock::store(Pointer slot, ComplexVec number) const {
  k.store(slot, number.re);
  k.store(slot + slotBytes() / 2, number.im);
}

Int FftBlock::index(Int position) const {
  Pointer address = k.argument(fft::Stage::Indices) + position * int64_t{sizeof(int32_t)};
  return k.asInt(k.cast(k.load(address, ElemKind::I32, 1), ElemKind::I64));
}

ComplexVec FftBlock::factor(Int position) const {
  auto part = [&](int which) {
    Pointer address = k.argument(fft::Stage::Factors) + position * 8 + 4 * which;
    return k.broadcast(k.load(address, ElemKind::F32, 1), lanes);
  };
  return {part(0), part(1)};
}

} // namespace ingot::cpu
