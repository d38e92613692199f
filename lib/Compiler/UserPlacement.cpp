#include "Compiler/UserPlacement.h"

#include "Ops/Registry.h"

#include <glog/logging.h>

#include <algorithm>
#include <set>

namespace ingot {

using PlacementRule = PartitionConfig::Rule;

UserPlacement::UserPlacement(std::span<const PlacementRule> rules, const Function &source,
                             const Devices &devices)
    : rules_(rules), devices_(devices) {
  std::set<std::string_view> layers;
  for (const Node &node : source.graph().nodes())
    layers.insert(node.layer);
  std::map<std::string_view, const PlacementRule *> byName;
  for (const PlacementRule &rule : rules) {
    std::string name = quote(rule.nodes);
    if (rule.nodes.empty() || (!layers.contains(rule.nodes) && !makeOp(rule.nodes)))
      fail(ErrorCode::InvalidArgument, "cannot place {}: no operator kind or layer has that name",
           name);
    if (rule.device >= devices.size())
      fail(ErrorCode::InvalidArgument, "cannot place {} on device {}: the last device is {}", name,
           rule.device, devices.size() - 1);
    if (devices[rule.device]->hasFailed)
      fail(ErrorCode::DeviceFailed, "cannot place {}: {} has failed", name,
           devices[rule.device]->describe());
    if (!byName.emplace(rule.nodes, &rule).second)
      fail(ErrorCode::InvalidArgument, "{} is placed twice", name);
  }
  for (const Node &node : source.graph().nodes()) {
    if (auto named = byName.find(node.layer); named != byName.end())
      byLayer_[node.layer] = named->second;
    else if (auto ofKind = byName.find(node.op->kind()); ofKind != byName.end())
      byLayer_.emplace(node.layer, ofKind->second);
  }
}

const PlacementRule *UserPlacement::ruleFor(const Group &group) const {
  if (auto found = byLayer_.find(group.layer()); found != byLayer_.end())
    return found->second;
  for (const Group::Member &member : group.members)
    if (auto found = byLayer_.find(member.node->layer); found != byLayer_.end())
      return found->second;
  return nullptr;
}

std::vector<size_t> UserPlacement::deviceOfEachStep(const ProgramSlicer &slicer) const {
  std::vector<size_t> devices;
  std::set<const PlacementRule *> applied;
  for (size_t count = 1; const ProgramSlicer::Step &step : slicer.steps()) {
    if (const PlacementRule *rule = ruleFor(step.group)) {
      applied.insert(rule);
      devices.resize(count, rule->device); // The first takes the steps before it along.
    } else if (!devices.empty()) {
      devices.push_back(devices.back());
    }
    ++count;
  }
  constexpr std::string_view reason =
      "its nodes are absent, folded away or fused into other layers";
  if (applied.empty())
    fail(ErrorCode::InvalidArgument, "cannot place {}: {}", quote(rules_[0].nodes), reason);
  for (const PlacementRule &rule : rules_)
    LOG_IF(WARNING, !applied.contains(&rule))
        << "placing " << quote(rule.nodes) << " has no effect: " << reason;
  return devices;
}

// A step joins its device's latest part, unless it reads from a part after that one.
Plan UserPlacement::plan(const ProgramSlicer &slicer, std::span<const Site> sites) const {
  Plan plan;
  std::vector<size_t> partOfStep;
  std::vector<std::optional<size_t>> latestPart(sites.size());
  for (size_t step = 0; size_t device : deviceOfEachStep(slicer)) {
    const Group &group = slicer.steps()[step].group;
    size_t site = std::ranges::find(sites, device, &Site::position) - sites.begin();
    if (site == sites.size())
      fail(ErrorCode::DeviceFailed, "{} has failed", devices_[device]->describe());
    if (!(*sites[site].costs)[step].canRun)
      fail(ErrorCode::Unsupported, "{} is placed on {}, which cannot run it",
           group.root().describe(), devices_[device]->describe());
    size_t earliest = 0;
    for (Value operand : group.operands)
      if (std::optional<size_t> writer = slicer.writerOf(storageOf(operand)))
        earliest = std::max(earliest, partOfStep[*writer]);
    size_t part = latestPart[site].value_or(plan.size());
    if (part < earliest || part == plan.size()) {
      part = plan.size();
      plan.push_back({site});
    }
    latestPart[site] = part;
    partOfStep.push_back(part);
    plan[part].steps.push_back(step++);
  }
  return plan;
}

} // namespace ingot
