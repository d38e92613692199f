#include "Common/KernelTimes.h"

#include "CPU/Peak.h"
#include "Support/Files.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace ingot {

void KernelTimes::add(const std::string &network, const ExecutionContext &finished, int lane) {
  if (finished.kernelTimes.empty())
    return;
  std::lock_guard lock(mutex_);
  runs_[network].push_back({finished.kernelTimes, finished.device, lane});
}

Json KernelTimes::layers(const ModelOptions &options) const {
  std::map<ElemKind, double> peaks;
  auto peakFor = [&](const KernelTime &kernel) -> Json {
    if (kernel.operations == 0 || options.backends() != "CPU")
      return nullptr;
    auto [peak, isNew] = peaks.try_emplace(kernel.operandKind);
    if (isNew)
      peak->second = cpu::measurePeak(cpu::runnableTarget(options.context.cpu), kernel.operandKind);
    return peak->second / 1e9;
  };

  Json rows = Json::array();
  for (const auto &[network, runs] : runs_) {
    for (size_t index = 0; index < runs[0].kernels.size(); ++index) {
      std::vector<double> samples;
      for (const Run &run : runs)
        samples.push_back(toMilliseconds(run.kernels[index].duration));
      const KernelTime &kernel = runs[0].kernels[index];
      double milliseconds = percentile(samples, 50);
      rows.push_back(
          {{"network", network},
           {"layer", kernel.layer},
           {"operators", kernel.operators},
           {"provider", kernel.provider},
           {"method", kernel.method},
           {"ms", milliseconds},
           {"gflops", static_cast<double>(kernel.operations) / milliseconds / 1e6},
           {"peak_gflops", peakFor(kernel)},
           {"gigabytes_per_second", static_cast<double>(kernel.bytes) / milliseconds / 1e6}});
    }
  }
  return rows;
}

std::string layerTable(const Json &layers) {
  constexpr const char *line = "{:<24} {:<11} {:>9} {:>6} {:>8} {:>7} {:>6}  {:<21} {}\n";
  std::map<std::string, double> totals;
  for (const Json &row : layers)
    totals[row["network"]] += row["ms"].get<double>();

  std::string text;
  std::string network;
  for (const Json &row : layers) {
    if (row["network"] != network) {
      network = row["network"];
      text += fmt::format("\n{}: {:.3f} ms in kernels\n", network, totals[network]);
      text += fmt::format(line, "layer", "provider", "ms", "share", "GFLOP/s", "of peak", "GB/s",
                          "method", "operators");
    }
    double milliseconds = row["ms"];
    double gflops = row["gflops"];
    const Json &peak = row["peak_gflops"];
    text +=
        fmt::format(line, row["layer"].get<std::string>(), row["provider"].get<std::string>(),
                    fmt::format("{:.3f}", milliseconds),
                    fmt::format("{:.1f}%", 100 * milliseconds / totals[network]),
                    gflops > 0 ? fmt::format("{:.1f}", gflops) : "",
                    peak.is_null() ? "" : fmt::format("{:.0f}%", 100 * gflops / peak.get<double>()),
                    fmt::format("{:.1f}", row["gigabytes_per_second"].get<double>()),
                    row["method"].get<std::string>(), row["operators"].get<std::string>());
  }
  return text;
}

void KernelTimes::writeTrace(const std::string &path) const {
  auto origin = Clock::time_point::max();
  for (const auto &[network, runs] : runs_)
    for (const Run &run : runs)
      origin = std::min(origin, run.kernels[0].start);

  Json events = Json::array();
  for (const auto &[network, runs] : runs_)
    for (const Run &run : runs)
      for (const KernelTime &kernel : run.kernels)
        events.push_back(
            {{"name", kernel.layer},
             {"cat", kernel.provider},
             {"ph", "X"},
             {"ts", 1e3 * toMilliseconds(kernel.start - origin)},
             {"dur", 1e3 * toMilliseconds(kernel.duration)},
             {"pid", run.device},
             {"tid", run.lane},
             {"args",
              {{"network", network}, {"operators", kernel.operators}, {"method", kernel.method}}}});
  writeFileAtomically(path, jsonText({{"traceEvents", events}}, -1));
}

} // namespace ingot
