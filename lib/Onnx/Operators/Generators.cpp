// The operators that make a tensor from a description.
#include "Onnx/Operators.h"

#include <cmath>
#include <numbers>

namespace ingot::onnx {
namespace {

using enum ElemKind;

Value countTo(Call &call, int64_t count, ElemKind kind) {
  return cast(positionsAlong(filled(call.b, {I64, {count}}, 0), 0), kind);
}

Outputs constant(Call &call) {
  if (call.has("value_float"))
    return call.b.scalar(F32, call.real("value_float"));
  if (call.has("value_floats"))
    return constantVector(call.b, F32, call.reals("value_floats"));
  if (call.has("value_int"))
    return reshape(indexVector(call.b, {call.integer("value_int")}), {});
  if (call.has("value_ints"))
    return indexVector(call.b, call.integers("value_ints"));
  if (!call.has("value"))
    unsupported("a constant that is sparse or of strings");
  return call.b.constant(call.tensor("value"));
}

Outputs constantOfShape(Call &call) {
  Value element = call.has("value") ? call.b.constant(call.tensor("value")) : call.b.scalar(F32, 0);
  return broadcastTo(reshape(element, {}), call.constantIntegers(call.input()));
}

Outputs range(Call &call) {
  double distance = call.constantNumber(call.input(1)) - call.constantNumber(call.input(0));
  double count = std::ceil(distance / call.constantNumber(call.input(2)));
  require(std::abs(count) < 0x1p48, "the range has no end");
  ElemKind kind = call.input(0).kind();
  ElemKind wide = isFloat(kind) ? F64 : I64;
  Value steps = countTo(call, static_cast<int64_t>(std::max(count, 0.0)), wide);
  steps = steps * cast(reshape(call.input(2), {}), wide);
  return cast(steps + cast(reshape(call.input(0), {}), wide), kind);
}

Outputs eyeLike(Call &call) {
  Value like = call.input();
  require(like.rank() == 2, "needs a matrix");
  Value columns = positionsAlong(like, 1);
  Value diagonal = columns - positionsAlong(like, 0);
  return cast(equal(diagonal, static_cast<double>(call.integer("k", 0))),
              call.kind("dtype", like.kind()));
}

/// The sum of weights[i] * cos(i * angle), as the angle goes once round.
Value cosineWindow(Call &call, const std::vector<double> &weights) {
  int64_t size = call.constantIntegers(reshape(call.input(), {}))[0];
  Value angle = countTo(call, size, F64);
  angle = angle * (2 * std::numbers::pi /
                   static_cast<double>(call.flag("periodic", true) ? size : size - 1));
  Value window = call.b.scalar(F64, weights[0]);
  for (size_t harmonic = 1; harmonic < weights.size(); ++harmonic)
    window = window + weights[harmonic] * cos(angle * static_cast<double>(harmonic));
  return cast(window, call.kind("output_datatype", F32));
}

} // namespace

void addGenerators(OperatorTable &table) {
  table["BlackmanWindow"] = [](Call &call) { return cosineWindow(call, {0.42, -0.5, 0.08}); };
  table["Constant"] = constant;
  table["ConstantOfShape"] = constantOfShape;
  table["EyeLike"] = eyeLike;
  table["HammingWindow"] = [](Call &call) { return cosineWindow(call, {25.0 / 46, -21.0 / 46}); };
  table["HannWindow"] = [](Call &call) { return cosineWindow(call, {0.5, -0.5}); };
  table["Range"] = range;
}

} // namespace ingot::onnx
