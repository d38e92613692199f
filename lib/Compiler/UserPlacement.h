#pragma once

#include "Compiler/StepCosts.h"
#include "Runtime/Device.h"

#include <map>

namespace ingot {

/// Follows the rules of `PartitionConfig::placement`.
class UserPlacement {
public:
  /// Throws if a rule names no layer and no operator kind, or no working device.
  UserPlacement(std::span<const PartitionConfig::Rule> rules, const Function &source,
                const Devices &devices);

  /// Throws if a step lands on a device that cannot run it.
  Plan plan(const ProgramSlicer &slicer, std::span<const Site> sites) const;

private:
  const PartitionConfig::Rule *ruleFor(const Group &group) const;
  std::vector<size_t> deviceOfEachStep(const ProgramSlicer &slicer) const;

  std::span<const PartitionConfig::Rule> rules_;
  const Devices &devices_;
  std::map<std::string, const PartitionConfig::Rule *> byLayer_;
};

} // namespace ingot
