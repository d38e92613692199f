#include "Onnx/Ordering.h"

#include "IR/Op.h"

#include <set>
#include <unordered_map>

namespace ingot::onnx {
namespace {

/// Its inputs, and the names that its subgraphs take from outside.
std::set<std::string_view> namesReadBy(const NodeDef &node) {
  std::set<std::string_view> names(node.inputs.begin(), node.inputs.end());
  for (const GraphDef *graph : subgraphsOf(node)) {
    std::set<std::string_view> inner;
    for (const PortDef &output : graph->outputs)
      inner.insert(output.name);
    for (const NodeDef &innerNode : graph->nodes)
      inner.merge(namesReadBy(innerNode));
    for (const NodeDef &innerNode : graph->nodes)
      for (const std::string &output : innerNode.outputs)
        inner.erase(output);
    for (const PortDef &input : graph->inputs)
      inner.erase(input.name);
    for (const auto &[name, tensor] : graph->initializers)
      inner.erase(name);
    names.merge(inner);
  }
  return names;
}

} // namespace

std::vector<const GraphDef *> subgraphsOf(const NodeDef &node) {
  std::vector<const GraphDef *> graphs;
  for (const auto &[name, value] : node.attributes)
    if (const auto *graph = std::get_if<std::shared_ptr<const GraphDef>>(&value))
      graphs.push_back(graph->get());
  return graphs;
}

const std::string &nameOf(const NodeDef &node) {
  return node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
}

std::vector<const NodeDef *> nodesFor(const GraphDef &graph,
                                      const std::vector<std::string> &outputs) {
  std::unordered_map<std::string_view, const NodeDef *> producers;
  for (const NodeDef &node : graph.nodes)
    for (const std::string &output : node.outputs)
      require(output.empty() || producers.emplace(output, &node).second,
              "the value {} is defined twice", quote(output));

  // Of the nodes that can run, the first in the file goes first, which keeps the file's own order.
  std::unordered_map<const NodeDef *, int> waitingFor;
  std::unordered_map<const NodeDef *, std::vector<const NodeDef *>> readers;
  std::vector<const NodeDef *> pending;
  std::set<const NodeDef *> ready;
  auto need = [&](std::string_view name) -> const NodeDef * {
    auto found = producers.find(name);
    if (found != producers.end() && waitingFor.try_emplace(found->second).second)
      pending.push_back(found->second);
    return found == producers.end() ? nullptr : found->second;
  };
  for (const std::string &output : outputs)
    need(output);
  while (!pending.empty()) {
    const NodeDef *node = pending.back();
    pending.pop_back();
    for (std::string_view name : namesReadBy(*node)) {
      if (const NodeDef *source = need(name)) {
        readers[source].push_back(node);
        ++waitingFor[node];
      }
    }
    if (waitingFor[node] == 0)
      ready.insert(node);
  }

  std::vector<const NodeDef *> order;
  while (!ready.empty()) {
    order.push_back(ready.extract(ready.begin()).value());
    for (const NodeDef *reader : readers[order.back()])
      if (--waitingFor[reader] == 0)
        ready.insert(reader);
  }
  for (const NodeDef &node : graph.nodes)
    require(waitingFor[&node] == 0, "the node {} depends on a cycle", quote(nameOf(node)));
  return order;
}

} // namespace ingot::onnx
