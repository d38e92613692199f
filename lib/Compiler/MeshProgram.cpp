// The public face of MeshRunner: dimensions have names, and each device keeps its own parts.
#include "ingot/Mesh.h"

#include "Compiler/MeshRunner.h"
#include "Compiler/NamedLayouts.h"
#include "IR/Verifier.h"
#include "Lowering/Transfers.h"
#include "Ops/Collectives.h"
#include "Runtime/BackendNames.h"
#include "Runtime/MpiJob.h"
#include "Tensor/Kinds.h"
#include "Tensor/Pairs.h"
#include "Transforms/Complex.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace ingot {
namespace {

using enum ErrorCode;

constexpr unsigned mostChunks = 1024;

/// The ports and the values that have this name.
Values valuesNamed(const Function &function, const std::string &name) {
  Values values;
  for (const NamedValue &output : function.outputs())
    if (output.name == name)
      values.push_back(output.value);
  for (const Node &node : function.graph().nodes())
    for (Value value : node.allResults())
      if (value.name() == name && (values.empty() || node.as<Input>()))
        values.push_back(value);
  return values;
}

bool isPort(const Function &function, const std::string &name) {
  return std::ranges::count(function.inputs(), name, &NamedValue::name) > 0 ||
         std::ranges::count(function.outputs(), name, &NamedValue::name) > 0;
}

void requireFit(Value value, const std::string &name, const DimensionNames &dimensions,
                const MeshLayout &layout, const Mesh &mesh) {
  if (value.rank() != dimensions.size())
    fail(InvalidArgument, "{} is {}, and has {} names of dimensions", quote(name), value.type(),
         dimensions.size());
  for (size_t meshAxis = 0; const Spread &spread : layout)
    if (const Mesh::Axis &axis = mesh.axes[meshAxis++];
        spread.kind == Spread::Kind::Split && value.shape()[spread.axis] < axis.size())
      fail(InvalidArgument,
           "the dimension {} of {} has the size {}, too few for the {} devices of {}",
           quote(dimensions[spread.axis]), quote(name), value.shape()[spread.axis], axis.size(),
           quote(axis.name));
}

/// All but the devices.
MeshJob jobFor(const Function &function, const MeshConfig &config) {
  verify(function);
  if (config.exchangeChunks > mostChunks)
    fail(InvalidArgument, "an exchange has at most {} chunks, not {}", mostChunks,
         config.exchangeChunks);
  MeshJob job{.mesh = parseMesh(config.shape),
              .sharding = {.chunks = config.exchangeChunks},
              .usesMpi = config.usesMpi,
              .runsOnParts = true,
              .compilation = config.compilation};
  std::set<std::string> known;
  for (const auto &[name, dimensions] : config.dimensions)
    known.insert(dimensions.begin(), dimensions.end());
  NamedLayout named(config.layout, job.mesh, {known.begin(), known.end()});
  for (const auto &[name, dimensions] : config.dimensions) {
    Values values = valuesNamed(function, name);
    if (values.empty() || name.empty())
      fail(InvalidArgument, "{} has no input, output or value {}", quote(function.name()),
           quote(name));
    MeshLayout layout = named.layoutOf(name, dimensions, job.mesh);
    for (Value value : values)
      requireFit(value, name, dimensions, layout, job.mesh);
    (isPort(function, name) ? job.layouts : job.sharding.pins)[name] = layout;
  }
  job.functions.push_back(splitComplexAndPorts(function));
  return job;
}

/// Devices whose values have the same types need the same memory.
std::string typesIn(const Function &function) {
  std::string types;
  for (const Node &node : function.graph().nodes())
    types += toString(node.result().type());
  return types;
}

void addTraffic(MeshCost &cost, const Function &local, const Mesh &mesh, int64_t device) {
  for (const Node &node : local.graph().nodes()) {
    if (const auto *exchange = node.as<Exchange>()) {
      bool gathers = exchange->starts.front() == exchange->starts.back();
      (gathers ? cost.allGathers : cost.allToAlls) += exchange->chunk == 0 ? 1 : 0;
      cost.bytesSent +=
          transferFor(node).value().bytesSentToOthers(mesh.positionOf(device, exchange->meshAxis));
    }
  }
}

/// The tensors as the sharded function has them. They share their memory.
MeshRunner::Tensors asPairs(MeshRunner::Tensors tensors) {
  for (auto &[name, tensor] : tensors)
    tensor = asReal(tensor);
  return tensors;
}

} // namespace

