#include "Compiler/CompileStateful.h"

#include "Compiler/Compile.h"
#include "Compiler/PlanMemory.h"
#include "Lowering/Schedule/Fit.h"
#include "Lowering/Schedule/Passes.h"
#include "Lowering/Transfers.h"
#include "Runtime/BackendNames.h"
#include "Support/Arithmetic.h"
#include "Support/Dump.h"

namespace ingot {
namespace {

/// For each program a kernel for each call, or null for a transfer. The backend sees the calls of
/// all programs at once, and so compiles once what they share.
std::vector<Backend::Kernels> generate(std::span<const ScheduledProgram> programs,
                                       const Backend &backend) {
  Program all{Function("all")};
  std::vector<Backend::Kernels> kernels(programs.size());
  std::vector<std::shared_ptr<const Kernel> *> places;
  for (size_t index = 0; index < programs.size(); ++index) {
    const Program &program = programs[index].program;
    kernels[index].resize(program.calls.size());
    for (size_t call = 0; call < program.calls.size(); ++call) {
      if (transferFor(program.calls[call].group.root()))
        continue;
      places.push_back(&kernels[index][call]);
      for (size_t &argument : all.calls.emplace_back(program.calls[call]).arguments)
        argument += all.buffers.size();
    }
    all.buffers.insert(all.buffers.end(), program.buffers.begin(), program.buffers.end());
  }
  Backend::Kernels generated = backend.generate(all).kernels;
  for (size_t index = 0; index < places.size(); ++index)
    *places[index] = std::move(generated[index]);
  return kernels;
}

} // namespace

CompiledStateful compileStateful(std::vector<Function> functions, std::vector<Port> variables,
                                 const Device &device, const MemoryOptions &memory,
                                 const CompilationContext &context) {
  CompilationContext asWritten = context;
  asWritten.precisionConfig = {};
  std::unique_ptr<Backend> backend = makeBackend(device.config().backendName, asWritten);
  std::vector<ScheduledProgram> programs;
  for (Function &function : functions) {
    Program program = lower(std::move(function), *backend, asWritten);
    Schedule schedule = scheduleOf(program, variables);
    order(schedule);
    programs.push_back({std::move(program), std::move(schedule)});
  }
  std::string plan = planMemory(programs, variables, *backend, device, memory);
  for (const ScheduledProgram &scheduled : programs)
    dump(context.dump.program, [&] { return toText(scheduled.schedule, scheduled.program); });

  StatefulNetwork network{.variables = std::move(variables), .pagingFactor = memory.pagingFactor};
  for (size_t index = 0; const Backend::Kernels &kernels : generate(programs, *backend)) {
    const auto &[program, schedule] = programs[index++];
    network.artifacts.push_back(
        std::make_shared<const Artifact>(assemble(schedule, program, kernels)));
    network.swapBytes = std::max(network.swapBytes, schedule.swapBytes);
    network.uses.push_back(bufferUsesOf(schedule));
  }
  return {std::move(network), std::move(plan)};
}

int64_t plannedBytes(Function function, const std::string &backendName,
                     const CompilationContext &context) {
  std::unique_ptr<Backend> backend = makeBackend(backendName, context);
  Program program = backend->lower(prepareForAnyMachine(std::move(function), {}));
  Schedule schedule = scheduleOf(program, {});
  order(schedule);
  schedule = withoutBudget(std::move(schedule), {}, /*hasVariables=*/false);
  // On the host, an output may lie where the input of its name does.
  bool sharesPorts = !isGpuBackend(backendName);
  int64_t bytes = checkedAdd(schedule.temporaryBytes, backend->scratchBytes(program));
  for (const Schedule::Buffer &buffer : schedule.buffers)
    if (buffer.kind == Schedule::Buffer::Kind::Given && !(sharesPorts && buffer.successor))
      bytes = checkedAdd(bytes, buffer.footprint());
  return bytes;
}

} // namespace ingot
