#include "Lowering/ColumnSums.h"

#include "IR/Rewrite.h"
#include "Lowering/Program.h"
#include "Ops/Arrays.h"
#include "Ops/Movement.h"
#include "Ops/Reduce.h"
#include "Support/Arithmetic.h"

#include <algorithm>
#include <utility>

namespace ingot {
namespace {

/// Short enough for f32's digits.
constexpr int64_t mostRowsPerPart = 256;

int64_t rowsOf(Value x) { return x.type().size() / x.shape().back(); }

bool isLongColumnSum(const Node &node) {
  const auto *reduce = node.as<Reduce>();
  if (!reduce || reduce->combiner != Opcode::Add)
    return false;
  Value x = node.operands[0];
  constexpr int64_t fewestColumns = 8;
  if (x.kind() != ElemKind::F32 || x.rank() < 2 || x.shape().back() < fewestColumns)
    return false;
  std::vector<bool> reduced = reduce->reducedAxes(x.rank());
  return !reduced.back() && node.result().type().size() == x.shape().back() &&
         rowsOf(x) > mostRowsPerPart;
}

/// For each node, the latest kernel that is not elementwise and reaches it through elementwise
/// nodes of its shape, if there is one.
std::vector<const Node *> findSources(const Graph &graph) {
  std::vector<const Node *> sources(graph.size());
  for (const Node &node : graph.nodes()) {
    const Node *&source = sources[node.id];
    if (!node.as<Elementwise>()) {
      source = needsKernel(node) ? &node : nullptr;
      continue;
    }
    for (Value operand : node.operands)
      if (const Node *other = sources[operand.node().id];
          other && operand.shape() == node.result().shape() && (!source || other->id > source->id))
        source = other;
  }
  return sources;
}

/// Whether it reads what has the shape of its rows only at the position being summed.
bool isSumOfElementwise(const Group &group) {
  return group.root().as<ColumnSums>() &&
         std::ranges::all_of(
             std::span(group.members).first(group.members.size() - 1),
             [](const Group::Member &member) { return member.node->as<Elementwise>() != nullptr; });
}

bool canCarry(const Group &carrier, const Group &sum, PartsOfAnchor partsOf) {
  const Node &root = carrier.root();
  const Shape &shape = sum.root().operands[0].shape();
  // Such as a concatenation that is written in place: a slice of the program may have to make it.
  auto comesLater = [&](Value x) {
    const Node &source = storageOf(x).node();
    return needsKernel(source) && source.id > root.id;
  };
  if (std::ranges::any_of(sum.operands, comesLater))
    return false;
  if (root.as<ColumnSums>())
    return root.operands[0].shape() == shape && root.result().type() == sum.root().result().type();
  int64_t parts = sum.root().as<ColumnSums>()->parts;
  auto isReshapedResult = [&](Value x) {
    return x != root.result() && storageOf(x) == root.result();
  };
  if (carrier.slot || root.results.size() != 1 || root.result().shape() != shape ||
      std::ranges::any_of(sum.operands, isReshapedResult) ||
      (!carrier.sums.empty() && carrier.sums[0].root().as<ColumnSums>()->parts != parts))
    return false;
  // A transpose's kernel does not go row by row.
  return carrier.anchor ? partsOf(*carrier.anchor) == parts
                        : std::ranges::none_of(carrier.members, [](const Group::Member &member) {
                            return member.node->as<Transpose>() != nullptr;
                          });
}

void carry(Group &carrier, Group sum) {
  for (Value operand : sum.operands)
    if (operand != carrier.root().result() && std::ranges::count(carrier.operands, operand) == 0)
      carrier.operands.push_back(operand);
  carrier.sums.push_back(std::move(sum));
}

} // namespace

Function splitColumnSums(Function function, PartsOfAnchor partsOf) {
  std::vector<const Node *> sources = findSources(function.graph());
  auto sumInParts = [&](Rewriter &r, const Node &node) -> Replacement {
    Value x = node.operands[0];
    const Node *source = sources[x.node().id];
    int64_t parts = source ? partsOf(*source) : 0;
    if (parts == 0)
      parts = ceilDiv(rowsOf(x), mostRowsPerPart / 4);
    Value partial = r.graph().apply(ColumnSums(parts), {r.map(x)});
    return reshape(cast(sum(cast(partial, ElemKind::F64), {0}), x.kind()), node.result().shape());
  };
  return rewriteEach(&isLongColumnSum, std::move(function), sumInParts);
}

void attachColumnSums(const Graph &graph, std::vector<Group> &groups, PartsOfAnchor partsOf) {
  PerValue<Group *> writers(graph);
  Group *lastAlone = nullptr;
  for (Group &group : groups) {
    Group *writer = &group;
    if (isSumOfElementwise(group)) {
      Group *latest = nullptr;
      for (Value operand : group.operands)
        latest = std::max(latest, writers[storageOf(operand)]);
      auto sharesOperand = [&](const Group &other) {
        return std::ranges::find_first_of(group.operands, other.operands) != group.operands.end();
      };
      if (latest && std::ranges::count(group.operands, latest->root().result()) > 0 &&
          !latest->root().as<ColumnSums>() && canCarry(*latest, group, partsOf))
        writer = latest;
      else if (lastAlone > latest && sharesOperand(*lastAlone) &&
               canCarry(*lastAlone, group, partsOf))
        writer = lastAlone;
      else
        lastAlone = &group;
    }
    for (Value result : group.results())
      writers[result] = writer;
    if (writer != &group)
      carry(*writer, std::exchange(group, {}));
  }
  std::erase_if(groups, [](const Group &group) { return group.members.empty(); });
}

} // namespace ingot
