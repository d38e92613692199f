#include "Transforms/GradientRules.h"

#include "Ops/Arrays.h"
#include "Ops/Complex.h"
#include "Ops/Conv.h"
#include "Ops/ConvGradients.h"
#include "Ops/ConvTranspose.h"
#include "Ops/Fft.h"
#include "Ops/Lookup.h"
#include "Ops/Movement.h"
#include "Ops/PoolGradients.h"
#include "Ops/Reduce.h"
#include "Support/Arithmetic.h"

#include <algorithm>
#include <map>
#include <numbers>

namespace ingot {
namespace {

using At = const Backward &;

Value zerosLike(Value x) {
  Builder b = builderOf(x);
  return filled(b, x.type(), 0);
}

Value count(Value condition, Value like) { return cast(condition, like.kind()); }

Shape withRank(Shape shape, size_t rank) {
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

/// From the gradient of `x` broadcast to `shape`, to that of `x`.
Value undoBroadcast(Value g, const Shape &shape, Value x) {
  Shape own = withRank(x.shape(), shape.size());
  Shape given = withRank(g.shape(), shape.size());
  auto missing = static_cast<int64_t>(shape.size() - g.rank());
  auto extra = std::max<int64_t>(std::ssize(g.shape()) - std::ssize(x.shape()), 0);
  Shape axes;
  int64_t repeats = 1;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (axis >= missing && (axis - missing < extra || (own[axis] == 1 && given[axis] != 1)))
      axes.push_back(axis - missing);
    if (own[axis] == 1 && given[axis] == 1)
      repeats *= shape[axis];
  }
  // A sum over just the leading axes needs no reshape, which would end its kernel.
  if (bool keepsAxes = std::ssize(axes) > extra; !axes.empty()) {
    g = sum(g, axes, keepsAxes);
    if (keepsAxes)
      g = reshape(g, {g.shape().begin() + extra, g.shape().end()});
  }
  return repeats == 1 ? g : g * static_cast<double>(repeats);
}

// Elementwise

/// Zero stays zero, even where the derivative is not finite.
Value unlessZero(At at, Value gradient) { return select(equal(at.g, 0), 0, gradient); }
Value ifUsed(At at, Value gradient) { return at.mayBeUnused ? unlessZero(at, gradient) : gradient; }

Value ofMul(At at) {
  if (at.x() != at.other())
    return ifUsed(at, at.g * at.other());
  return at.index == 0 ? ifUsed(at, (at.g * 2) * at.x()) : Value();
}

Value ofDiv(At at) {
  Value quotient = at.g / at.node.operands[1];
  return ifUsed(at, at.index == 0 ? quotient : -quotient * at.y);
}

/// Against a bound, as in a ReLU, the result tells all, so the operand need not be kept.
Value ofExtreme(At at) {
  bool isMax = hasOpcode(at.node, Opcode::Max);
  auto beats = [&](Value x) { return isMax ? less(at.other(), x) : less(x, at.other()); };
  if (at.activeOperands == 1)
    return select(beats(at.y), at.g, 0);
  Value outright = select(beats(at.x()), at.g, 0);
  Value half = at.g * 0.5;
  return select(equal(at.x(), at.other()), half, outright);
}

Value ofSelect(At at) {
  Value condition = at.node.operands[0];
  return at.index == 1 ? select(condition, at.g, 0) : select(condition, 0, at.g);
}

Value ofCast(At at) {
  bool undoesWidening = hasOpcode(at.g.node(), Opcode::Cast) &&
                        operandOf(at.g).kind() == at.x().kind() &&
                        byteSize(at.g.kind()) > byteSize(at.x().kind());
  return undoesWidening ? operandOf(at.g) : cast(at.g, at.x().kind());
}

// Movement

Value ofPad(At at) {
  Value g = at.fullG();
  for (int64_t axis = 0; int64_t before : at.op<Pad>().before) {
    g = slice(g, axis, before, extent(at.x(), axis));
    ++axis;
  }
  return g;
}

Value ofSlice(At at) {
  const auto &part = at.op<Slice>();
  Value g = at.fullG();
  for (int64_t axis = 0; axis < std::ssize(part.shape); ++axis) {
    int64_t step = part.steps[axis];
    int64_t first = part.starts[axis] + std::min<int64_t>((part.shape[axis] - 1) * step, 0);
    g = step == 0 ? sum(g, {axis}, true)
                  : spread(step < 0 ? flip(g, axis) : g, axis, std::abs(step));
    g = padAxis(g, axis, first, extent(at.x(), axis) - first - extent(g, axis));
  }
  return g;
}

// Reductions

/// The gradient or the result of a Reduce, shaped to broadcast against its operand.
Value againstOperand(At at, Value reduced) {
  const auto &op = at.op<Reduce>();
  if (op.keepAxes)
    return reduced;
  Shape given = withRank(reduced.shape(), at.y.rank());
  Shape shape;
  for (auto next = given.begin(); bool isReduced : op.reducedAxes(at.x().rank()))
    if (int64_t length = isReduced ? 1 : *next++; length != 1 || !shape.empty())
      shape.push_back(length);
  return reshape(reduced, shape);
}

/// Equal extremes share the gradient.
Value ofReduceExtreme(At at) {
  Value wins = count(equal(at.x(), againstOperand(at, at.y)), at.g);
  Value winners = sum(wins, at.op<Reduce>().axes, true);
  return wins * (againstOperand(at, at.g) / winners);
}

Value withoutZeros(Value x) { return select(equal(x, 0), 1, x); }
Value zerosIn(Value x) { return count(equal(x, 0), x); }

/// The product of the factors beside `x`, from how many of all are zero and the product of the
/// rest.
Value otherFactors(Value x, Value zeros, Value rest) {
  Value quotient = rest / withoutZeros(x);
  return select(equal(zeros, zerosIn(x)), quotient, 0);
}

Value ofReduceProduct(At at) {
  const Shape &axes = at.op<Reduce>().axes;
  Value zeros = sum(zerosIn(at.x()), axes, true);
  Value others = otherFactors(at.x(), zeros, reduce(Opcode::Mul, withoutZeros(at.x()), axes, true));
  return againstOperand(at, at.g) * others;
}

Value sumsFromEnd(Value x) { return flip(accumulate(Opcode::Add, flip(x, 1), 1), 1); }

/// Dividing by x works up to the first zero. That needs the products without it, and the rest get
/// 0.
Value ofScanProduct(At at) {
  Value x = at.x();
  Value zerosSoFar = accumulate(Opcode::Add, zerosIn(x), 1);
  Value isFirstZero = equal(zerosIn(x) * zerosSoFar, 1);
  Value atZero = sumsFromEnd(at.g * accumulate(Opcode::Mul, select(isFirstZero, 1, x), 1));
  Value elsewhere = sumsFromEnd(at.g * at.y);
  return select(isFirstZero, atZero, elsewhere / withoutZeros(x));
}

// Products

Value weightsGradient(Value x, Value g, Shape size, Window window, int64_t groups) {
  return builderOf(x).graph().apply(
      ConvWeightsGradient(std::move(size), withDefaults(std::move(window), x.type()), groups),
      {x, g});
}

Value ofMatMul(At at) {
  Builder b = builderOf(at.g);
  Value g = at.fullG();
  if (at.index == 0)
    return b.matmul(g, moveAxis(at.other(), -1, -2));
  if (at.x().rank() > 2)
    return b.matmul(moveAxis(at.other(), -1, -2), g);
  // All rows share the weights, as the pixels of a 1x1 convolution do.
  auto asImages = [](Value x) {
    return reshape(x, {extent(x, 0), product(spatialPart(x.shape())), extent(x, -1)});
  };
  Value images = asImages(g);
  return reshape(weightsGradient(images, asImages(at.other()), {1}, {}, 1), at.x().shape());
}

Value ofConv(At at) {
  const auto &conv = at.op<Conv>();
  Shape size = spatialPart(at.x().shape());
  return at.index == 0 ? convTranspose(at.fullG(), at.other(), conv.window, conv.groups, size)
                       : weightsGradient(at.other(), at.fullG(), size, conv.window, conv.groups);
}

Value ofConvWeightsGradient(At at) {
  const auto &op = at.op<ConvWeightsGradient>();
  Shape size = spatialPart(at.x().shape());
  return at.index == 0 ? convTranspose(at.other(), at.fullG(), op.window, op.groups, size)
                       : builderOf(at.g).conv(at.other(), at.fullG(), op.window, op.groups);
}

Value ofPool(At at) {
  Shape size = spatialPart(at.x().shape());
  return at.node.as<MaxPool>() ? maxPoolGradient(at.op<Pool>(), at.fullG(), at.kept, size)
                               : sumPoolGradient(at.op<Pool>(), at.fullG(), size);
}

/// The conjugate transpose of the transform's matrix is that of the other direction.
Value ofFft(At at) {
  Fft adjoint = at.op<Fft>();
  adjoint.inverse = !adjoint.inverse;
  std::swap(adjoint.operandCuts, adjoint.resultCuts);
  return builderOf(at.g).graph().apply(adjoint, {at.fullG()});
}

// Lookups

Value ofGather(At at) {
  const Shape &shape = at.x().shape();
  Builder b = builderOf(at.g);
  Value zeros = filled(b, at.x().type().withShape({shape[1], shape[0], shape[2]}), 0);
  return moveAxis(scatterRows(zeros, at.other(), moveAxis(at.fullG(), 1, 0), Opcode::Add), 0, 1);
}

/// From something for each row of a Scatter's result, to the same for each row of the operand.
Value atOwnRows(At at, Value byRow) {
  return at.index == 0 ? byRow : gather(byRow, at.node.operands[1], 0);
}

/// Combines what `term` makes of a Scatter's rows and of its updates.
Value scatterTerms(At at, Opcode combiner, Value (*term)(Value)) {
  const Values &operands = at.node.operands;
  Value rows = term(operands[0]);
  return scatterRows(rows, operands[1], term(operands[2]), combiner);
}

/// Of the updates to one row, only the last counts.
Value ofScatter(At at) {
  Value rows = at.node.operands[1];
  if (at.index == 0)
    return scatterRows(at.fullG(), rows, zerosLike(at.node.operands[2]));
  Builder b = builderOf(rows);
  Value turns = positionsAlong(rows, 0);
  Value lastTurns = scatterRows(filled(b, {ElemKind::I64, {extent(at.y, 0)}}, 0), rows, turns);
  Value isLast = unsqueeze(equal(atOwnRows(at, lastTurns), turns), 1);
  return select(isLast, atOwnRows(at, at.fullG()), 0);
}

Value ofScatterMul(At at) {
  Value zeros = atOwnRows(at, scatterTerms(at, Opcode::Add, zerosIn));
  Value rest = atOwnRows(at, scatterTerms(at, Opcode::Mul, withoutZeros));
  Value others = otherFactors(at.x(), zeros, rest);
  return atOwnRows(at, at.fullG()) * others;
}

/// Equal extremes share the gradient.
Value ofScatterExtreme(At at) {
  const Values &operands = at.node.operands;
  Value rowWins = count(equal(operands[0], at.y), at.g);
  Value updateWins = count(equal(operands[2], gather(at.y, operands[1], 0)), at.g);
  Value shares = at.g / scatterRows(rowWins, operands[1], updateWins, Opcode::Add);
  return (at.index == 0 ? rowWins : updateWins) * atOwnRows(at, shares);
}

using Rules = std::map<std::string_view, Value (*)(At)>;

/// By operator kind. For an elementwise one, `operandGradient` then undoes the broadcasting.
const Rules &rules() {
  // clang-format off
  static const Rules all = {
      {"Add",    [](At at) { return at.g; }},
      {"Sub",    [](At at) { return at.index == 0 ? at.g : -at.g; }},
      {"Mul",    ofMul},
      {"Div",    ofDiv},
      {"Max",    ofExtreme},
      {"Min",    ofExtreme},
      {"Neg",    [](At at) { return -at.g; }},
      {"Abs",    [](At at) { return at.g * sign(at.x()); }},
      {"Sqrt",   [](At at) { return ifUsed(at, at.g * 0.5 / at.y); }},
      {"Exp",    [](At at) { return unlessZero(at, at.g * at.y); }}, // It overflows in a sigmoid.
      {"Log",    [](At at) { return ifUsed(at, at.g / at.x()); }},
      {"Sin",    [](At at) { return at.g * cos(at.x()); }},
      {"Cos",    [](At at) { return at.g * -sin(at.x()); }},
      {"Atan",   [](At at) { return at.g / (1 + at.x() * at.x()); }},
      {"Tanh",   [](At at) { return at.g * (1 - at.y * at.y); }},
      {"Erf",    [](At at) { return at.g * (exp(-at.x() * at.x()) * (2 * std::numbers::inv_sqrtpi)); }},
      {"Round",  [](At) { return Value(); }},
      {"Floor",  [](At) { return Value(); }},
      {"Select", ofSelect},
      {"Cast",   ofCast},

      {"Reshape",   [](At at) { return at.g.rank() == 0 ? at.g : reshape(at.fullG(), at.x().shape()); }},
      {"Transpose", [](At at) { return transpose(at.fullG(), at.op<Transpose>().inverse()); }},
      {"Broadcast", [](At at) { return undoBroadcast(at.g, at.y.shape(), at.x()); }},
      {"Pad",       ofPad},
      {"Slice",     ofSlice},
      {"Concat",    [](At at) { return partOf(at.node, at.index, at.fullG()); }},

      {"ReduceSum",     [](At at) { return againstOperand(at, at.g); }},
      {"ReduceProduct", ofReduceProduct},
      {"ReduceMax",     ofReduceExtreme},
      {"ReduceMin",     ofReduceExtreme},
      {"ScanSum",       [](At at) { return sumsFromEnd(at.fullG()); }},
      {"ScanProduct",   ofScanProduct},

      {"MatMul",              ofMatMul},
      {"Conv",                ofConv},
      {"ConvWeightsGradient", ofConvWeightsGradient},
      {"MaxPool",             ofPool},
      {"SumPool",             ofPool},

      {"Fft",         ofFft},
      {"Reinterpret", [](At at) { return reinterpret(at.fullG()); }},

      {"Gather",     ofGather},
      {"Scatter",    ofScatter},
      {"ScatterAdd", [](At at) { return atOwnRows(at, at.fullG()); }},
      {"ScatterMul", ofScatterMul},
      {"ScatterMax", ofScatterExtreme},
      {"ScatterMin", ofScatterExtreme},
  };
  // clang-format on
  return all;
}

} // namespace

Value Backward::fullG() const { return broadcastTo(g, y.shape()); }

bool hasGradientRule(const Node &node) { return rules().contains(node.op->kind()); }

Value keepForGradient(const Node &node) {
  const auto *pool = node.as<MaxPool>();
  return pool ? winningTaps(*pool, node.operands[0], node.result()) : Value();
}

Value partOf(const Node &concat, size_t index, Value whole) {
  int64_t axis = concat.as<Concat>()->axis;
  int64_t start = 0;
  for (Value part : std::span(concat.operands).first(index))
    start += extent(part, axis);
  return slice(whole, axis, start, extent(concat.operands[index], axis));
}

Value operandGradient(const Backward &at) {
  Value gradient = rules().at(at.node.op->kind())(at);
  return gradient && at.node.as<Elementwise>() ? undoBroadcast(gradient, at.y.shape(), at.x())
                                               : gradient;
}

} // namespace ingot