std::vector<MeshCost> planMesh(const Function &function, const MeshConfig &config) {
  constexpr int64_t devicesAtOnce = 64;
  MeshJob job = jobFor(function, config);
  DeviceConfig like = config.devices.empty() ? DeviceConfig() : config.devices[0];
  if (!isGpuBackend(like.backendName))
    makeDevice(like); // It refuses an unknown backend.
  std::map<std::string, int64_t> memoryByTypes;
  std::vector<MeshCost> costs;
  for (int64_t first = 0; first < job.mesh.devices(); first += devicesAtOnce) {
    Shape devices(std::min(devicesAtOnce, job.mesh.devices() - first));
    std::iota(devices.begin(), devices.end(), first);
    for (Function &local : shard(job.functions[0], job.mesh, job.layouts, devices, job.sharding)) {
      MeshCost cost;
      addTraffic(cost, local, job.mesh, std::ssize(costs));
      auto [memory, isNew] = memoryByTypes.try_emplace(typesIn(local));
      if (isNew)
        memory->second = plannedBytes(std::move(local), like.backendName, config.compilation);
      cost.memoryBytes = memory->second;
      costs.push_back(cost);
    }
  }
  return costs;
}

struct MeshProgram::State {
  Mesh mesh;
  MeshLayouts layouts;
  Signature whole;
  std::unique_ptr<MeshRunner> runner;

  void requireDevice(size_t device) const {
    if (std::cmp_greater_equal(device, runner->ownDevices().count))
      fail(InvalidArgument, "this process has no device {}", device);
  }

  Part partOf(const Port &port, size_t device) const {
    requireDevice(device);
    Shape first, shape;
    for (Mesh::Stretch stretch :
         mesh.partOf(port.type.shape(), mesh.layoutOf(port, layouts),
                     runner->ownDevices().first + static_cast<int64_t>(device))) {
      first.push_back(stretch.first);
      shape.push_back(stretch.count);
    }
    return {first, port.type.withShape(shape)};
  }

  void check(const MeshRunner::Tensors &tensors, const std::vector<Port> &ports, size_t device,
             std::string_view what) const {
    for (const auto &[name, tensor] : tensors) {
      auto port = std::ranges::find(ports, name, &Port::name);
      if (port == ports.end())
        fail(InvalidArgument, "there is no {} {}", what, quote(name));
      if (Type type = partOf(*port, device).type; tensor.type() != type)
        fail(InvalidArgument, "device {}'s part of {} must be {}, not {}", device, quote(name),
             type, tensor.type());
    }
  }

  /// Adds the missing outputs to `context`.
  ExecutionContext contextForRunner(ExecutionContext &context, size_t device) const {
    check(context.inputs, whole.inputs, device, "input");
    check(context.outputs, whole.outputs, device, "output");
    for (const Port &input : whole.inputs)
      if (!context.inputs.contains(input.name))
        fail(InvalidArgument, "device {} lacks its part of {}", device, quote(input.name));
    for (const Port &output : whole.outputs)
      context.outputs.try_emplace(output.name, partOf(output, device).type);
    return {asPairs(context.inputs), asPairs(context.outputs), context.recordKernelTimes};
  }
};

MeshProgram::MeshProgram(const Function &function, const MeshConfig &config) {
  MeshJob job = jobFor(function, config);
  job.devices = config.devices;
  if (job.devices.empty())
    job.devices = cpuDevices(config.usesMpi && mpi::size() > 1 ? 1 : job.mesh.devices());
  state_ = std::make_unique<State>(
      State{job.mesh, job.layouts, {portsOf(function.inputs()), portsOf(function.outputs())}});
  state_->runner = std::make_unique<MeshRunner>(std::move(job));
}

MeshProgram::MeshProgram(MeshProgram &&) noexcept = default;
MeshProgram &MeshProgram::operator=(MeshProgram &&) noexcept = default;
MeshProgram::~MeshProgram() = default;

size_t MeshProgram::deviceCount() const { return state_->runner->ownDevices().count; }

MeshProgram::Part MeshProgram::partOf(const std::string &name, size_t device) const {
  for (const std::vector<Port> *ports : {&state_->whole.inputs, &state_->whole.outputs})
    if (auto port = std::ranges::find(*ports, name, &Port::name); port != ports->end())
      return state_->partOf(*port, device);
  fail(InvalidArgument, "there is no input or output {}", quote(name));
}

void MeshProgram::run(std::span<ExecutionContext> contexts) {
  std::vector<ExecutionContext> ofPairs;
  try {
    if (contexts.size() != deviceCount())
      fail(InvalidArgument, "this process has {} devices, and needs a context for each, not {}",
           deviceCount(), contexts.size());
    for (ExecutionContext &context : contexts)
      ofPairs.push_back(state_->contextForRunner(context, ofPairs.size()));
  } catch (...) {
    state_->runner->abandonOtherRanks();
    throw;
  }
  state_->runner->runParts(0, ofPairs);
  for (size_t device = 0; device < contexts.size(); ++device)
    contexts[device].kernelTimes = std::move(ofPairs[device].kernelTimes);
}

int64_t MeshProgram::bytesSent(size_t device) const {
  state_->requireDevice(device);
  return state_->runner->bytesSent(device);
}

} // namespace ingot
