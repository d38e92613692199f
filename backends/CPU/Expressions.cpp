#include "CPU/Expressions.h"

#include "CPU/Conversions.h"
#include "CPU/Math.h"

#include <algorithm>
#include <cmath>

namespace ingot::cpu {
namespace {

Pointer bufferOf(Emitter &k, const Positions &positions, size_t argument) {
  return positions.buffers.empty() ? k.argument(argument) : positions.buffers[argument];
}

Pointer sumAt(Emitter &k, const LoopNest &nest, const LoopNest::Sum &sum, Int part, Int column) {
  return k.argument(sum.argument) + (part * nest.extents.back() + column) * byteSize(ElemKind::F32);
}

class Evaluator {
public:
  Evaluator(Emitter &k, const Expression &expression, const Positions &positions,
            std::optional<Vec> accumulator)
      : k_(k), expression_(expression), positions_(positions), accumulator_(accumulator) {}

  Vec run() {
    for (const Term &term : expression_)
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
    return k_.load(bufferOf(k_, positions_, load.argument) + element * byteSize(kind),
                   memoryKind(kind), lanes);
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
    return apply.opcode == Opcode::Cast ? emitCast(apply.operands[0], kind)
                                        : emitOpcode(apply.opcode, a, b);
  }

  /// The two casts of requantization have shorter forms, with the same bits.
  Vec emitCast(size_t source, ElemKind kind) {
    using enum ElemKind;
    ElemKind from = expression_[source].kind;
    if (const auto *round = applying(Opcode::Round, source))
      if (from == F32 && kind == U8 && (k_.target().roundsToEven || k_.target().isMicrocontroller))
        return roundToBytes(values_[round->operands[0]]);
    if (const auto *narrowing = applying(Opcode::Cast, source))
      if (size_t wide = narrowing->operands[0]; from == U8 && kind == F32 && isWholeF32(wide))
        return clampToRange(values_[wide], U8);
    return convertValue(values_[source], kind);
  }

  const Term::Apply *applying(Opcode opcode, size_t term) const {
    const auto *apply = std::get_if<Term::Apply>(&expression_[term].form);
    return apply && apply->opcode == opcode ? apply : nullptr;
  }

  bool isWholeF32(size_t term) const {
    if (const auto *sum = applying(Opcode::Add, term))
      return applying(Opcode::Round, sum->operands[0]) && isWholeF32(sum->operands[1]);
    const auto *literal = std::get_if<Term::Literal>(&expression_[term].form);
    bool isWhole = literal ? literal->value == std::trunc(literal->value)
                           : applying(Opcode::Round, term) != nullptr;
    return isWhole && expression_[term].kind == ElemKind::F32;
  }

  Vec emit(const Term::Guard &guard, ElemKind kind) {
    Vec isInside = k_.mask(holds(guard.bounds, 0), positions_.lanes);
    for (int lane = 1; differByLane(guard.bounds) && lane < positions_.lanes; ++lane)
      isInside = k_.insert(isInside, lane, k_.mask(holds(guard.bounds, lane), 1));
    return k_.select(isInside, values_[guard.operand], literal(guard.fill, kind));
  }

  Emitter &k_;
  const Expression &expression_;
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
  return Evaluator(k, expression, positions, accumulator).run();
}

void storeResult(Emitter &k, const LoopNest &nest, const Positions &positions, Int offset,
                 std::optional<Vec> accumulator) {
  ElemKind kind = nest.result.back().kind;
  Vec stored = toMemory(evaluate(k, nest.result, positions, accumulator), kind);
  if (!nest.sums.empty()) // Before the store, which may replace one of their operands.
    addToSums(k, nest, positions, fromMemory(stored, kind));
  if (nest.resultAddress)
    offset = positions.at(*nest.resultAddress);
  k.store(bufferOf(k, positions, nest.resultArgument) + offset * byteSize(kind), stored);
}

void clearSums(Emitter &k, const LoopNest &nest, Int part, Int firstColumn, int64_t columns) {
  for (const LoopNest::Sum &sum : nest.sums)
    forEachVector(k, columns, k.target().lanesOf(sizeof(float)), [&](Int first, int lanes) {
      k.store(sumAt(k, nest, sum, part, firstColumn + first), k.constant(ElemKind::F32, lanes, 0));
    });
}

void addToSums(Emitter &k, const LoopNest &nest, const Positions &positions,
               std::optional<Vec> result) {
  for (const LoopNest::Sum &sum : nest.sums) {
    Vec element = evaluate(k, sum.element, positions, result);
    Pointer total = sumAt(k, nest, sum, positions.part, positions.coordinates.back());
    k.store(total, k.load(total, element.kind, element.lanes) + element);
  }
}

void forEachVector(Emitter &k, int64_t count, int width, FunctionRef<void(Int, int)> body) {
  int64_t whole = count - count % width;
  k.loop(0, whole, width, [&](Int first) { body(first, width); });
  if (whole < count)
    body(whole, static_cast<int>(count - whole));
}

} // namespace ingot::cpu
