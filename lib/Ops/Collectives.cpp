#include "Ops/Collectives.h"

#include "Support/Arithmetic.h"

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
  int64_t total = 0;
  for (size_t device = 0; device < starts.size(); ++device) {
    require(starts[device] >= 0 && sent[device] >= 0 && received[device] >= 0 &&
                sent[device] <= operands[0].size() - starts[device],
            "the run for device {} lies outside the operand", device);
    total = checkedAdd(total, received[device]);
  }
  return {operands[0].withShape({total})};
}

} // namespace ingot
