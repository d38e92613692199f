#include "Runtime/BoundSteps.h"

#include "Support/Errors.h"

namespace ingot {

BoundSteps::BoundSteps(const Artifact &artifact, std::byte *temporaries,
                       const std::map<std::string, Tensor> &variables)
    : artifact_(artifact) {
  auto addressOfPort = [&](const Port &port, PortArguments &leftOpen) -> const std::byte * {
    if (auto variable = variables.find(port.name); variable != variables.end())
      return variable->second.data();
    leftOpen.emplace_back(arguments_.size(), &port);
    return nullptr;
  };
  auto addressOf = [&](Location location) -> const std::byte * {
    switch (location.area) {
    case Location::Area::Constant:
      return artifact.constants[location.position].data();
    case Location::Area::Input:
      return addressOfPort(artifact.inputs[location.position], inputArguments_);
    case Location::Area::Output:
      return addressOfPort(artifact.outputs[location.position], outputArguments_);
    case Location::Area::Temporary:
      break;
    }
    return temporaries + location.position;
  };
  for (const Artifact::Step &step : artifact.steps) {
    for (Location location : step.arguments) // Kernels write only their results.
      arguments_.push_back(const_cast<std::byte *>(addressOf(location)));
    starts_.push_back(arguments_.size());
  }
}

void BoundSteps::bind(ExecutionContext &context) {
  for (auto [argument, port] : inputArguments_)
    arguments_[argument] = context.inputs.at(port->name).data();
  for (auto [argument, port] : outputArguments_)
    arguments_[argument] = context.outputs.at(port->name).data();
  context.kernelTimes.clear();
}

void BoundSteps::blame(size_t step, const Error &error) const {
  const Artifact::Step &failed = artifact_.steps[step];
  fail(error.code(), "{} {}: {}", failed.operators, quote(failed.layer), error.what());
}

void BoundSteps::record(size_t step, Clock::time_point start, ExecutionContext &context) const {
  Clock::duration duration = Clock::now() - start;
  const Artifact::Step &ran = artifact_.steps[step];
  context.kernelTimes.push_back({ran.layer, ran.operators, std::string(ran.kernel->provider()),
                                 ran.operations, start, duration, std::string(ran.kernel->method()),
                                 ran.operandKind, ran.bytes});
}

} // namespace ingot
