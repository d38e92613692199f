#include "Ops/PoolGradients.h"

#include "Ops/Arrays.h"
#include "Ops/ConvTranspose.h"
#include "Ops/Movement.h"
#include "Support/Arithmetic.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace ingot {
namespace {

/// It also holds the number after the last tap's, which stands for none.
ElemKind tapKind(const Pool &pool) {
  return product(pool.size) < 256 ? ElemKind::U8 : ElemKind::I32;
}

Value padded(Value x, const Shape &before, const Shape &after, double fill) {
  return before == Shape(x.rank()) && after == before ? x
                                                      : builderOf(x).pad(x, before, after, fill);
}

Slice wholeOf(Value x) {
  Slice whole;
  whole.starts = Shape(x.rank());
  whole.steps = Shape(x.rank(), 1);
  whole.shape = x.shape();
  return whole;
}

Value sliced(Value x, const Slice &part) {
  return part.shape == x.shape() ? x : builderOf(x).graph().apply(part, {x});
}

/// What one tap of each window holds, with NaN for padding. Unset if that is all it ever holds.
/// Padding comes last, since taps that shared a padded x would have it stored.
Value underTap(const Pool &pool, Value x, const Shape &result, const Index &tap) {
  Slice inside = wholeOf(x);
  Shape before(x.rank()), after(x.rank());
  for (size_t axis = 1; axis <= tap.size(); ++axis) {
    int64_t stride = pool.window.strides[axis - 1];
    int64_t offset =
        tap[axis - 1] * pool.window.dilations[axis - 1] - pool.window.padsBefore[axis - 1];
    int64_t first = ceilDiv(std::max<int64_t>(-offset, 0), stride);
    int64_t end =
        std::min(ceilDiv(std::max<int64_t>(x.shape()[axis] - offset, 0), stride), result[axis]);
    if (first >= end)
      return {};
    inside.starts[axis] = first * stride + offset;
    inside.steps[axis] = end - first > 1 ? stride : 1;
    inside.shape[axis] = end - first;
    before[axis] = first;
    after[axis] = result[axis] - end;
  }
  return padded(sliced(x, inside), before, after, NAN);
}

/// Tap t of window w reads position (w + shift) * stride + phase. For each shift, this has the
/// number of the tap that reaches each phase.
std::map<Index, std::vector<double>> tapsByShift(const Pool &pool) {
  const Window &window = pool.window;
  std::map<Index, std::vector<double>> tables;
  double number = 0;
  forEachIndex(pool.size, [&](const Index &tap) {
    Index shift, phase;
    for (size_t axis = 0; axis < tap.size(); ++axis) {
      int64_t stride = window.strides[axis];
      int64_t offset = tap[axis] * window.dilations[axis] - window.padsBefore[axis];
      phase.push_back((offset % stride + stride) % stride);
      shift.push_back((offset - phase.back()) / stride);
    }
    std::vector<double> &table = tables[shift];
    table.resize(product(window.strides), static_cast<double>(product(pool.size)));
    table[dot(phase, stridesOf(window.strides))] = number++;
  });
  return tables;
}

/// From a value for each window to [batch, positions, phases, positions, phases..., channels].
/// A step of 0 repeats it for each phase: unlike a Broadcast, that fuses with what it reads.
Value shiftedToPhases(Value x, const Index &shift, const Shape &strides, const Shape &size) {
  for (int64_t axis = std::ssize(size); axis > 0; --axis)
    x = unsqueeze(x, axis + 1);
  Slice part = wholeOf(x);
  Shape before(x.rank()), after(x.rank());
  for (size_t axis = 0; axis < size.size(); ++axis) {
    size_t positions = 2 * axis + 1;
    part.shape[positions] = ceilDiv(size[axis], strides[axis]);
    part.starts[positions] = std::max<int64_t>(-shift[axis], 0);
    before[positions] = std::max<int64_t>(shift[axis], 0);
    after[positions] =
        std::max<int64_t>(part.shape[positions] - shift[axis] - x.shape()[positions], 0);
    part.shape[positions + 1] = strides[axis];
    part.steps[positions + 1] = 0;
  }
  return sliced(padded(x, before, after, 0), part);
}

/// Each position adds up the gradients of the windows over it, or of those that it has won.
Value gatherWindows(const Pool &pool, Value gradient, Value winners, const Shape &size) {
  Builder b = builderOf(gradient);
  const Shape &strides = pool.window.strides;
  Shape alongPhases;
  for (int64_t stride : strides)
    alongPhases.insert(alongPhases.end(), {stride, 1});
  Value total;
  for (const auto &[shift, table] : tapsByShift(pool)) {
    Value taps = b.constant(Tensor::fromValues({tapKind(pool), alongPhases}, table));
    Value counts = winners ? equal(shiftedToPhases(winners, shift, strides, size), taps)
                           : less(taps, static_cast<double>(product(pool.size)));
    Value share = select(counts, shiftedToPhases(gradient, shift, strides, size), 0);
    total = total ? total + share : share;
  }
  return mergePhases(total, strides, size);
}

} // namespace

Value winningTaps(const Pool &pool, Value x, Value result) {
  Builder b = builderOf(x);
  int64_t taps = product(pool.size);
  Value winners = b.scalar(tapKind(pool), static_cast<double>(taps));
  for (int64_t tap = taps; tap-- > 0;)
    if (Value elements = underTap(pool, x, result.shape(), unflatten(tap, pool.size)))
      winners = select(equal(elements, result), static_cast<double>(tap), winners);
  return broadcastTo(winners, result.shape());
}

Value maxPoolGradient(const Pool &pool, Value gradient, Value winners, const Shape &size) {
  return gatherWindows(pool, gradient, winners, size);
}

Value sumPoolGradient(const Pool &pool, Value gradient, const Shape &size) {
  if (product(pool.window.strides) > 1)
    return gatherWindows(pool, gradient, {}, size);
  Window mirrored{.dilations = pool.window.dilations};
  for (size_t axis = 0; axis < size.size(); ++axis) {
    int64_t span = (pool.size[axis] - 1) * pool.window.dilations[axis];
    padOrCut(gradient, mirrored, span - pool.window.padsBefore[axis],
             span - pool.window.padsAfter[axis]);
  }
  return sumPool(gradient, pool.size, mirrored);
}

} // namespace ingot
