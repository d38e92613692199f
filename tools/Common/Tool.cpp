#include "Common/Tool.h"

#include "Common/Flags.h"
#include "Support/Topology.h"

#include <glog/logging.h>
#include <llvm/ADT/StringExtras.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace ingot {
namespace {

/// Otherwise a slip such as -threads=2 would reach an option of LLVM's, and do nothing.
void removeLlvmFlags() {
  std::vector<cl::Option *> foreign;
  for (const auto &entry : cl::getRegisteredOptions())
    if (!llvm::is_contained(entry.second->Categories, &toolFlags()) &&
        !llvm::is_contained({"help", "h", "version"}, entry.first()))
      foreign.push_back(entry.second);
  for (cl::Option *option : foreign)
    option->removeArgument();
}

} // namespace

cl::OptionCategory &toolFlags() {
  static cl::OptionCategory category("Flags");
  return category;
}

void removeFlags(std::initializer_list<const char *> names) {
  for (const char *name : names)
    cl::getRegisteredOptions().at(name)->removeArgument();
}

std::string_view version() { return INGOT_VERSION; }

int runTool(int argc, char **argv, const char *overview, FunctionRef<bool()> body) {
  skipTopologyPlugins();
  FLAGS_logtostderr = true;
  google::InitGoogleLogging(argv[0]);
  removeLlvmFlags();
  cl::SetVersionPrinter([](llvm::raw_ostream &out) { out << "Ingot " << version() << '\n'; });
  std::string complaint;
  if (llvm::raw_string_ostream stream(complaint);
      !cl::ParseCommandLineOptions(argc, argv, overview, &stream)) {
    // An unknown flag's suggestion joins its line. A wrong value has been reported already.
    llvm::SmallVector<llvm::StringRef> lines;
    llvm::StringRef(complaint).split(lines, '\n', -1, false);
    for (llvm::StringRef &line : lines)
      line = line.split(": ").second;
    if (!lines.empty())
      printError(llvm::join(lines, ". "));
    return 1;
  }
  try {
    bool succeeded = body();
    if (std::fflush(stdout) != 0 || std::ferror(stdout))
      fail(ErrorCode::Io, "cannot write to standard output");
    return succeeded ? 0 : 1;
  } catch (...) {
    Error error = currentError();
    // The user should not look for a mistake of their own.
    printError(fmt::format("{}{}", error.code() == ErrorCode::Internal ? "internal error: " : "",
                           error.what()));
    return 1;
  }
}

void printError(std::string_view message) {
  std::fflush(stdout);
  std::fputs(fmt::format("error: {}\n", message).c_str(), stderr);
}

std::string jsonText(const Json &json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + '\n';
}

double toMilliseconds(Clock::duration duration) {
  return std::chrono::duration<double, std::milli>(duration).count();
}

double percentile(std::vector<double> samples, int percent) {
  int64_t rank = std::max<int64_t>(1, (std::ssize(samples) * percent + 99) / 100);
  std::ranges::nth_element(samples, samples.begin() + rank - 1);
  return samples[rank - 1];
}

Json latencySummary(const std::vector<double> &milliseconds) {
  return {{"min", percentile(milliseconds, 0)},
          {"p50", percentile(milliseconds, 50)},
          {"p90", percentile(milliseconds, 90)},
          {"p99", percentile(milliseconds, 99)}};
}

} // namespace ingot
