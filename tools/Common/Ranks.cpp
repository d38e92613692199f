#include "Common/Ranks.h"

#include "Common/Flags.h"
#include "Common/Tool.h"
#include "Runtime/MpiJob.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>

namespace ingot {
namespace {

/// Discards what is written to a file descriptor while it lives.
class Muting {
public:
  explicit Muting(int descriptor) : descriptor_(descriptor), original_(dup(descriptor)) {
    if (int sink = open("/dev/null", O_WRONLY); sink >= 0) {
      dup2(sink, descriptor);
      close(sink);
    }
  }
  Muting(const Muting &) = delete;
  Muting &operator=(const Muting &) = delete;
  ~Muting() {
    dup2(original_, descriptor_);
    close(original_);
  }

private:
  int descriptor_, original_;
};

} // namespace

int runToolOnRanks(int argc, char **argv, const char *overview, FunctionRef<void()> body) {
  // LLVM prints its complaints about flags by itself, before MPI has started.
  std::optional<Muting> muting;
  if (const char *rank = std::getenv("PMIX_RANK"); rank && std::string_view(rank) != "0")
    muting.emplace(STDERR_FILENO);
  bool hasStarted = false;
  int status = runModelTool(argc, argv, overview, [&] {
    hasStarted = true;
    muting.reset();
    try {
      body();
      return true;
    } catch (const Error &error) {
      if (mpi::shouldReport(error.what()))
        throw;
      return false;
    }
  });
  // Asking also keeps this rank from ending the job before the first has spoken.
  constexpr const char *problem = "one rank has other flags than the first, and they are wrong";
  if (!hasStarted && status != 0 && mpi::shouldReport(problem) && muting) {
    muting.reset();
    printError(problem);
  }
  return status;
}

double sumOverRanks(double number) {
  std::vector<double> all = mpi::allGather(std::span(&number, 1));
  return std::accumulate(all.begin(), all.end(), 0.0);
}

double mostOfRanks(double number) {
  return std::ranges::max(mpi::allGather(std::span(&number, 1)));
}

int64_t mostBytesOfRanks(int64_t bytes) {
  return static_cast<int64_t>(mostOfRanks(static_cast<double>(bytes)));
}

} // namespace ingot
