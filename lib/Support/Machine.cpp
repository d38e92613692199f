#include "Support/Machine.h"

#include "Support/Arithmetic.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <thread>
#include <vector>

namespace ingot {
namespace {

namespace fs = std::filesystem;

/// The rest of the first line of `path` that starts with `prefix`.
std::string lineAfter(const fs::path &path, std::string_view prefix) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);)
    if (line.starts_with(prefix))
      return line.substr(prefix.size());
  return {};
}

/// This process's cgroup and its ancestors: each of them may set a limit.
std::vector<fs::path> cgroupFolders() {
  std::vector<fs::path> folders = {"/sys/fs/cgroup"};
  for (const fs::path &part : fs::path(lineAfter("/proc/self/cgroup", "0::/")))
    folders.push_back(folders.back() / part);
  return folders;
}

} // namespace

unsigned usableCores() {
  cpu_set_t mask;
  int64_t cores = sched_getaffinity(0, sizeof mask, &mask) == 0
                      ? CPU_COUNT(&mask)
                      : std::max(1U, std::thread::hardware_concurrency());
  for (const fs::path &folder : cgroupFolders()) {
    int64_t quota = 0;
    int64_t period = 0;
    if (std::ifstream(folder / "cpu.max") >> quota >> period)
      cores = std::min(cores, ceilDiv(quota, period));
  }
  return cores;
}

int64_t usableMemory() {
  static const int64_t usable = [] {
    int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    for (const fs::path &folder : cgroupFolders())
      if (int64_t limit = 0; std::ifstream(folder / "memory.max") >> limit)
        bytes = std::min(bytes, limit);
    return bytes;
  }();
  return usable;
}

// getrusage would count the peak of the process that started this one.
int64_t peakResidentBytes() {
  return std::strtoll(lineAfter("/proc/self/status", "VmHWM:").c_str(), nullptr, 10) * 1024;
}

std::string processorName() {
  std::string name = lineAfter("/proc/cpuinfo", "model name\t: ");
  return name.empty() ? "unknown processor" : name;
}

} // namespace ingot
