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
  transfer.inBackground = exchange.inBackground;
  transfer.rows = exchange.rows;
  transfer.sentStride = exchange.operandStride * width;
  transfer.receivedStride = exchange.resultStride * width;
  int64_t offset = 0;
  for (size_t device = 0; device < exchange.starts.size(); ++device) {
    transfer.sent.push_back({exchange.starts[device] * width, exchange.sent[device] * width});
    if (!exchange.landings.empty())
      offset = exchange.landings[device] * width;
    transfer.received.push_back({offset, exchange.received[device] * width});
    offset += transfer.received.back().count;
  }
  return transfer;
}

void joinChunksInPlace(const Graph &graph, std::vector<Group> &groups) {
  PerValue<int> uses = countUses(graph);
  PerValue<Group *> writers(graph);
  for (Group &group : groups) {
    const Node &root = group.root();
    if (root.as<Exchange>())
      writers[root.result()] = &group;
    if (!root.as<JoinChunks>())
      continue;
    for (Value chunk : root.operands) {
      require(writers[chunk] && uses[chunk] == 1, "{} needs exchanges of its own", root.describe());
      writers[chunk]->slot = {root.result(), 0};
    }
  }
  std::erase_if(groups, [](const Group &group) { return group.root().as<JoinChunks>(); });
}

} // namespace ingot
