#include "Transforms/Shard.h"

#include "IR/Rewrite.h"
#include "Ops/Collectives.h"
#include "Ops/Movement.h"
#include "Transforms/ShardPlan.h"
#include "Transforms/Simplify.h"

namespace ingot {
namespace {

using namespace sharding;

/// Passes the name of each pinned value to a Reshape after it, which can run under any layout.
Function isolatePins(const Function &function, const MeshLayouts &pins) {
  return rewrite(function, [&](Rewriter &r, const Node &node) -> Replacement {
    Values results = r.copy(node, r.map(node.operands));
    for (Value &result : results)
      if (pins.contains(node.result(result.result()).name()))
        result = r.graph().apply(Reshape(result.shape()), {result});
    return results;
  });
}

void requireLayoutsFit(const Function &function, const Mesh &mesh, const MeshLayouts &layouts) {
  for (const auto *ports : {&function.inputs(), &function.outputs()})
    for (const NamedValue &port : *ports)
      holdingsOf(port, mesh, layouts);
}

} // namespace

std::vector<Function> shard(const Function &function, const Mesh &mesh, const MeshLayouts &layouts,
                            std::span<const int64_t> devices, const ShardOptions &options) {
  mesh.check();
  if (mesh.devices() == 1) {
    requireLayoutsFit(function, mesh, layouts);
    return {devices.size(), function};
  }
  // Two equal sums would be all-reduced twice.
  Function global = eliminateCommonSubexpressions(decompose(isolatePins(function, options.pins)));
  for (const Node &node : global.graph().nodes())
    require(!node.as<Collective>(), "{} is sharded already", quote(function.name()));
  global = orderTransforms(std::move(global), mesh, {layouts, options.pins});
  Plan plan = makePlan(global.graph(), mesh, {layouts, options.pins});
  std::vector<Turn> turns = schedule(plan, options.bucketBytes);
  std::vector<Chain> chains = findChains(plan, options.chunks);

  std::vector<Function> locals;
  for (int64_t device : devices) {
    Graph &graph = locals.emplace_back(function.name()).graph();
    for (size_t index = 0; Value output : writeSteps(plan, turns, chains, mesh, device, graph))
      graph.addOutput(global.outputs()[index++].name, output);
    graph.removeDeadNodes();
  }
  return locals;
}

} // namespace ingot
