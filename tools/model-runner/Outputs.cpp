#include "ModelRunner/Outputs.h"

#include "Support/Files.h"
#include "Tensor/Elements.h"
#include "Tensor/Pairs.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <filesystem>
#include <numeric>

namespace ingot {

void prepareOutputFolder(const std::string &folder) {
  withContext("-output-dir", [&] { makeFolder(folder); });
  requireWritable(outputPath(folder, 0));
}

std::string outputPath(const std::string &folder, size_t index) {
  return std::filesystem::path(folder) / fmt::format("output_{}.npy", index);
}

Json summarizeOutput(const std::string &name, const Tensor &tensor) {
  Json summary = {{"name", name}, {"type", toString(tensor.kind())}, {"shape", tensor.shape()}};
  std::vector<double> values = asReal(tensor).toValues();
  size_t notFinite = std::erase_if(values, [](double value) { return !std::isfinite(value); });
  if (!values.empty()) {
    summary["min"] = std::ranges::min(values);
    summary["max"] = std::ranges::max(values);
    summary["mean"] =
        std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
  }
  if (notFinite > 0)
    summary["not_finite"] = notFinite;
  return summary;
}

std::string summaryLine(const Json &summary) {
  std::string line = fmt::format("{}: {}{}", summary["name"].get<std::string>(),
                                 summary["type"].get<std::string>(), summary["shape"].dump());
  for (const char *key : {"min", "max", "mean"})
    if (summary.contains(key))
      line += fmt::format("  {} {:.6g}", key, summary[key].get<double>());
  if (summary.contains("not_finite"))
    line += fmt::format("  not finite: {}", summary["not_finite"].dump());
  return line + '\n';
}

} // namespace ingot
