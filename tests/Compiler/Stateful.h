#pragma once

#include "Compiler/CompileStateful.h"
#include "Ops/Arrays.h"
#include "Testing/Expectations.h"
#include "Testing/Networks.h"

#include <algorithm>

namespace ingot {

/// The inputs that have an output of their name.
inline std::vector<Port> variablesOf(const Function &function) {
  std::vector<Port> variables = portsOf(function.inputs());
  std::erase_if(variables, [&](const Port &input) {
    return std::ranges::count(function.outputs(), input.name, &NamedValue::name) == 0;
  });
  return variables;
}

/// A function on a device of its own.
struct Loaded {
  explicit Loaded(const Function &function, const DeviceConfig &config = {"Interpreter"},
                  const MemoryOptions &memory = {}, Communicator *communicator = nullptr)
      : device(makeDevice(config)),
        compiled(compileStateful({function}, variablesOf(function), *device, memory, {})) {
    compiled.network.communicator = communicator;
    slot = device->loadStateful(compiled.network);
  }

  const Artifact &artifact() const { return *compiled.network.artifacts[0]; }

  /// Sets the variables from `inputs`, runs so many times, and returns them with the other outputs.
  Tensors run(const Tensors &inputs, int times = 1) {
    ExecutionContext context{.inputs = inputs, .recordKernelTimes = true};
    for (const auto &[name, type] : artifact().outputs)
      context.outputs[name] = Tensor(type);
    for (const auto &[name, type] : compiled.network.variables) {
      slot->write(name, context.inputs.extract(name).mapped());
      context.outputs.erase(name);
    }
    for (int time = 0; time < times; ++time)
      slot->run(0, context);
    for (const auto &[name, type] : compiled.network.variables)
      context.outputs[name] = slot->read(name);
    kernelTimes = context.kernelTimes;
    return context.outputs;
  }

  /// The steps of the last run whose operators end so.
  int64_t countRan(std::string_view operators) const {
    return std::ranges::count_if(kernelTimes, [&](const KernelTime &kernel) {
      return kernel.operators.ends_with(operators);
    });
  }

  std::unique_ptr<Device> device;
  CompiledStateful compiled;
  std::unique_ptr<StatefulSlot> slot;
  std::vector<KernelTime> kernelTimes;
};

/// The same as `Loaded::run`, with no schedule and no memory that is used twice.
inline Tensors evaluateRepeatedly(const Function &function, Tensors inputs, int times) {
  Tensors outputs;
  for (int time = 0; time < times; ++time) {
    outputs = evaluateDirectly(function, inputs);
    for (const auto &[name, type] : variablesOf(function))
      inputs[name] = outputs.at(name);
  }
  return outputs;
}

inline void expectIdentical(const Tensors &actual, const Tensors &expected) {
  for (const auto &[name, tensor] : expected)
    EXPECT_TRUE(identical(actual.at(name), tensor)) << name;
}

} // namespace ingot
