#include "Compiler/CompileStateful.h"

#include "Compiler/Compile.h"
#include "Lowering/Schedule/Passes.h"
#include "Lowering/Transfers.h"
#include "Support/Dump.h"
#include "Support/Memory.h"

namespace ingot {
namespace {

/// For each program a kernel for each call, or null for a transfer. The backend sees the calls of
/// all programs at once, and so compiles once what they share.
std::vector<Backend::Kernels> generate(std::span<const Program> programs, const Backend &backend) {
  Program all{Function("all")};
  std::vector<Backend::Kernels> kernels(programs.size());
  std::vector<std::shared_ptr<const Kernel> *> places;
  for (size_t index = 0; index < programs.size(); ++index) {
    const Program &program = programs[index];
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
  if (memory.fits)
    fail(ErrorCode::Unsupported, "fitting the memory is not available");
  CompilationContext asWritten = context;
  asWritten.precisionConfig = {};
  std::unique_ptr<Backend> backend = makeBackend(device.config().backendName, asWritten);
  std::vector<Program> programs;
  std::vector<Schedule> schedules;
  for (Function &function : functions) {
    const Program &program = programs.emplace_back(lower(std::move(function), *backend, asWritten));
    Schedule &schedule = schedules.emplace_back(scheduleOf(program, variables));
    order(schedule);
    overlap(schedule, memory.pagingFactor > 1 ? 0 : peakLiveBytes(schedule), {});
    assignOffsets(schedule);
    dump(context.dump.program, [&] { return toText(schedule, program); });
  }

  CompiledStateful compiled{{.variables = std::move(variables), .pagingFactor = memory.pagingFactor}};
  std::vector<Backend::Kernels> kernels = generate(programs, *backend);
  for (size_t index = 0; index < programs.size(); ++index) {
    compiled.network.artifacts.push_back(std::make_shared<const Artifact>(
        assemble(schedules[index], programs[index], kernels[index])));
    compiled.network.uses.push_back(bufferUsesOf(schedules[index]));
    compiled.plan += fmt::format("temporaries: {}\n", formatBytes(schedules[index].temporaryBytes));
  }
  return compiled;
}

} // namespace ingot
