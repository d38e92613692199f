#pragma once

#include "Compiler/CompileStateful.h"
#include "Lowering/Schedule/Schedule.h"

namespace ingot {

struct ScheduledProgram {
  Program program;
  Schedule schedule;
};

/// Takes ordered schedules, fits them into what `device` has free as `options` allow, and gives
/// them their offsets. Returns lines for the user. Throws OutOfMemory with the least that would do.
std::string planMemory(std::span<ScheduledProgram> programs, std::span<const Port> variables,
                       const Backend &backend, const Device &device, const MemoryOptions &options);

} // namespace ingot
