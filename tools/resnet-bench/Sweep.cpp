#include "ResnetBench/Sweep.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace ingot {
namespace {

double throughputOf(const Json &point) { return point["requests_per_second"]; }

double latencyOf(const Json &point, const char *percentile) {
  return point["latency_ms"][percentile];
}

/// The smallest of 1, 2 and 5 times a power of ten that is at least `number`.
double roundedUp(double number) {
  double power = std::pow(10, std::floor(std::log10(number)));
  for (int digit : {1, 2, 5})
    if (digit * power >= number)
      return digit * power;
  return 10 * power;
}

class Chart {
public:
  explicit Chart(const Json &sweep) : sweep_(sweep) {
    double fastest = 0;
    double shortest = INFINITY;
    double longest = 0;
    for (const Json &point : sweep) {
      fastest = std::max(fastest, throughputOf(point));
      shortest = std::min(shortest, latencyOf(point, "p50"));
      longest = std::max(longest, latencyOf(point, "p99"));
    }
    step_ = roundedUp(fastest / 8);
    steps_ = static_cast<int>(fastest / step_) + 1;
    firstDecade_ = static_cast<int>(std::floor(std::log10(shortest)));
    lastDecade_ = static_cast<int>(std::floor(std::log10(longest))) + 1;
  }

  std::string svg() const {
    return R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 400" )"
           R"(font-family="sans-serif" font-size="12">)"
           "\n"
           R"(<rect width="640" height="400" fill="white"/>)"
           "\n" +
           axes() + curve("p50", "#0072b2", right - 90) + curve("p99", "#d55e00", right - 30) +
           "</svg>\n";
  }

private:
  static constexpr double left = 60, right = 610, top = 35, bottom = 350;

  double x(double throughput) const { return std::lerp(left, right, throughput / step_ / steps_); }
  double y(double latency) const {
    return std::lerp(bottom, top,
                     (std::log10(latency) - firstDecade_) / (lastDecade_ - firstDecade_));
  }

  static std::string label(double x, double y, std::string_view text, const char *anchor,
                           const char *colour = "black") {
    return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}" fill="{}">{}</text>)"
                       "\n",
                       x, y, anchor, colour, text);
  }

  std::string axes() const {
    std::string labels = label((left + right) / 2, bottom + 38, "requests/second", "middle") +
                         label(left, top - 14, "latency in ms", "middle");
    std::string grid;
    for (int step = 0; step <= steps_; ++step) {
      grid += fmt::format("M{:.1f} {}V{}", x(step * step_), top, bottom);
      labels += label(x(step * step_), bottom + 18, fmt::format("{:g}", step * step_), "middle");
    }
    for (int decade = firstDecade_; decade <= lastDecade_; ++decade)
      for (int digit : {1, 2, 5}) {
        if (decade == lastDecade_ && digit > 1)
          break;
        double latency = digit * std::pow(10, decade);
        grid += fmt::format("M{} {:.1f}H{}", left, y(latency), right);
        labels += label(left - 8, y(latency) + 4, fmt::format("{:g}", latency), "end");
      }
    return fmt::format("<path d=\"{}\" stroke=\"#ddd\"/>\n{}", grid, labels);
  }

  std::string curve(const char *percentile, const char *colour, double legendX) const {
    std::string corners;
    std::string dots;
    for (const Json &point : sweep_) {
      double across = x(throughputOf(point));
      double down = y(latencyOf(point, percentile));
      corners += fmt::format("{:.1f},{:.1f} ", across, down);
      dots += fmt::format("<circle cx=\"{:.1f}\" cy=\"{:.1f}\" r=\"3\" fill=\"{}\"/>\n", across,
                          down, colour);
    }
    return fmt::format("<polyline points=\"{}\" fill=\"none\" stroke=\"{}\"/>\n", corners, colour) +
           dots + label(legendX, top - 14, percentile, "start", colour);
  }

  const Json &sweep_;
  double step_;
  int steps_, firstDecade_, lastDecade_;
};

} // namespace

Json summarizeSweep(std::span<const Measurement> points) {
  Json sweep = Json::array();
  for (const Measurement &point : points)
    sweep.push_back(
        {{"qps", point.offeredRate},
         {"requests", point.requests},
         {"refused", point.refused},
         {"runs", point.runs},
         {"requests_per_second", 1e3 * static_cast<double>(point.requests) / point.totalMs},
         {"latency_ms", latencySummary(point.latenciesMs)}});
  return sweep;
}

std::string sweepTable(const Json &sweep) {
  std::string table = fmt::format("{:>12} {:>12} {:>9} {:>10} {:>10}\n", "offered/s", "answered/s",
                                  "refused", "p50 ms", "p99 ms");
  for (const Json &point : sweep)
    table += fmt::format("{:12.2f} {:12.2f} {:9} {:10.3f} {:10.3f}\n", point["qps"].get<double>(),
                         throughputOf(point), point["refused"].get<int64_t>(),
                         latencyOf(point, "p50"), latencyOf(point, "p99"));
  return table;
}

std::string sweepChart(const Json &sweep) { return Chart(sweep).svg(); }

} // namespace ingot
