#pragma once

#include "Runtime/CpuKernel.h"

#include <map>

namespace ingot::cpu {

struct LoadedCode {
  std::map<std::string, EntryPoint> entryPoints;
  /// Keeps them in memory.
  std::shared_ptr<const void> owner;
};

/// Links object files, each under the one symbol that it defines, into this process.
/// Profilers see a symbol under its label, if it has one. Labels are distinct.
LoadedCode loadObjects(const std::map<std::string, std::string> &objects,
                       const std::map<std::string, std::string> &labels = {});

} // namespace ingot::cpu
