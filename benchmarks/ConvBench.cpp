// Sweeps the convolution layers of networks, by precision, provider and method.
#include "CPU/Conv/Methods.h"
#include "Layers.h"
#include "Models/BuiltIn.h"
#include "ingot/Builder.h"

#include <benchmark/benchmark.h>

#include <set>

namespace ingot {
namespace {

using enum ElemKind;

/// `kind` is the weights'.
Function buildDense(const ConvLayer &layer, ElemKind kind) {
  return layer.build(kind == I8 ? U8 : kind, seededTensor({kind, layer.weights}));
}

cpu::Candidates candidatesOf(const ConvLayer &layer, ElemKind kind) {
  Function function = buildDense(layer, kind);
  Builder b(function);
  cpu::Target target = cpu::runnableTarget({});
  for (const Node &node : function.graph().nodes())
    if (node.as<Conv>())
      return cpu::candidatesFor(
          {node, ConvProblem::of(node), target, b, node.operands[0], node.operands[1]});
  return {};
}

void timeLayer(benchmark::State &state, const ConvLayer &layer, ElemKind kind, CpuKernels provider,
               const std::string &method) {
  try {
    TimedKernel kernel(buildDense(layer, kind), provider, method);
    while (state.KeepRunning())
      state.SetIterationTime(kernel.run());
    state.counters["GFLOP/s"] =
        static_cast<double>(kernel.record().operations) / kernel.fastestSeconds() / 1e9;
  } catch (const Error &error) {
    state.SkipWithError(error.what());
  }
}

void registerLayer(const std::string &network, const ConvLayer &layer, ElemKind kind) {
  constexpr int rounds = 30;
  auto add = [&](const std::string &label, CpuKernels provider, const std::string &method) {
    std::string name = fmt::format("{}/{}/{}/{}", network, layer.name(), kind, label);
    benchmark::RegisterBenchmark(name.c_str(), timeLayer, layer, kind, provider, method)
        ->Iterations(rounds)
        ->UseManualTime()
        ->Unit(benchmark::kMicrosecond);
  };
  for (const cpu::Candidate &candidate : candidatesOf(layer, kind))
    add("generated/" + candidate.name, CpuKernels::Generated, candidate.name);
  add("onednn", CpuKernels::OneDnn, "");
  add("xsmm", CpuKernels::Xsmm, "");
}

void registerAll(std::vector<std::string> networks) {
  if (networks.empty())
    for (const BuiltIn &network : builtIns())
      networks.push_back(network.name);
  std::set<std::string> seen;
  for (const std::string &network : networks)
    for (const ConvLayer &layer : distinctLayersOf(network))
      if (seen.insert(layer.name()).second)
        for (ElemKind kind : {F32, BF16, I8})
          registerLayer(network, layer, kind);
}

} // namespace
} // namespace ingot

int main(int argc, char **argv) { return ingot::runBenchmarks(argc, argv, ingot::registerAll); }
