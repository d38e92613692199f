// The one method of HostManager that needs the compiler.
#include "Compiler/CompileBatch.h"
#include "Compiler/PartitionReport.h"
#include "Runtime/Gpu/GpuKernel.h"
#include "Runtime/HostState.h"
#include "Support/Machine.h"
#include "Support/Memory.h"

#include <algorithm>
#include <utility>

namespace ingot {
namespace {

bool runsAll(const Backend &backend, const Function &function, const PrecisionConfig &precision) {
  auto hasKernels = [&](const Function &candidate) {
    for (const Node &node : candidate.graph().nodes())
      if (!backend.canRun(node))
        return false;
    return true;
  };
  return hasKernels(function) || hasKernels(prepare(function, precision));
}

/// Whether a split could help. If not, nothing needs to keep the source's weights for one.
bool mayNeedSplit(const Function &function, const Devices &devices,
                  const CompilationContext &context) {
  constexpr double mostGrowth = 16; // By packing, padding and decomposing.
  double bytes = 0;
  for (const Node &node : function.graph().nodes())
    for (const Node::Result &result : node.results)
      bytes += static_cast<double>(std::max(result.type.bytes(), cacheLineBytes)) *
               (node.as<Constant>() ? 1 : context.replicationCount);
  return std::ranges::any_of(devices, [&](const auto &device) {
    auto free = static_cast<double>(device->capacityBytes() - device->usedBytes());
    bool isBounded = hasOwnMemory(*device) || device->capacityBytes() < usableMemory();
    return isBounded && bytes * mostGrowth > free;
  });
}

Network placeWhole(Function function, const Devices &devices, const CompilationContext &context) {
  std::string name = function.name();
  bool isOnlyBackend = std::ranges::all_of(devices, [&](const auto &device) {
    return device->config().backendName == devices[0]->config().backendName;
  });
  std::map<std::string, std::shared_ptr<const Artifact>> unbatched;
  auto artifactFor = [&](const std::string &backend, size_t batch) {
    if (!isOnlyBackend &&
        !runsAll(*makeBackend(backend, context), function, context.precisionConfig))
      return std::shared_ptr<const Artifact>();
    // With one backend the largest batch is the last compilation, which may consume the function.
    bool isLast = isOnlyBackend && batch == context.batching.maxBatchSize;
    std::shared_ptr<const Artifact> artifact = shareConstants(
        compileBatch(isLast ? std::move(function) : Function(function), batch, backend, context));
    unbatched.emplace(backend, artifact);
    return artifact;
  };
  Network network = placeNetwork(name, devices, context, artifactFor);

  Part whole;
  for (const Network::Slot &slot : network.stages[0].slots)
    if (std::ranges::count(whole.devices, slot.device) == 0)
      whole.devices.push_back(slot.device);
  whole.artifact = unbatched.at(devices[whole.devices[0]]->config().backendName);
  dumpPartition(name, {network.signature, {whole}, {1}}, devices, context);
  return network;
}

int64_t gpuScratchBytes(const Partition &split) {
  int64_t most = 0;
  for (const Part &part : split.parts)
    for (const Artifact::Step &step : part.artifact->steps)
      if (const auto *kernel = dynamic_cast<const gpu::GpuKernel *>(step.kernel.get()))
        for (const gpu::Candidate &candidate : kernel->candidates)
          most = std::max(most, candidate.scratchBytes + cacheLineBytes); // With the status.
  return most;
}

Network placeSplit(Function function, const Devices &devices, CompilationContext context) {
  if (context.batching.maxBatchSize != 1)
    fail(ErrorCode::Unsupported, "a split network cannot batch requests: maxBatchSize must be 1");
  std::string name = function.name();
  bool hasGpu = std::ranges::any_of(devices, [](auto &device) { return hasOwnMemory(*device); });
  auto backendFor = [&](const std::string &backend) { return makeBackend(backend, context); };
  // Only a GPU's code tells how much scratch memory it needs, so a tight plan is made again.
  for (int64_t reserved = 0;; context.dump.graph = nullptr) {
    Partition split = partition(hasGpu ? Function(function) : std::move(function), devices, context,
                                backendFor, reserved);
    try {
      Network network = placeParts(name, split.signature, split.parts, devices, context);
      dumpPartition(name, split, devices, context);
      return network;
    } catch (const Error &error) {
      if (error.code() != ErrorCode::OutOfMemory || gpuScratchBytes(split) <= reserved)
        throw;
      reserved = gpuScratchBytes(split);
    }
  }
}

Network compileAndPlace(Function function, const Devices &devices, CompilationContext context) {
  if (context.partition.parts > 1 || !context.partition.placement.empty())
    return placeSplit(std::move(function), devices, context);
  if (!mayNeedSplit(function, devices, context))
    return placeWhole(std::move(function), devices, context);
  // Only loading tells for sure, since a device may hold some of the weights already.
  try {
    return placeWhole(function, devices, context);
  } catch (const Error &error) {
    if (error.code() != ErrorCode::OutOfMemory)
      throw;
    if (context.batching.maxBatchSize > 1)
      fail(error.code(), "{}, and a network that batches requests cannot be split", error.what());
  }
  context.dump.graph = nullptr; // It has been shown.
  return placeSplit(std::move(function), devices, context);
}

} // namespace

void HostManager::addNetwork(Module module, const CompilationContext &context) {
  std::vector<std::string> names;
  for (const Function &function : module.functions())
    names.push_back(function.name());
  if (names.empty())
    fail(ErrorCode::InvalidArgument, "the module has no function");
  auto load = [&] {
    std::vector<Network> networks;
    for (Function &function : module.functions())
      networks.push_back(withContext("network " + quote(function.name()), [&] {
        return compileAndPlace(std::move(function), state_->devices, context);
      }));
    return networks;
  };
  state_->scheduler.add(names, load, context.replacesNetwork);
}

} // namespace ingot
