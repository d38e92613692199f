#include "Lowering/Program.h"

#include "IR/Text.h"
#include "Lowering/MemoryPlanner.h"
#include "Lowering/Transfers.h"
#include "Ops/Collectives.h"
#include "Ops/Complex.h"
#include "Ops/Elementwise.h"
#include "Ops/Movement.h"
#include "Support/Memory.h"

#include <algorithm>
#include <set>

namespace ingot {
namespace {

using Area = Location::Area;

Value copyOf(Value value, const std::string &layer) {
  if (isComplex(value))
    return reinterpret(copyOf(reinterpret(value), layer));
  Graph &graph = *value.node().graph;
  Value copy = graph.apply(Elementwise(Opcode::Cast, value.kind()), {value});
  graph.setLayer(copy.node(), layer);
  return copy;
}

/// Copies each output that is an input, a constant or another output, so that a kernel writes it.
void giveOutputsOwnStorage(Graph &graph) {
  std::vector<NamedValue> outputs = graph.outputs();
  PerValue<bool> isClaimed(graph);
  graph.clearOutputs();
  for (auto [name, value] : outputs) {
    Value storage = storageOf(value);
    if (!needsKernel(storage.node()) || std::exchange(isClaimed[storage], true))
      value = copyOf(value, name);
    graph.addOutput(name, value);
  }
}

void assignBuffers(Program &program, std::vector<Group> groups) {
  const Graph &graph = program.function.graph();
  PerValue<std::optional<size_t>> assigned(graph);
  auto bufferFor = [&](Value value, Location location) {
    value = storageOf(value);
    if (!assigned[value]) {
      assigned[value] = program.buffers.size();
      program.buffers.push_back({value, location});
    }
    return *assigned[value];
  };
  for (int64_t index = 0; const NamedValue &input : graph.inputs())
    bufferFor(input.value, {Area::Input, index++});
  for (int64_t index = 0; const NamedValue &output : graph.outputs())
    bufferFor(output.value, {Area::Output, index++});
  for (int64_t index = 0; const Node &node : graph.nodes())
    if (node.as<Constant>())
      bufferFor(node.result(), {Area::Constant, index++});

  for (Group &group : groups) {
    Values results = group.results();
    // The other devices wait for a collective, even if nothing arrives here.
    if (!group.root().as<Collective>() &&
        std::ranges::all_of(results, [](Value result) { return result.type().size() == 0; }))
      continue;
    Program::Call &call = program.calls.emplace_back(Program::Call{std::move(group)});
    for (const Values *values : {&call.group.operands, &results})
      for (Value value : *values)
        call.arguments.push_back(bufferFor(value, {Area::Temporary, 0}));
  }
}

void planTemporaries(Program &program) {
  std::vector<const Program::Call *> lastUser(program.buffers.size());
  for (const Program::Call &call : program.calls)
    for (size_t buffer : call.arguments)
      if (program.buffers[buffer].location.area == Area::Temporary)
        lastUser[buffer] = &call;
  auto offsetOf = [&](size_t buffer) -> int64_t & {
    return program.buffers[buffer].location.position;
  };
  auto bytesOf = [&](size_t buffer) { return program.buffers[buffer].value.type().bytes(); };
  // An operand that is also read through a reshape may be read at other positions.
  auto replaceableOperand = [&](const Program::Call &call) -> std::optional<size_t> {
    for (Value operand : call.group.overwritable) {
      size_t buffer = call.arguments[call.group.argumentFor(operand)];
      if (lastUser[buffer] == &call && std::ranges::count(call.arguments, buffer) == 1)
        return buffer;
    }
    return std::nullopt;
  };

  MemoryPlanner planner;
  std::set<size_t> written; // The parts of a concatenation have one buffer.
  for (const Program::Call &call : program.calls) {
    for (size_t result : std::span(call.arguments).subspan(call.group.operands.size())) {
      if (program.buffers[result].location.area != Area::Temporary ||
          !written.insert(result).second)
        continue;
      std::optional<size_t> replaced = result == call.arguments[call.group.operands.size()]
                                           ? replaceableOperand(call)
                                           : std::nullopt;
      offsetOf(result) = replaced ? offsetOf(*replaced) : planner.allocate(bytesOf(result));
      if (replaced)
        lastUser[*replaced] = nullptr;
    }
    for (size_t buffer : call.arguments) {
      if (lastUser[buffer] == &call) {
        planner.release(offsetOf(buffer), bytesOf(buffer));
        lastUser[buffer] = nullptr;
      }
    }
  }
  program.temporaryBytes = planner.areaBytes();
}

int64_t operationsOf(const Group &group) {
  int64_t operations = 0;
  for (const Group::Member &member : group.members)
    operations += member.node->op->countOperations(*member.node);
  return operations;
}

std::string operatorsOf(const Group &group) {
  std::string text;
  for (const Group::Member &member : group.members)
    if (!group.anchor || member.node->id >= group.anchor->id)
      text += fmt::format("{}{}", text.empty() ? "" : "+", member.node->op->kind());
  for (const Group &sum : group.sums)
    text += fmt::format("+{}", sum.root().op->kind());
  return text;
}

} // namespace

Value storageOf(Value value) {
  while (producer<Reshape>(value) || producer<Reinterpret>(value))
    value = operandOf(value);
  return value;
}

std::vector<Port> portsOf(const std::vector<NamedValue> &values) {
  std::vector<Port> ports;
  ports.reserve(values.size());
  for (const auto &[name, value] : values)
    ports.push_back({name, value.type()});
  return ports;
}

Program buildProgram(Function function, const GroupingPolicy &formGroups) {
  Program program{std::move(function)};
  giveOutputsOwnStorage(program.function.graph());
  std::vector<Group> groups = formGroups(program.function.graph());
  joinChunksInPlace(program.function.graph(), groups);
  assignBuffers(program, std::move(groups));
  planTemporaries(program);
  return program;
}

std::string toText(const Program &program) {
  std::string text =
      fmt::format("program {} {{ # {} of temporaries\n", quote(program.function.name()),
                  formatBytes(program.temporaryBytes));
  for (const auto &[value, location] : program.buffers) {
    constexpr std::array areaNames = {"constant ", "input ", "output ", "temporary at "};
    text += fmt::format("  {} : {} = {}{}\n", referenceTo(value), value.type(),
                        areaNames[static_cast<size_t>(location.area)], location.position);
  }
  for (const Program::Call &call : program.calls) {
    std::vector<std::string> names;
    for (size_t buffer : call.arguments)
      names.push_back(referenceTo(program.buffers[buffer].value));
    auto results = names.begin() + std::ssize(call.group.operands);
    text += fmt::format("  call {}({}) -> {} @{}\n", operatorsOf(call.group),
                        fmt::join(names.begin(), results, ", "),
                        fmt::join(results, names.end(), ", "), quote(call.group.layer()));
  }
  return text + "}\n";
}

Artifact assemble(const Program &program, std::span<const std::shared_ptr<const Kernel>> kernels) {
  Artifact artifact{.inputs = portsOf(program.function.inputs()),
                    .outputs = portsOf(program.function.outputs()),
                    .temporaryBytes = program.temporaryBytes};
  for (const auto &[value, location] : program.buffers)
    if (location.area == Area::Constant)
      artifact.constants.push_back(*constantOf(value));
  for (size_t index = 0; const auto &[group, arguments, seconds] : program.calls) {
    Artifact::Step step{.layer = group.layer(),
                        .operators = operatorsOf(group),
                        .operations = operationsOf(group),
                        .operandKind =
                            group.anchor ? group.anchor->operands[0].kind() : ElemKind::F32,
                        .kernel = kernels[index++]};
    for (size_t buffer : arguments) {
      step.arguments.push_back(program.buffers[buffer].location);
      step.bytes += program.buffers[buffer].value.type().bytes();
    }
    artifact.steps.push_back(std::move(step));
  }
  return artifact;
}

} // namespace ingot
