#include "Lowering/Schedule/Schedule.h"

#include "IR/Text.h"
#include "Lowering/Transfers.h"
#include "Support/Arithmetic.h"
#include "Support/Memory.h"

#include <algorithm>

namespace ingot {
namespace {

using Area = Location::Area;
using Kind = Schedule::Buffer::Kind;

std::vector<Schedule::Replacement> replacementsIn(const Schedule::Step &step,
                                                  const Program &program) {
  const Group &group = program.calls[*step.call].group;
  std::vector<Schedule::Replacement> replacements;
  for (size_t result = step.operandCount; result < step.arguments.size(); ++result) {
    if (step.is(Transfer::Kind::AllReduce))
      replacements.push_back({result - step.operandCount, result});
    else if (program.buffers[step.arguments[result]].value == group.root().result())
      for (Value operand : group.overwritable)
        replacements.push_back({group.argumentFor(operand), result});
  }
  // An operand that is also read through a reshape may be read at other positions.
  std::erase_if(replacements, [&](Schedule::Replacement replacement) {
    return std::ranges::count(step.arguments, step.arguments[replacement.operand]) > 1;
  });
  return replacements;
}

Schedule::Step stepFor(const Program &program, size_t index) {
  const auto &[group, arguments, seconds] = program.calls[index];
  Schedule::Step step{.call = index,
                      .transfer = transferFor(group.root()),
                      .arguments = arguments,
                      .operandCount = group.operands.size()};
  if (step.transfer) { // A group takes an operand once, and a collective as often as it is named.
    step.arguments.erase(step.arguments.begin(), step.arguments.begin() + step.operandCount);
    step.operandCount = 0;
    for (Value operand : group.root().operands)
      step.arguments.insert(step.arguments.begin() + step.operandCount++,
                            arguments[group.argumentFor(operand)]);
  } else {
    step.seconds = seconds;
  }
  step.replacements = replacementsIn(step, program);
  return step;
}

void linkVariables(Schedule &schedule, const Function &function, std::span<const Port> variables) {
  std::map<std::string_view, const Type *> types;
  for (const Port &variable : variables)
    if (!types.emplace(variable.name, &variable.type).second)
      fail(ErrorCode::InvalidArgument, "two variables are named {}", quote(variable.name));

  std::map<std::string_view, Schedule::Buffer *> oldValues;
  for (Area area : {Area::Input, Area::Output}) {
    for (size_t index = 0; index < schedule.buffers.size(); ++index) {
      Schedule::Buffer &buffer = schedule.buffers[index];
      if (buffer.location.area != area)
        continue;
      const auto &[name, value] =
          (area == Area::Input ? function.inputs() : function.outputs())[buffer.location.position];
      if (auto type = types.find(name); type != types.end() && *type->second != value.type())
        fail(ErrorCode::InvalidArgument, "the variable {} is {}, not {}", quote(name),
             *type->second, value.type());
      if (area == Area::Input)
        oldValues[name] = &buffer;
      else if (oldValues.contains(name) && oldValues[name]->value.type() == value.type())
        oldValues[name]->successor = index;
    }
  }
}

std::string nameOf(Transfer::Kind kind) {
  constexpr std::array names = {"AllReduce", "Exchange", "Copy", "SwapOut", "SwapIn"};
  return names[static_cast<size_t>(kind)];
}

} // namespace

int64_t Schedule::Buffer::footprint() const {
  return roundUp(value.type().bytes(), cacheLineBytes);
}

size_t Schedule::addBuffer(Buffer::Kind kind, size_t like) {
  buffers.push_back({kind, buffers[like].value});
  return buffers.size() - 1;
}

void Schedule::updateByCopy(size_t old) {
  size_t next = *buffers[old].successor;
  size_t variable = addBuffer(Kind::Temporary, next);
  std::swap(buffers[next], buffers[variable]);
  buffers[old].successor = variable;
  steps.push_back(transferBetween(Transfer::Kind::Copy, next, variable));
}

Schedule::Step Schedule::transferBetween(Transfer::Kind kind, size_t from, size_t to) const {
  Transfer transfer;
  transfer.kind = kind;
  transfer.types = {buffers[from].value.type()};
  transfer.inBackground = kind != Transfer::Kind::Copy;
  return {.transfer = std::move(transfer), .arguments = {from, to}, .operandCount = 1};
}

Schedule scheduleOf(const Program &program, std::span<const Port> variables) {
  Schedule schedule;
  for (const auto &[value, location] : program.buffers)
    schedule.buffers.push_back(
        {location.area == Area::Temporary ? Kind::Temporary : Kind::Given, value, location});
  for (size_t call = 0; call < program.calls.size(); ++call)
    schedule.steps.push_back(stepFor(program, call));
  linkVariables(schedule, program.function, variables);
  return schedule;
}

std::vector<std::vector<size_t>> usersOf(const Schedule &schedule) {
  std::vector<std::vector<size_t>> users(schedule.buffers.size());
  for (size_t step = 0; step < schedule.steps.size(); ++step)
    for (size_t buffer : schedule.steps[step].arguments)
      if (users[buffer].empty() || users[buffer].back() != step)
        users[buffer].push_back(step);
  return users;
}

std::vector<Gap> gapsOf(const Schedule &schedule) {
  std::vector<Gap> gaps;
  std::vector<std::vector<size_t>> users = usersOf(schedule);
  for (size_t buffer = 0; buffer < users.size(); ++buffer)
    if (schedule.buffers[buffer].isTemporary() && schedule.buffers[buffer].footprint() > 0)
      for (size_t use = 1; use < users[buffer].size(); ++use)
        gaps.push_back({buffer, users[buffer][use - 1], users[buffer][use]});
  return gaps;
}

std::string toText(const Schedule &schedule, const Program &program) {
  auto namesOf = [&](std::span<const size_t> arguments) {
    std::vector<std::string> names;
    for (size_t argument : arguments) {
      const auto &[kind, value, location, successor] = schedule.buffers[argument];
      names.push_back(referenceTo(value));
      if (kind == Kind::Borrowed)
        names.back() += fmt::format(" in output {}", location.position);
      else if (kind != Kind::Given)
        names.back() +=
            fmt::format(" {} {}", kind == Kind::Swapped ? "swapped to" : "at", location.position);
    }
    return fmt::format("{}", fmt::join(names, ", "));
  };
  std::string text =
      fmt::format("schedule {} {{ # {} of temporaries\n", quote(program.function.name()),
                  formatBytes(schedule.temporaryBytes));
  std::vector<int64_t> live = liveBytes(schedule);
  for (size_t index = 0; const Schedule::Step &step : schedule.steps) {
    text += fmt::format("  {}({}) -> {}",
                        step.transfer   ? nameOf(step.transfer->kind)
                        : step.isRepeat ? "call again"
                                        : "call",
                        namesOf(step.operands()), namesOf(step.results()));
    if (step.call)
      text += " @" + quote(program.calls[*step.call].group.layer());
    if (step.inBackground())
      text += fmt::format(" alongside {} steps", step.stepsAlongside());
    text += fmt::format(" # {} live\n", formatBytes(live[index++]));
  }
  return text + "}\n";
}

Artifact assemble(const Schedule &schedule, const Program &program,
                  std::span<const std::shared_ptr<const Kernel>> kernels) {
  Artifact artifact = assemble(program, kernels);
  std::vector<Artifact::Step> calls = std::exchange(artifact.steps, {});
  artifact.temporaryBytes = schedule.temporaryBytes;
  for (const Schedule::Step &step : schedule.steps) {
    Value moved = schedule.buffers[step.arguments.back()].value;
    Artifact::Step made = step.call ? calls[*step.call]
                                    : Artifact::Step{.layer = moved.node().layer,
                                                     .operators = nameOf(step.transfer->kind),
                                                     .operandKind = moved.kind(),
                                                     .bytes = 2 * moved.type().bytes()};
    if (step.isRepeat)
      made.operators += " again";
    std::optional<Transfer> transfer = step.transfer;
    made.arguments.clear();
    for (size_t argument : step.arguments) {
      if (const Schedule::Buffer &buffer = schedule.buffers[argument]; buffer.kind == Kind::Swapped)
        transfer->swapOffset = buffer.location.position;
      else
        made.arguments.push_back(buffer.location);
    }
    if (transfer)
      made.kernel = std::make_shared<Transfer>(std::move(*transfer));
    artifact.steps.push_back(std::move(made));
  }
  return artifact;
}

std::vector<BufferUse> bufferUsesOf(const Schedule &schedule) {
  std::vector<BufferUse> uses;
  for (size_t index = 0; std::vector<size_t> & steps : usersOf(schedule))
    if (const Schedule::Buffer &buffer = schedule.buffers[index++];
        buffer.kind != Kind::Swapped && !steps.empty())
      uses.push_back({buffer.location, buffer.value.type().bytes(), std::move(steps)});
  return uses;
}

} // namespace ingot
