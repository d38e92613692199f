#include "Lowering/ProgramSlicer.h"

#include "Lowering/Concatenations.h"

#include <algorithm>
#include <map>

namespace ingot {
namespace {

/// Its own, and then those of the sums that it carries.
std::vector<const Node *> nodesOf(const Group &group) {
  std::vector<const Node *> nodes;
  for (const Group::Member &member : group.members)
    nodes.push_back(member.node);
  for (const Group &sum : group.sums)
    for (const Group::Member &member : sum.members)
      nodes.push_back(member.node);
  return nodes;
}

/// `groups` in order, with a group of its own for each node that they leave out.
std::vector<Group> completed(const Graph &graph, std::vector<Group> groups) {
  std::vector<bool> isMember(graph.size());
  for (const Group &group : groups)
    for (const Node *node : nodesOf(group))
      isMember[node->id] = true;
  for (Group &single : oneGroupPerNode(graph))
    if (!isMember[single.root().id])
      groups.push_back(std::move(single));
  std::ranges::sort(groups, {}, [](const Group &group) { return group.root().id; });
  return groups;
}

} // namespace

/// Copies steps into a graph, in a time that does not depend on the size of the whole.
class ProgramSlicer::Copier {
public:
  Copier(const ProgramSlicer &slicer, Selection selection, Graph &to)
      : slicer_(slicer), selection_(selection), to_(to) {
    for (size_t step : selection) {
      const Group &group = slicer.steps_[step].group;
      for (const Node *node : nodesOf(group)) {
        for (Value operand : node->operands)
          fetch(operand);
        copy(*node);
      }
      for (Value result : group.results())
        handOn(result);
    }
  }

  Group map(Group group) const {
    auto mapNode = [&](const Node *node) { return node ? &map(node->result()).node() : nullptr; };
    for (Group::Member &member : group.members)
      member = {mapNode(member.node), mapNode(member.consumer)};
    group.anchor = mapNode(group.anchor);
    for (Values *values : {&group.operands, &group.overwritable})
      for (Value &value : *values)
        value = map(value);
    for (Group &sum : group.sums)
      sum = map(std::move(sum));
    return group;
  }

private:
  static std::pair<size_t, unsigned> keyOf(Value value) {
    return {value.node().id, value.result()};
  }
  Value map(Value value) const { return copies_.at(keyOf(value)); }

  void copy(const Node &node) {
    Values operands;
    for (Value operand : node.operands)
      operands.push_back(map(operand));
    const Node &twin = to_.append(node.op, std::move(operands));
    to_.setLayer(twin, node.layer);
    for (Value result : node.allResults()) {
      copies_[keyOf(result)] = twin.result(result.result());
      if (!result.name().empty())
        to_.setName(map(result), result.name());
    }
  }

  /// Constants and reshapes go into every slice that uses them.
  void fetch(Value value) {
    std::vector<const Node *> reshapes;
    for (; !copies_.contains(keyOf(value)) && storageOf(value) != value; value = operandOf(value))
      reshapes.push_back(&value.node());
    if (!copies_.contains(keyOf(value))) {
      if (constantOf(value))
        copy(value.node());
      else
        copies_[keyOf(value)] = to_.addInput(
            producer<Input>(value) ? value.name() : slicer_.cutName(value), value.type());
    }
    for (; !reshapes.empty(); reshapes.pop_back())
      copy(*reshapes.back());
  }

  void handOn(Value result) {
    const Uses &uses = slicer_.uses_[result];
    if (uses.output) {
      fetch(uses.output->value);
      to_.addOutput(uses.output->name, map(uses.output->value));
    }
    auto isSelected = [&](size_t step) { return std::ranges::binary_search(selection_, step); };
    if (!std::ranges::all_of(uses.readers, isSelected))
      to_.addOutput(slicer_.cutName(result), map(result));
  }

  const ProgramSlicer &slicer_;
  Selection selection_;
  Graph &to_;
  std::map<std::pair<size_t, unsigned>, Value> copies_;
};

ProgramSlicer::ProgramSlicer(Program whole) : whole_(std::move(whole)), uses_(graph()) {
  std::vector<double> seconds(graph().size());
  std::vector<bool> isWrittenInPlace(graph().size());
  std::vector<Group> groups;
  for (const Program::Call &call : whole_.calls) {
    seconds[call.group.root().id] = call.seconds;
    if (call.group.slot)
      concatenatesInPlace_ = isWrittenInPlace[call.group.slot->whole.node().id] = true;
    Group &group = groups.emplace_back(call.group);
    group.slot.reset();
    if (isWrittenInPlace[group.root().id]) // It needs all of its operands again.
      groups.pop_back();
  }
  for (Group &group : completed(graph(), std::move(groups))) {
    for (Value operand : group.operands)
      uses_[storageOf(operand)].readers.push_back(steps_.size());
    for (Value result : group.results())
      uses_[result].writer = steps_.size();
    double time = seconds[group.root().id];
    steps_.push_back({std::move(group), time});
  }
  for (const NamedValue &output : graph().outputs()) {
    uses_[storageOf(output.value)].output = &output;
    outputNames_.insert(output.name);
  }
}

std::string ProgramSlicer::cutName(Value storage) const {
  std::string name = fmt::format("cut_{}_{}", storage.node().id, storage.result());
  while (graph().hasName(name) || outputNames_.contains(name))
    name += '_';
  return name;
}

Function ProgramSlicer::functionOf(Selection selection, const std::string &name) const {
  Function function(name);
  Copier copier(*this, selection, function.graph());
  return function;
}

Program ProgramSlicer::programOf(Selection selection, const std::string &name) const {
  Function function(name);
  Copier copier(*this, selection, function.graph());
  return buildProgram(std::move(function), [&](const Graph &slice) {
    std::vector<Group> groups;
    for (size_t step : selection)
      groups.push_back(copier.map(steps_[step].group));
    groups = completed(slice, std::move(groups));
    if (concatenatesInPlace_)
      concatenateInPlace(slice, groups);
    return groups;
  });
}

} // namespace ingot
