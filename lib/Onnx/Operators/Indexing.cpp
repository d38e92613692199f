// The operators whose choice of elements depends on indices.
#include "Onnx/Operators.h"

#include <utility>

namespace ingot::onnx {
namespace {

using enum ElemKind;

Outputs importGather(Call &call) {
  Value x = call.input(0);
  Value indices = call.input(1);
  int64_t axis = call.integer("axis", 0);
  // One known index is a slice, which fuses.
  if (indices.rank() == 0 && call.isConstant(indices)) {
    int64_t index = call.constantIntegers(indices)[0];
    return squeeze(slice(x, axis, index < 0 ? index + extent(x, axis) : index, 1), axis);
  }
  return gather(x, indices, axis);
}

std::optional<Opcode> combinerOf(Call &call) {
  const std::map<std::string, std::optional<Opcode>> combiners = {{"none", std::nullopt},
                                                                  {"add", Opcode::Add},
                                                                  {"mul", Opcode::Mul},
                                                                  {"max", Opcode::Max},
                                                                  {"min", Opcode::Min}};
  std::string name = call.text("reduction", "none");
  require(combiners.contains(name), "there is no reduction {}", quote(name));
  return combiners.at(name);
}

Outputs scatterElements(Call &call) {
  Value x = call.input(0);
  Value offsets = flatIndices(x, call.input(1), call.integer("axis", 0));
  return reshape(
      scatterRows(reshape(x, {x.type().size()}), offsets, call.input(2), combinerOf(call)),
      x.shape());
}

/// `x` with the axes that tuples of indices address merged into one, and each tuple's row in that.
std::pair<Value, Value> addressRows(Value x, Value tuples, int64_t batchAxes) {
  int64_t length = extent(tuples, -1);
  require(batchAxes >= 0 && std::cmp_less(batchAxes, tuples.rank()) &&
              std::cmp_less_equal(batchAxes + length, x.rank()),
          "the indices address more axes than the data has");
  Builder b = builderOf(x);
  Value rows = filled(b, {I64, {tuples.shape().begin(), tuples.shape().end() - 1}}, 0);
  int64_t count = 1;
  for (int64_t axis = batchAxes + length - 1; axis >= 0; --axis) {
    require(axis >= batchAxes || extent(tuples, axis) == extent(x, axis), "the batch axes differ");
    Value position = axis < batchAxes
                         ? positionsAlong(rows, axis)
                         : normalizedIndices(squeeze(slice(tuples, -1, axis - batchAxes, 1), -1),
                                             extent(x, axis));
    rows = rows + position * static_cast<double>(count);
    count *= extent(x, axis);
  }
  Shape shape = {count};
  shape.insert(shape.end(), x.shape().begin() + batchAxes + length, x.shape().end());
  return {reshape(x, shape), rows};
}

Outputs gatherND(Call &call) {
  auto [table, rows] = addressRows(call.input(0), call.input(1), call.integer("batch_dims", 0));
  return gather(table, rows, 0);
}

Outputs scatterND(Call &call) {
  auto [table, rows] = addressRows(call.input(0), call.input(1), 0);
  return reshape(scatterRows(table, rows, call.input(2), combinerOf(call)), call.input(0).shape());
}

Outputs oneHot(Call &call) {
  int64_t axis = call.integer("axis", -1);
  Value indices = unsqueeze(cast(call.input(0), I64), axis);
  int64_t depth = call.constantIntegers(reshape(cast(call.input(1), I64), {}))[0];
  Shape shape = indices.shape();
  shape[resolveAxis(axis, shape.size())] = depth;
  if (call.opset >= 11) {
    Value fromEnd = indices + static_cast<double>(depth);
    indices = select(less(indices, 0), fromEnd, indices);
  }
  Value isHot = equal(indices, positionsAlong(broadcastTo(indices, shape), axis));
  Value values = reshape(call.input(2), {2});
  Value off = slice(values, 0, 0, 1);
  return select(isHot, slice(values, 0, 1, 1), off);
}

Outputs trilu(Call &call) {
  Value x = call.input();
  Value columns = positionsAlong(x, -1);
  Value diagonal = columns - positionsAlong(x, -2);
  Operand k = call.optionalInput(1) ? Operand(reshape(call.input(1), {})) : Operand(0.0);
  Value isCut = call.flag("upper", true) ? less(diagonal, k) : greater(diagonal, k);
  return select(isCut, 0, x);
}

Outputs reverseSequence(Call &call) {
  Value x = call.input(0);
  int64_t timeAxis = call.integer("time_axis", 0);
  Value lengths = alongAxis(call.input(1), call.integer("batch_axis", 1), x.rank());
  Value times = positionsAlong(x, timeAxis);
  Value mirrored = lengths - 1 - times;
  return gatherElements(x, broadcastTo(select(less(times, lengths), mirrored, times), x.shape()),
                        timeAxis);
}

} // namespace

void addIndexing(OperatorTable &table) {
  table["Gather"] = importGather;
  table["GatherElements"] = [](Call &call) {
    return gatherElements(call.input(0), call.input(1), call.integer("axis", 0));
  };
  table["GatherND"] = gatherND;
  table["OneHot"] = oneHot;
  table["ReverseSequence"] = reverseSequence;
  table["Scatter"] = table["ScatterElements"] = scatterElements;
  table["ScatterND"] = scatterND;
  table["Trilu"] = trilu;
}

} // namespace ingot::onnx
