#include "Common/LayerErrors.h"

#include "Compiler/Compile.h"
#include "Tensor/Compare.h"

#include <nlohmann/json.hpp>

namespace ingot {
namespace {

/// The named floats that are left after the passes, which have then had their effect on them.
std::map<std::string, Value> namedResults(const Function &prepared) {
  std::map<std::string, Value> values;
  for (const Node &node : prepared.graph().nodes())
    for (Value result : node.allResults())
      if (!node.operands.empty() && isFloat(result.kind()) && !result.name().empty())
        values.emplace(result.name(), result);
  return values;
}

NamedTensors runForAll(Function prepared, const NamedTensors &inputs, const DeviceConfig &device,
                       const CompilationContext &settings) {
  prepared.graph().clearOutputs();
  for (const auto &[name, value] : namedResults(prepared))
    prepared.graph().addOutput(name, value);
  if (prepared.outputs().empty())
    return {};
  Module module;
  std::string name = module.addFunction(std::move(prepared)).name();
  HostManager host({device});
  CompilationContext forBackends;
  forBackends.cpu = settings.cpu;
  forBackends.gpu = settings.gpu;
  host.addNetwork(std::move(module), forBackends);
  ExecutionContext context{.inputs = inputs};
  host.runNetworkBlocking(name, context);
  return context.outputs;
}

} // namespace

Json compareLayers(const Function &function, const NamedTensors &inputs,
                   const ModelOptions &options) {
  Function prepared = prepare(function, options.context.precisionConfig, /*keepsUnquantized=*/true);
  NamedTensors actual = runForAll(prepared, inputs, options.sideDevice(), options.context);
  NamedTensors expected = runForAll(prepare(function, {}), inputs, {"Interpreter"}, {});

  std::multimap<double, Value, std::greater<>> byError;
  for (const auto &[name, value] : namedResults(prepared))
    if (expected.contains(name))
      byError.emplace(relativeError(actual.at(name), expected.at(name)), value);
  Json rows = Json::array();
  for (const auto &[error, value] : byError)
    rows.push_back({{"tensor", value.name()}, {"layer", value.node().layer}, {"error", error}});
  return rows;
}

std::string layerErrorTable(const Json &rows) {
  std::string text = "\nrelative error  tensor (layer)\n";
  for (const Json &row : rows)
    text += fmt::format("{:>14.3g}  {} ({})\n", row["error"].get<double>(),
                        quote(row["tensor"].get<std::string>()),
                        quote(row["layer"].get<std::string>()));
  return text;
}

} // namespace ingot
