#include "Compiler/PartitionReport.h"

#include "IR/Dot.h"
#include "Support/Dump.h"
#include "Support/Files.h"
#include "Support/Memory.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <set>

namespace ingot {
namespace {

enum Column : uint8_t { Number, Where, Kernels, Memory, Time, Cut, Layers, ColumnCount };
using Row = std::array<std::string, ColumnCount>;

bool hasPort(const std::vector<Port> &ports, const std::string &name) {
  return std::ranges::count(ports, name, &Port::name) > 0;
}

std::string layersOf(const Artifact &artifact) {
  if (artifact.steps.empty())
    return "none";
  std::string first = quote(artifact.steps.front().layer);
  std::string last = quote(artifact.steps.back().layer);
  return first == last ? first : first + " to " + last;
}

std::vector<Row> rowsOf(const Partition &partition, const Devices &devices, unsigned replicas) {
  size_t slots = 0;
  for (const Part &part : partition.parts)
    slots += part.devices.size() * replicas;
  double total = std::accumulate(partition.seconds.begin(), partition.seconds.end(), 0.0);
  std::vector<Row> rows;
  for (const auto &[artifact, positions] : partition.parts) {
    std::vector<std::string> names;
    for (size_t position : positions)
      names.push_back(devices[position]->describe());
    int64_t cut = 0;
    for (const Port &output : artifact->outputs)
      cut += hasPort(partition.signature.outputs, output.name) ? 0 : output.type.bytes();
    int64_t bytes = artifact->temporaryBytes * replicas;
    bytes += hasOwnMemory(*devices[positions[0]])
                 ? bytesOf({artifact->inputs, artifact->outputs}) * replicas
                 : cut * static_cast<int64_t>(framesFor(slots));
    std::set<const std::byte *> counted;
    for (const Tensor &constant : artifact->constants)
      bytes += counted.insert(constant.data()).second ? constant.type().bytes() : 0;
    double share = total > 0 ? partition.seconds[rows.size()] / total : 0;
    rows.push_back({std::to_string(rows.size()), fmt::format("{}", fmt::join(names, ", ")),
                    std::to_string(artifact->steps.size()), formatBytes(bytes),
                    fmt::format("{:.1f}%", 100 * share), formatBytes(cut), layersOf(*artifact)});
  }
  return rows;
}

std::string tableOf(const std::string &name, std::vector<Row> rows) {
  rows.insert(rows.begin(), {"part", "device", "kernels", "memory", "time", "cut", "layers"});
  std::array<size_t, Layers> widths{};
  for (const Row &row : rows)
    for (size_t column = 0; column < widths.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  std::string text = fmt::format("partition of {}\n", quote(name));
  for (const Row &row : rows) {
    for (size_t column = 0; column < widths.size(); ++column)
      text += fmt::format("  {:{}}", row[column], widths[column]);
    text += "  " + row[Layers] + '\n';
  }
  return text;
}

std::string dotOf(const std::string &name, const Partition &partition,
                  const std::vector<Row> &rows) {
  std::string dot = fmt::format("digraph {} {{\n  node [shape=box];\n", dotLabel({name}));
  auto addPort = [&](const std::string &id, const Port &port) {
    dot += fmt::format("  {} [label={}, shape=ellipse];\n", id, dotLabel({port.name}));
  };
  auto connect = [&](const std::string &from, const std::string &to, const Port &port) {
    dot += fmt::format("  {} -> {} [label={}];\n", from, to,
                       dotLabel({toString(port.type), formatBytes(port.type.bytes())}));
  };
  std::map<std::string, std::string> sources;
  for (const Port &input : partition.signature.inputs) {
    std::string id = fmt::format("in{}", sources.size());
    addPort(sources[input.name] = id, input);
  }
  size_t outputs = 0;
  for (size_t index = 0; index < rows.size(); ++index) {
    const Row &row = rows[index];
    std::string id = "part" + row[Number];
    dot += fmt::format("  {} [label={}];\n", id,
                       dotLabel({"part " + row[Number], row[Where], row[Layers],
                                 row[Memory] + ", " + row[Time] + " of the time"}));
    for (const Port &input : partition.parts[index].artifact->inputs)
      connect(sources.at(input.name), id, input);
    for (const Port &output : partition.parts[index].artifact->outputs) {
      if (!hasPort(partition.signature.outputs, output.name)) {
        sources[output.name] = id;
        continue;
      }
      std::string port = fmt::format("out{}", outputs++);
      addPort(port, output);
      connect(id, port, output);
    }
  }
  return dot + "}\n";
}

} // namespace

void dumpPartition(const std::string &name, const Partition &partition, const Devices &devices,
                   const CompilationContext &context) {
  if (!context.dump.partition && context.dump.partitionDotFile.empty())
    return;
  std::vector<Row> rows = rowsOf(partition, devices, context.replicationCount);
  dump(context.dump.partition, [&] { return tableOf(name, rows); });
  if (!context.dump.partitionDotFile.empty())
    writeFileAtomically(context.dump.partitionDotFile, dotOf(name, partition, rows));
}

} // namespace ingot
