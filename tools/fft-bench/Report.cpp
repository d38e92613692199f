#include "FftBench/Report.h"

#include "Common/DeviceList.h"
#include "Runtime/MpiJob.h"
#include "Support/Memory.h"
#include "ingot/Threads.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace ingot {
namespace {

int64_t countChunks(std::span<const BatchChunks> sizes) {
  return sizes[0].count + (sizes.size() > 1 ? sizes[1].count : 0);
}

/// For the whole batch, but for the all-to-alls, which are those of one chunk.
std::vector<MeshCost> costsOf(std::span<const BatchChunks> sizes) {
  std::vector<MeshCost> all(sizes[0].costs.size());
  for (const auto &[batch, count, costs] : sizes) {
    for (size_t device = 0; device < all.size(); ++device) {
      all[device].memoryBytes = std::max(all[device].memoryBytes, costs[device].memoryBytes);
      all[device].allToAlls = costs[device].allToAlls;
      all[device].bytesSent += count * costs[device].bytesSent;
    }
  }
  return all;
}

Json configOf(const Options &options, std::span<const BatchChunks> sizes) {
  const Problem &problem = options.problem;
  return {{"volume", problem.volume},
          {"batch_size", problem.batch},
          {"batch_chunks", countChunks(sizes)},
          {"complex_field", problem.isComplex},
          {"mesh_shape", problem.mesh.shape},
          {"layout", problem.mesh.layout},
          {"backend", options.shared.backends()}};
}

std::string describe(const Options &options, std::span<const BatchChunks> sizes) {
  const Problem &problem = options.problem;
  int64_t chunks = countChunks(sizes);
  return fmt::format(
      "Field: {} of {}, batch {}{}\nMesh: {} on {}, layout {}\n", fmt::join(problem.volume, "x"),
      problem.isComplex ? "complex64" : "f32", problem.batch,
      chunks > 1 ? fmt::format(" in {} chunks of up to {}", chunks, sizes[0].batch) : "",
      problem.mesh.shape, options.shared.backends(), problem.mesh.layout);
}

std::string describeTraffic(int64_t allToAlls, int64_t bytes) {
  return fmt::format("Exchanged: {} bytes ({}) in {} all-to-alls\n", bytes, formatBytes(bytes),
                     allToAlls);
}

void print(const Options &options, const Json &json, const std::string &text) {
  std::fputs((options.shared.json ? jsonText(json) : text).c_str(), stdout);
}

} // namespace

void printPlan(const Options &options, std::span<const BatchChunks> sizes) {
  if (mpi::rank() != 0)
    return;
  std::vector<MeshCost> costs = costsOf(sizes);
  std::string text =
      describe(options, sizes) + fmt::format("{:>6} {:>10} {:>10}\n", "device", "memory", "sends");
  Json devices;
  int64_t bytes = 0;
  for (const MeshCost &cost : costs) {
    text += fmt::format("{:>6} {:>10} {:>10}\n", devices.size(), formatBytes(cost.memoryBytes),
                        formatBytes(cost.bytesSent));
    devices.push_back({{"memory_bytes", cost.memoryBytes}, {"bytes_sent", cost.bytesSent}});
    bytes += cost.bytesSent;
  }
  print(options,
        {{"all_to_alls", costs[0].allToAlls},
         {"bytes_exchanged", bytes},
         {"devices", devices},
         {"version", version()},
         {"config", configOf(options, sizes)}},
        text + describeTraffic(costs[0].allToAlls, bytes));
}

void printResults(const Options &options, std::span<const BatchChunks> sizes,
                  const Measurements &measured) {
  if (mpi::rank() != 0)
    return;
  const ModelOptions &shared = options.shared;
  double latency = percentile(measured.latencies, 50);
  double arithmetic = percentile(measured.arithmetic, 50);
  double exchange = percentile(measured.exchange, 50);
  double gflops = options.problem.operations() / latency / 1e6;
  int64_t allToAlls = sizes[0].costs[0].allToAlls;
  Json json = {{"max_error", measured.maxError},
               {"latency_ms", latencySummary(measured.latencies)},
               {"arithmetic_ms", arithmetic},
               {"exchange_ms", exchange},
               {"gflops", gflops},
               {"all_to_alls", allToAlls},
               {"bytes_exchanged", measured.bytesExchanged},
               {"peak_rss_bytes", measured.peakResidentBytes},
               {"compile_ms", measured.compileMs},
               {"version", version()},
               {"config", configOf(options, sizes)},
               {"machine", machineOf(shared)}};
  json["config"].update(
      {{"ranks", mpi::size()}, {"num_threads", numThreads()}, {"iterations", options.iterations}});

  std::string text = describe(options, sizes);
  if (shared.profileLayers)
    text += layerTable(json["layers"] = measured.kernels.layers(shared));
  if (!shared.tracePath.empty())
    measured.kernels.writeTrace(shared.tracePath);
  text += fmt::format("Max error: {:.3g}\n", measured.maxError);
  if (measured.spectrumError) {
    json["spectrum_error"] = *measured.spectrumError;
    text += fmt::format("Relative error of the spectrum: {:.3g}\n", *measured.spectrumError);
  }
  text += fmt::format("Forward and back: {:.3f} ms, {:.1f} GFLOP/s\n"
                      "Of a device's time: {:.3f} ms in arithmetic, {:.3f} ms in exchange\n",
                      latency, gflops, arithmetic, exchange) +
          describeTraffic(allToAlls, measured.bytesExchanged) +
          fmt::format("Peak memory: {} resident\n", formatBytes(measured.peakResidentBytes));
  print(options, json, text);
}

} // namespace ingot
