#include "ResnetBench/Report.h"

#include "Common/DeviceList.h"
#include "Support/Errors.h"
#include "Support/Files.h"
#include "Support/Machine.h"
#include "Support/Memory.h"
#include "Tensor/Kinds.h"
#include "ingot/Threads.h"

#include <nlohmann/json.hpp>

namespace ingot {
namespace {

Json configOf(const Workload &workload) {
  const BenchOptions &options = workload.options;
  const CompilationContext &context = options.shared.context;
  constexpr std::array kernelNames = {"auto", "generated", "onednn", "xsmm"};
  constexpr std::array gpuKernelNames = {"auto", "generated", "plain", "cudnn", "cublaslt"};
  constexpr std::array headNames = {"features", "average pool", "classifier"};
  return {{"model", workload.model.name()},
          {"head", headNames[static_cast<size_t>(options.head)]},
          {"backend", options.shared.backends()},
          {"cpuKernels", kernelNames[static_cast<size_t>(context.cpu.kernels)]},
          {"gpuKernels", gpuKernelNames[static_cast<size_t>(context.gpu.kernels)]},
          {"allowTf32", context.gpu.allowsTf32},
          {"precision", options.precision()},
          {"floatKind", toString(context.precisionConfig.floatKind)},
          {"batchSize", workload.batchSize()},
          {"baseSize", workload.bins[0].shape[2]},
          {"inputShape", workload.bins[0].shape},
          {"numBins", options.numBins},
          {"stepSize", options.stepSize},
          {"numThreads", numThreads()},
          {"numDevices", options.shared.devices.size()},
          {"replicationCount", context.replicationCount},
          {"saturateHost", context.saturateHost},
          {"maxActiveRequests", options.maxActiveRequests},
          {"numBatches", options.numBatches},
          {"numRequesters", options.numRequesters},
          {"numCompileThreads", options.numCompileThreads},
          {"numReps", options.numReps},
          {"duration", options.duration ? Json(options.duration->count()) : Json()},
          {"qps", options.qps ? Json(*options.qps) : Json()},
          {"sweep", options.sweeps},
          {"maxQueueSize", options.isOpenLoop() ? Json(options.maxQueueSize) : Json()},
          {"maxBatchSize", context.batching.maxBatchSize},
          {"maxBatchWaitUs", context.batching.maxWait.count()}};
}

bool isPositiveAt(const Json &json, const char *pointer) {
  Json::json_pointer place(pointer);
  return json.contains(place) && json[place].is_number() && json[place] > 0;
}

} // namespace

Json summarize(const Workload &workload, std::span<const Repetition> repetitions) {
  std::vector<double> latencies;
  std::vector<double> compileTimes;
  double totalMs = 0;
  double operations = 0;
  int64_t requests = 0;
  int64_t refused = 0;
  int64_t runs = 0;
  for (const Repetition &repetition : repetitions) {
    latencies.insert(latencies.end(), repetition.latenciesMs.begin(), repetition.latenciesMs.end());
    compileTimes.push_back(repetition.compileMs);
    totalMs += repetition.totalMs;
    operations += repetition.operations;
    requests += repetition.requests;
    refused += repetition.refused;
    runs += repetition.runs;
  }
  double requestsPerSecond = 1e3 * static_cast<double>(requests) / totalMs;
  return {{"requests", requests},
          {"refused", refused},
          {"runs", runs},
          {"total_ms", totalMs},
          {"requests_per_second", requestsPerSecond},
          {"images_per_second", requestsPerSecond * static_cast<double>(workload.batchSize())},
          {"latency_ms", latencySummary(latencies)},
          {"gflops", operations / totalMs / 1e6},
          {"compile_ms", percentile(compileTimes, 50)},
          {"peak_rss_bytes", peakResidentBytes()},
          {"machine", machineOf(workload.options.shared)},
          {"version", version()},
          {"config", configOf(workload)}};
}

std::string reportLines(const Json &summary) {
  const Json &config = summary["config"];
  const Json &latency = summary["latency_ms"];
  const Json &machine = summary["machine"];
  auto number = [](const Json &value) { return value.get<double>(); };
  auto text = [](const Json &value) { return value.get<std::string>(); };
  auto setting = [&](const char *name) { return fmt::format("{}: {}", name, config[name].dump()); };
  std::vector<std::string> lines = {
      fmt::format("Total runtime: {:.0f}ms", number(summary["total_ms"])),
      fmt::format("Avg requests/second: {:.2f}", number(summary["requests_per_second"])),
      fmt::format("Avg images/second: {:.2f}", number(summary["images_per_second"])),
      fmt::format("Avg runtime per request {:.1f}ms", 1e3 / number(summary["requests_per_second"])),
      setting("numBins"),
      fmt::format("baseSize: {}x{}", config["inputShape"][2].dump(),
                  config["inputShape"][3].dump()),
      setting("batchSize"),
      setting("stepSize"),
      setting("replicationCount"),
      setting("numDevices"),
      setting("numRequesters"),
      fmt::format("compilation time: {:.0f}ms", number(summary["compile_ms"])),
      fmt::format("Latency p50: {:.2f}ms", number(latency["p50"])),
      fmt::format("Latency p90: {:.2f}ms", number(latency["p90"])),
      fmt::format("Latency p99: {:.2f}ms", number(latency["p99"])),
      fmt::format("GFLOP/s: {:.1f}", number(summary["gflops"])),
      "Peak memory: " + formatBytes(summary["peak_rss_bytes"]),
      "Model: " + text(config["model"]),
      "Precision: " + text(config["precision"]),
      setting("numThreads"),
      "Processor: " + text(machine["processor"])};
  if (machine.contains("instruction_set"))
    lines.push_back("Instruction set: " + text(machine["instruction_set"]));
  if (machine.contains("gpu"))
    lines.push_back("GPU: " + text(machine["gpu"]));
  if (!config["qps"].is_null())
    lines.push_back(
        fmt::format("Refused: {} of {} requests", summary["refused"].dump(),
                    summary["refused"].get<int64_t>() + summary["requests"].get<int64_t>()));
  if (config["maxBatchSize"] > 1)
    lines.push_back(fmt::format("Avg requests/run: {:.2f}",
                                number(summary["requests"]) / number(summary["runs"])));
  return fmt::format("{}\n", fmt::join(lines, "\n"));
}

Json readSummary(const std::string &path) {
  Json summary = Json::parse(readFile(path), nullptr, false);
  if (!summary.is_object() || !summary["config"].is_object() ||
      !isPositiveAt(summary, "/images_per_second") || !isPositiveAt(summary, "/latency_ms/p50"))
    fail(ErrorCode::InvalidFile, "{}: is not what resnet-bench -json prints", path);
  return summary;
}

Json compareSummaries(const Json &summary, const Json &earlier) {
  std::vector<std::string> differences;
  for (const auto &[name, value] : summary["config"].items())
    if (earlier["config"].contains(name) && earlier["config"][name] != value)
      differences.push_back(name);
  auto ratio = [](const Json &a, const Json &b) { return a.get<double>() / b.get<double>(); };
  return {{"throughput_ratio", ratio(summary["images_per_second"], earlier["images_per_second"])},
          {"latency_ratio", ratio(summary["latency_ms"]["p50"], earlier["latency_ms"]["p50"])},
          {"different_settings", differences}};
}

} // namespace ingot
