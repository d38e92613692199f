#include "Common/Ranks.h"
#include "FftBench/Report.h"
#include "Runtime/MpiJob.h"
#include "Support/Errors.h"

#include <glog/logging.h>

namespace ingot {
namespace {

constexpr const char *overview =
    R"(Transforms a random field on a mesh of devices, transforms it back, and compares it with itself.

The field's dimensions are batch, nx, ny and nz, and the spectrum's batch, tnx, tny and tnz.

Examples:
  fft-bench --cube_size=256 --verify
  mpirun -np 2 fft-bench --cube_size=256 --mesh_shape=b1:2 --layout=nx:b1,tny:b1
  fft-bench --cube_size=512 --batch_size=128 --mesh_shape=b1:32 --plan-only
)";

/// Far above what rounding gives.
constexpr double wrongError = 1e-4;

void run() {
  Options options = readFlags();
  std::vector<BatchChunks> sizes = cutBatch(options);
  LOG_IF(WARNING, sizes[0].costs[0].allGathers > 0 && mpi::rank() == 0)
      << "the layout leaves no dimension whole that is long enough to take another's split, so "
         "devices gather their parts, and need more memory";
  if (options.plansOnly)
    return printPlan(options, sizes);
  Measurements measured;
  measure(options, sizes, measured);
  printResults(options, sizes, measured);
  mpi::barrier(); // A rank that exits with an error ends the job, and the report with it.
  for (double error : {measured.maxError, measured.spectrumError.value_or(0)})
    if (!(error < wrongError))
      fail(ErrorCode::Internal, "the result is wrong by {:.3g}", error);
}

} // namespace
} // namespace ingot

int main(int argc, char **argv) {
  ingot::removeFlagsForModels();
  return ingot::runToolOnRanks(argc, argv, ingot::overview, [] { ingot::run(); });
}
