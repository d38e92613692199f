#include "GPU/Conv/Pairs.h"

#include "Ops/Elementwise.h"

#include <algorithm>

namespace ingot::gpu {
namespace {

/// Windows would double the registers that the copies need.
bool canBePaired(const Group &group) {
  const auto *conv = group.anchor ? group.anchor->as<GpuConv>() : nullptr;
  return conv && conv->problem.taps() == 1 && !conv->problem.isPadded() &&
         conv->problem.groups == 1 && !conv->problem.weightsPerImage &&
         std::ranges::count_if(
             group.members, [](auto member) { return member.node->template as<GpuConv>(); }) == 1;
}

/// The one member that reads `value`, at the position being written. Null if it is otherwise.
const Node *onlyUser(const Group &group, Value value) {
  const Node *user = nullptr;
  for (const auto &[node, consumer] : group.members)
    for (Value operand : node->operands)
      if (operand == value && (std::exchange(user, node) || consumer || !node->as<Elementwise>()))
        return nullptr;
  return value.shape() == group.root().result().shape() ? user : nullptr;
}

void join(Group &group, const Group &earlier) {
  Value passed = earlier.root().result();
  auto isRead = [&](Value value) { return earlier.argumentFor(value) < earlier.operands.size(); };
  std::erase_if(group.overwritable, [&](Value value) { return value == passed || isRead(value); });
  std::erase_if(group.operands, [&](Value value) { return value == passed || isRead(value); });
  group.operands.insert(group.operands.begin(), earlier.operands.begin(), earlier.operands.end());
  group.members.insert(group.members.end(), earlier.members.begin(), earlier.members.end());
  std::ranges::sort(group.members, {}, [](const Group::Member &member) { return member.node->id; });
  group.anchor = group.anchor->id < earlier.anchor->id ? group.anchor : earlier.anchor;
}

/// The last value that `sums` reaches through additions alone, with no other use on the way.
Value totalWith(const Group &group, Value sums) {
  while (const Node *user = onlyUser(group, sums)) {
    if (!hasOpcode(*user, Opcode::Add))
      break;
    sums = user->result();
  }
  return sums;
}

} // namespace

std::vector<Group> pairProducts(const Graph &graph, std::vector<Group> groups,
                                FunctionRef<bool(ElemKind)> isWanted) {
  PerValue<int> uses = countUses(graph);
  PerValue<Group *> waiting(graph);
  for (Group &group : groups) {
    if (!canBePaired(group) || !isWanted(group.anchor->operands[0].kind()))
      continue;
    auto partner = std::ranges::find_if(group.operands, [&](Value value) {
      return waiting[value] && uses[value] == 1 && onlyUser(group, value) &&
             waiting[value]->anchor->operands[0].kind() == group.anchor->operands[0].kind();
    });
    if (partner != group.operands.end())
      join(group, std::exchange(*waiting[*partner], {}));
    else if (!group.slot)
      waiting[group.root().result()] = &group;
  }
  std::erase_if(groups, [](const Group &group) { return group.members.empty(); });
  return groups;
}

bool needsTwoSums(const ConvStep &step) {
  std::vector<ConvStep> products = step.products();
  return products.size() > 1 &&
         (step.problem().isInteger() || totalWith(step.group, products[0].conv->result()) !=
                                            totalWith(step.group, products[1].conv->result()));
}

} // namespace ingot::gpu
