// What the steps of a program would cost on each device.
#pragma once

#include "Lowering/Backend.h"
#include "Lowering/ProgramSlicer.h"

namespace ingot {

struct StepCost {
  bool canRun = true;
  double seconds = 0;
  /// The sizes of its packed constants. Steps that share one give it the same number.
  std::vector<std::pair<size_t, int64_t>> constants;
};

/// A device that may take parts.
struct Site {
  /// In the HostManager's list.
  size_t position;
  int64_t freeBytes;
  /// For each step. Like devices share them.
  const std::vector<StepCost> *costs;
};

/// Steps that go to one site together. A part reads only from those before it.
struct Assignment {
  size_t site;
  std::vector<size_t> steps;
};
using Plan = std::vector<Assignment>;

using Lowering = std::function<Program(Function)>;

/// For a program that `backend` has lowered.
std::vector<StepCost> readCosts(const ProgramSlicer &slicer, const Backend &backend);

/// For a program of primitives, each of whose steps is lowered alone.
std::vector<StepCost> tryCosts(const ProgramSlicer &slicer, const Backend &backend,
                               const Lowering &lower);

int64_t constantBytesOf(const Program &program);

} // namespace ingot
