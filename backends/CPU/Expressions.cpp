#include "CPU/Expressions.h"

#include "CPU/Conversions.h"
#include "CPU/Math.h"

#include <algorithm>

namespace ingot::cpu {
namespace {

class Evaluator {
public:
  Evaluator(Emitter &k, const Positions &positions, std::optional<Vec> accumulator)
      : k_(k), positions_(positions), accumulator_(accumulator) {}

  Vec run(const Expression &expression) {
    for (const Term &term : expression)
      values_.push_back(
          std::visit([&](const auto &form) { return emit(form, term.kind); }, term.form));
    return values_.back();
  }

private:
  Vec literal(double number, ElemKind kind) {
    return k_.constant(registerKind(kind), positions_.lanes,
                       Tensor::fromValues({kind, {}}, {number}).toValues()[0]);
  }

  bool differByLane(const std::vector<Bound> &bounds) const {
    return std::ranges::any_of(
        bounds, [&](const Bound &bound) { return bound.position.strides[positions_.axis] != 0; });
  }

  Condition holds(const std::vector<Bound> &bounds, int lane) {
    Condition all = k_.always();
    for (const Bound &bound : bounds)
      all = k_.both(all, k_.within(positions_.at(bound.position, lane), bound.extent));
    return all;
  }

  /// Where a bound fails, it reads the start of the buffer.
  Vec loadFrom(const Term::Load &load, ElemKind kind, int lane, int lanes) {
    Condition isInside = holds(load.bounds, lane);
    Int element = k_.select(isInside, positions_.at(load.address, lane), 0);
    return k_.load(k_.argument(load.argument) + element * byteSize(kind), memoryKind(kind), lanes);
  }

  Vec emit(const Term::Literal &form, ElemKind kind) { return literal(form.value, kind); }

  Vec emit(const Term::Accumulator &, ElemKind) { return *accumulator_; }

  Vec emit(const Term::Load &load, ElemKind kind) {
    int64_t stride = load.address.strides[positions_.axis];
    bool isUniform = !differByLane(load.bounds);
    if (isUniform && stride == 0)
      return k_.broadcast(fromMemory(loadFrom(load, kind, 0, 1), kind), positions_.lanes);
    if (isUniform && stride == 1)
      return fromMemory(loadFrom(load, kind, 0, positions_.lanes), kind);
    Vec gathered = k_.constant(memoryKind(kind), positions_.lanes, 0);
    for (int lane = 0; lane < positions_.lanes; ++lane)
      gathered = k_.insert(gathered, lane, loadFrom(load, kind, lane, 1));
    return fromMemory(gathered, kind);
  }

  Vec emit(const Term::Apply &apply, ElemKind kind) {
    Vec a = values_[apply.operands.front()];
    Vec b = values_[apply.operands.back()];
    if (apply.opcode == Opcode::Select)
      return k_.select(isEqual(a, k_.constantLike(a, 0)), b, values_[apply.operands[1]]);
    return apply.opcode == Opcode::Cast ? convertValue(a, kind) : emitOpcode(apply.opcode, a, b);
  }

  Vec emit(const Term::Guard &guard, ElemKind kind) {
    Vec isInside = k_.mask(holds(guard.bounds, 0), positions_.lanes);
    for (int lane = 1; differByLane(guard.bounds) && lane < positions_.lanes; ++lane)
      isInside = k_.insert(isInside, lane, k_.mask(holds(guard.bounds, lane), 1));
    return k_.select(isInside, values_[guard.operand], literal(guard.fill, kind));
  }

  Emitter &k_;
  const Positions &positions_;
  std::optional<Vec> accumulator_;
  std::vector<Vec> values_;
};

} // namespace

Int Positions::at(const Affine &affine, int lane) const {
  Int sum = affine.offset + lane * affine.strides[axis];
  for (size_t index = 0; index < coordinates.size(); ++index)
    sum = sum + coordinates[index] * affine.strides[index];
  return sum;
}

std::vector<Int> unflatten(Int flat, std::span<const int64_t> extents) {
  std::vector<Int> coordinates(extents.size(), 0);
  for (size_t axis = extents.size(); axis-- > 1; flat = flat / extents[axis])
    coordinates[axis] = flat % extents[axis];
  if (!extents.empty())
    coordinates[0] = flat;
  return coordinates;
}

Vec evaluate(Emitter &k, const Expression &expression, const Positions &positions,
             std::optional<Vec> accumulator) {
  return Evaluator(k, positions, accumulator).run(expression);
}

void storeResult(Emitter &k, const LoopNest &nest, const Positions &positions, Int offset,
                 std::optional<Vec> accumulator) {
  ElemKind kind = nest.result.back().kind;
  Vec stored = toMemory(evaluate(k, nest.result, positions, accumulator), kind);
  k.store(k.argument(nest.resultArgument) + offset * byteSize(kind), stored);
}

void forEachVector(Emitter &k, int64_t count, int width, FunctionRef<void(Int, int)> body) {
  int64_t whole = count - count % width;
  k.loop(0, whole, width, [&](Int first) { body(first, width); });
  if (whole < count)
    body(whole, static_cast<int>(count - whole));
}

} // namespace ingot::cpu
