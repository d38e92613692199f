#include "Ops/Collectives.h"

#include "Support/Arithmetic.h"

#include <algorithm>

namespace ingot {

void Collective::evaluate(std::span<const Tensor>, std::span<Tensor>) const {
  fail(ErrorCode::Unsupported, "{} runs only on a mesh of devices", kind());
}

std::string_view AllReduce::kind() const {
  if (combiner == Opcode::Max || combiner == Opcode::Min)
    return combiner == Opcode::Max ? "AllReduceMax" : "AllReduceMin";
  return combiner == Opcode::Add ? "AllReduceSum" : "AllReduceProduct";
}

Types AllReduce::infer(const Types &operands) const {
  require(meshAxis >= 0, "the mesh has no axis {}", meshAxis);
  for (const Type &part : operands)
    require(isFloat(part.kind()) || isInteger(part.kind()), "needs real numbers, not {}",
            part.kind());
  return operands;
}

Types Exchange::infer(const Types &operands) const {
  require(meshAxis >= 0, "the mesh has no axis {}", meshAxis);
  require(!starts.empty() && sent.size() == starts.size() && received.size() == starts.size(),
          "needs a start and two counts for each device");
  require(rows > 0 && operandStride >= 0 && resultStride >= 0 &&
              landings.size() == (resultStride == 0 ? 0 : starts.size()),
          "its rows, strides and landings do not fit each other");
  auto fits = [&](int64_t start, int64_t count, int64_t stride, int64_t size) {
    int64_t span =
        stride == 0 ? count : checkedAdd(checkedMultiply(rows - 1, stride), count / rows);
    return start >= 0 && count >= 0 && count % rows == 0 && span <= size - start;
  };
  int64_t total = checkedMultiply(rows, resultStride);
  for (size_t device = 0; device < starts.size(); ++device) {
    require(fits(starts[device], sent[device], operandStride, operands[0].size()),
            "the run for device {} lies outside the operand", device);
    if (landings.empty())
      total = checkedAdd(total, received[device]);
    require(fits(landings.empty() ? 0 : landings[device], received[device], resultStride, total),
            "the run from device {} lies outside the result", device);
  }
  return {operands[0].withShape({total})};
}

Types JoinChunks::infer(const Types &operands) const {
  require(std::ranges::count(operands, operands[0]) == std::ssize(operands),
          "needs operands of one type");
  return {operands[0]};
}

void JoinChunks::evaluate(std::span<const Tensor>, std::span<Tensor>) const {
  fail(ErrorCode::Unsupported, "JoinChunks takes only the results of exchanges");
}

} // namespace ingot
