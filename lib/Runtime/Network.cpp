#include "Runtime/Network.h"

#include "Support/Arithmetic.h"
#include "Support/Memory.h"
#include "Tensor/Kinds.h"
#include "Tensor/TensorPool.h"

#include <algorithm>
#include <set>

namespace ingot {
namespace {

constexpr unsigned mostReplicas = 1024;

using Tensors = std::map<std::string, Tensor>;

void checkTensors(std::string_view role, const Tensors &tensors, const std::vector<Port> &ports) {
  for (const auto &[name, tensor] : tensors) {
    auto port = std::ranges::find(ports, name, &Port::name);
    if (port == ports.end())
      fail(ErrorCode::InvalidArgument, "there is no {} {}", role, quote(name));
    if (tensor.type() != port->type)
      fail(ErrorCode::InvalidArgument, "the {} {} must be {}, not {}", role, quote(name),
           port->type, tensor.type());
  }
}

bool overlap(const Tensor &a, const Tensor &b) {
  std::less before;
  return before(a.data(), b.data() + b.type().bytes()) &&
         before(b.data(), a.data() + a.type().bytes());
}

std::vector<size_t> leastUsedFirst(const Devices &devices) {
  std::multimap<int64_t, size_t> byUse;
  for (size_t index = 0; index < devices.size(); ++index)
    byUse.emplace(devices[index]->usedBytes(), index);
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

} // namespace

void Network::check(const ExecutionContext &context) const {
  checkTensors("input", context.inputs, inputs);
  checkTensors("output", context.outputs, outputs);
  for (const Port &input : inputs)
    if (!context.inputs.contains(input.name))
      fail(ErrorCode::InvalidArgument, "the input {} is missing", quote(input.name));
  for (const auto &[outputName, output] : context.outputs)
    for (const Tensors *others : {&context.inputs, &context.outputs})
      for (const auto &[otherName, other] : *others)
        if (&other != &output && overlap(output, other))
          fail(ErrorCode::InvalidArgument, "the output {} shares memory with {}", quote(outputName),
               quote(otherName));
}

void Network::run(size_t slot, ExecutionContext &context) const {
  for (const Port &output : outputs)
    context.outputs.try_emplace(output.name, output.type);
  context.device = slots[slot].device;
  slots[slot].execution->run(context);
}

std::shared_ptr<const Artifact> shareConstants(Artifact artifact) {
  static TensorPool pool;
  pool.internAll(artifact.constants);
  return std::make_shared<const Artifact>(std::move(artifact));
}

Network placeNetwork(const std::string &name, const Devices &devices,
                     const CompilationContext &context, ArtifactFor artifactFor) {
  unsigned replicas = context.replicationCount;
  if (replicas < 1 || replicas > mostReplicas)
    fail(ErrorCode::InvalidArgument, "replicationCount must lie between 1 and {}, not {}",
         mostReplicas, replicas);

  Network network{.name = name};
  std::map<std::string, std::shared_ptr<const Artifact>> artifacts;
  std::vector<std::pair<size_t, std::vector<std::unique_ptr<ExecutionSlot>>>> loaded;
  std::optional<Error> refusal;
  int64_t temporaryBytes = 0;
  std::set<unsigned> nodes;
  for (size_t index : leastUsedFirst(devices)) {
    const std::string &backend = devices[index]->config().backendName;
    std::shared_ptr<const Artifact> &artifact = artifacts[backend];
    if (!artifact)
      artifact = artifactFor(backend);
    if (!artifact)
      continue;
    // The original lives until every node has its copy.
    if (auto node = devices[index]->config().numaNode; node && nodes.insert(*node).second)
      requireMemory(constantBytes(*artifact) * (std::ssize(nodes) + 1),
                    "copying the weights to NUMA nodes");
    try {
      loaded.emplace_back(index, devices[index]->load(artifact, replicas));
    } catch (const Error &error) {
      if (error.code() != ErrorCode::OutOfMemory)
        throw;
      refusal = refusal.value_or(error);
      continue;
    }
    temporaryBytes += artifact->temporaryBytes * replicas;
    requireMemory(temporaryBytes, "a copy on each device");
    network.inputs = artifact->inputs;
    network.outputs = artifact->outputs;
    if (!context.saturateHost)
      break;
  }
  if (loaded.empty())
    throw refusal.value_or(
        Error(ErrorCode::Unsupported, "was compiled for none of the devices' backends"));

  for (unsigned replica = 0; replica < replicas; ++replica)
    for (auto &[device, slots] : loaded)
      network.slots.push_back({device, std::move(slots[replica])});
  return network;
}

} // namespace ingot
