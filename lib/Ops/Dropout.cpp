#include "Ops/Dropout.h"

#include "Ops/Arrays.h"

#include <cmath>

namespace ingot {
namespace {

using enum ElemKind;

Value shiftedRight(Value x, double bits) { return apply(Opcode::ShiftRight, {x, bits}); }

/// MurmurHash3's finalizer: each bit of a u32 affects all the others.
Value mixed(Value x) {
  x = (x ^ shiftedRight(x, 16)) * 0x85ebca6b;
  x = (x ^ shiftedRight(x, 13)) * 0xc2b2ae35;
  return x ^ shiftedRight(x, 16);
}

/// 0, 1, 2 and so on, as u32.
Value counting(Builder &b, const Shape &shape) {
  Tensor numbers({U32, shape});
  for (uint32_t next = 0; uint32_t &number : numbers.elements<uint32_t>())
    number = next++;
  return b.constant(numbers);
}

/// Each row has a key of its own, so that no constant is larger than a row.
Value randomBits(Builder &b, const Shape &shape, const Values &counters) {
  constexpr double golden = 0x9e3779b9; // `mixed` leaves 0 as it is.
  Value key = b.scalar(U32, 0);
  for (Value counter : counters)
    key = mixed((key ^ cast(counter, U32)) + golden);
  if (shape.empty())
    return key;
  Value rows = alongAxis(counting(b, {shape[0]}), 0, shape.size());
  Value columns = mixed(counting(b, {shape.begin() + 1, shape.end()}) + golden);
  return mixed(mixed(key + rows * golden) ^ columns);
}

} // namespace

Values Dropout::decompose(Builder &, const Values &operands) const {
  requireFloat(operands[0].type());
  require(rate >= 0 && rate <= 1, "the rate is {}, and must lie between 0 and 1", rate);
  return operands;
}

Value Dropout::whileTraining(Value x, const Values &counters) const {
  if (rate == 0)
    return x;
  Builder b = builderOf(x);
  Value draw = shiftedRight(randomBits(b, x.shape(), counters), 8);
  Value isDropped = less(draw, std::round(rate * 0x1p24));
  return select(isDropped, 0, x) * (rate < 1 ? 1 / (1 - rate) : 1);
}

Value Builder::dropout(Value x, double rate) { return graph_.apply(Dropout(rate), {x}); }

} // namespace ingot
