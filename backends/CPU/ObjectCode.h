#pragma once

#include "Lowering/Backend.h"
#include "Runtime/CpuKernel.h"

#include <map>

namespace ingot::cpu {

/// A program's kernels, compiled and not yet loaded.
struct ObjectCode {
  struct Call {
    std::string symbol;
    Launch launch;
  };

  std::vector<Call> calls;
  /// Object files, by the one symbol that each defines.
  std::map<std::string, std::string> objects;
  /// What profilers show for each symbol.
  std::map<std::string, std::string> labels;

  Backend::Kernels load() const;

  /// Empty if a kernel calls a library's routine, which exists only in this process.
  std::string save() const;
  static ObjectCode restore(std::string_view saved);
};

} // namespace ingot::cpu
