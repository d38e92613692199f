#include "Lowering/Transfers.h"

#include "Ops/Collectives.h"

namespace ingot {
namespace {

Transfer::Combiner combinerFor(Opcode opcode) {
  using enum Transfer::Combiner;
  if (opcode == Opcode::Max || opcode == Opcode::Min)
    return opcode == Opcode::Max ? Max : Min;
  return opcode == Opcode::Add ? Sum : Product;
}

} // namespace

std::optional<Transfer> transferFor(const Node &node) {
  const auto *collective = node.as<Collective>();
  if (!collective)
    return std::nullopt;
  Transfer transfer;
  transfer.types = typesOf(node.operands);
  transfer.meshAxis = collective->meshAxis;
  if (const auto *allReduce = node.as<AllReduce>()) {
    transfer.kind = Transfer::Kind::AllReduce;
    transfer.combiner = combinerFor(allReduce->combiner);
    transfer.inBackground = allReduce->inBackground;
    return transfer;
  }
  const Exchange &exchange = *node.as<Exchange>();
  transfer.kind = Transfer::Kind::Exchange;
  int64_t width = byteSize(node.result().kind());
  int64_t offset = 0;
  for (size_t device = 0; device < exchange.starts.size(); ++device) {
    transfer.sent.push_back({exchange.starts[device] * width, exchange.sent[device] * width});
    transfer.received.push_back({offset, exchange.received[device] * width});
    offset += transfer.received.back().count;
  }
  return transfer;
}

} // namespace ingot
