#include "Runtime/Placement.h"

#include "Support/Errors.h"
#include "Support/Memory.h"
#include "Tensor/TensorPool.h"

#include <glog/logging.h>

#include <algorithm>
#include <set>

namespace ingot {
namespace {

using Artifacts = std::vector<std::shared_ptr<const Artifact>>;
using Slots = std::vector<Network::Slot>;

/// A few sizes, of which any number of requests is a short sum. So nothing is ever padded.
std::vector<size_t> batchSizesFor(const BatchingConfig &batching) {
  constexpr unsigned most = 1024;
  if (batching.maxBatchSize < 1 || batching.maxBatchSize > most)
    fail(ErrorCode::InvalidArgument, "maxBatchSize must lie between 1 and {}, not {}", most,
         batching.maxBatchSize);
  if (batching.maxWait.count() < 0 || batching.maxWait > std::chrono::hours(1))
    fail(ErrorCode::InvalidArgument, "maxWait must lie between 0 and an hour");
  std::vector<size_t> sizes;
  for (size_t size = 1; size < batching.maxBatchSize; size *= 2)
    sizes.push_back(size);
  sizes.push_back(batching.maxBatchSize);
  return sizes;
}

std::vector<size_t> leastUsedFirst(const Devices &devices) {
  std::multimap<int64_t, size_t> byUse;
  for (size_t index = 0; index < devices.size(); ++index)
    if (!devices[index]->hasFailed)
      byUse.emplace(devices[index]->usedBytes(), index);
  if (byUse.empty())
    fail(ErrorCode::DeviceFailed, "every device has failed");
  std::vector<size_t> order;
  for (auto [used, index] : byUse)
    order.push_back(index);
  return order;
}

int64_t constantBytes(const Artifact &artifact) {
  int64_t bytes = 0;
  for (const Tensor &constant : artifact.constants)
    bytes += constant.type().bytes();
  return bytes;
}

Slots loadSlots(const Artifacts &artifacts, const Devices &devices, size_t device, unsigned count) {
  Slots slots(count);
  for (const auto &artifact : artifacts)
    for (size_t index = 0; auto &execution : devices[device]->load(artifact, count)) {
      slots[index].device = device;
      slots[index++].executions.push_back(std::move(execution));
    }
  return slots;
}

Slots inOrderOfPreference(std::vector<Slots> byDevice) {
  Slots slots;
  for (size_t replica = 0; replica < byDevice[0].size(); ++replica)
    for (Slots &ofDevice : byDevice)
      slots.push_back(std::move(ofDevice[replica]));
  return slots;
}

std::unique_ptr<Network::Frame> frameForBatches(const Artifacts &artifacts, Device &device) {
  auto frame = std::make_unique<Network::Frame>();
  frame->contexts.resize(artifacts.size());
  for (size_t index = 1; index < artifacts.size(); ++index) {
    for (const Port &input : artifacts[index]->inputs)
      frame->contexts[index].inputs[input.name] = device.allocate(input.type);
    for (const Port &output : artifacts[index]->outputs)
      frame->contexts[index].outputs[output.name] = device.allocate(output.type);
  }
  return frame;
}

/// By name, the part that makes each cut tensor.
std::map<std::string, size_t> findCuts(const Signature &signature, std::span<const Part> parts) {
  std::map<std::string, size_t> producers;
  for (size_t part = 0; part < parts.size(); ++part)
    for (const Port &output : parts[part].artifact->outputs)
      if (std::ranges::count(signature.outputs, output.name, &Port::name) == 0)
        producers[output.name] = part;
  return producers;
}

std::unique_ptr<Network::Frame> frameForCuts(const std::map<std::string, size_t> &producers,
                                             std::span<const Part> parts, const Devices &devices) {
  auto frame = std::make_unique<Network::Frame>();
  for (const Part &part : parts) {
    ExecutionContext context;
    for (const Port &input : part.artifact->inputs)
      if (auto producer = producers.find(input.name); producer != producers.end())
        context.inputs[input.name] = frame->contexts.at(producer->second).outputs.at(input.name);
    for (const Port &output : part.artifact->outputs)
      if (producers.contains(output.name))
        context.outputs[output.name] = devices[part.devices[0]]->allocate(output.type);
    frame->contexts.push_back(std::move(context));
  }
  return frame;
}

} // namespace

unsigned replicasIn(const CompilationContext &context) {
  constexpr unsigned most = 1024;
  if (context.replicationCount < 1 || context.replicationCount > most)
    fail(ErrorCode::InvalidArgument, "replicationCount must lie between 1 and {}, not {}", most,
         context.replicationCount);
  return context.replicationCount;
}

std::shared_ptr<const Artifact> shareConstants(Artifact artifact) {
  static TensorPool pool;
  pool.internAll(artifact.constants);
  return std::make_shared<const Artifact>(std::move(artifact));
}

Network placeNetwork(const std::string &name, const Devices &devices,
                     const CompilationContext &context, ArtifactFor artifactFor) {
  unsigned replicas = replicasIn(context);
  Network network{.name = name,
                  .batchSizes = batchSizesFor(context.batching),
                  .batchWait = context.batching.maxWait};
  std::map<std::string, Artifacts> byBackend;
  std::vector<Slots> loaded;
  std::optional<Error> refusal;
  std::set<std::string> fullBackends;
  int64_t temporaryBytes = 0;
  std::set<unsigned> nodes;
  for (size_t index : leastUsedFirst(devices)) {
    Device &device = *devices[index];
    Artifacts &artifacts = byBackend[device.config().backendName];
    while (artifacts.size() < network.batchSizes.size())
      artifacts.push_back(
          artifactFor(device.config().backendName, network.batchSizes[artifacts.size()]));
    if (!artifacts[0])
      continue;
    // The original lives until every node has its copy.
    if (auto node = device.config().numaNode; node && nodes.insert(*node).second)
      requireMemory(constantBytes(*artifacts[0]) * (std::ssize(nodes) + 1),
                    "copying the weights to NUMA nodes");
    try {
      Slots slots = loadSlots(artifacts, devices, index, replicas);
      for (unsigned replica = 0; replica < replicas; ++replica)
        network.frames.push_back(frameForBatches(artifacts, device));
      loaded.push_back(std::move(slots));
    } catch (const Error &error) {
      if (error.code() != ErrorCode::OutOfMemory)
        throw;
      network.frames.resize(loaded.size() * replicas);
      refusal = refusal.value_or(error);
      fullBackends.insert(device.config().backendName);
      continue;
    }
    if (loaded.size() == 1 && refusal && !fullBackends.contains(device.config().backendName))
      LOG(WARNING) << fmt::format("network {} runs on {}, because it {}", quote(name),
                                  device.describe(), refusal->what());
    for (const auto &artifact : artifacts)
      temporaryBytes += artifact->temporaryBytes * replicas;
    requireMemory(temporaryBytes, "a copy on each device");
    network.signature = {artifacts[0]->inputs, artifacts[0]->outputs};
    if (!context.saturateHost)
      break;
  }
  if (loaded.empty())
    throw refusal.value_or(
        Error(ErrorCode::Unsupported, "was compiled for none of the devices' backends"));
  network.stages.push_back({network.signature, inOrderOfPreference(std::move(loaded))});
  return network;
}

Network placeParts(const std::string &name, const Signature &signature, std::span<const Part> parts,
                   const Devices &devices, const CompilationContext &context) {
  Network network{name, signature};
  std::map<std::string, size_t> producers = findCuts(signature, parts);
  size_t slots = 0;
  for (const auto &[artifact, positions] : parts) {
    std::vector<Slots> loaded;
    for (size_t device : positions)
      loaded.push_back(loadSlots({artifact}, devices, device, replicasIn(context)));
    std::set<size_t> predecessors;
    for (const Port &input : artifact->inputs)
      if (producers.contains(input.name))
        predecessors.insert(producers.at(input.name));
    for (size_t predecessor : predecessors)
      network.stages.at(predecessor).successors.push_back(network.stages.size());
    network.stages.push_back({.signature = {artifact->inputs, artifact->outputs},
                              .slots = inOrderOfPreference(std::move(loaded)),
                              .predecessors = predecessors.size()});
    slots += network.stages.back().slots.size();
  }
  while (network.frames.size() < framesFor(slots))
    network.frames.push_back(frameForCuts(producers, parts, devices));
  return network;
}

} // namespace ingot
