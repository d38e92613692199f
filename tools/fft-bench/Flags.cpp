#include "FftBench/Flags.h"

#include "Common/Flags.h"
#include "Common/RankFlags.h"
#include "FftBench/Layout.h"
#include "Runtime/MpiJob.h"

#include <fmt/format.h>

#include <numeric>

namespace ingot {
namespace {

constexpr int64_t longestSide = 1 << 24;
constexpr double mostNumbers = 0x1p46;

Flag<int64_t> cubeSize("cube_size", "The size of nx, ny and nz (default 256)", cl::init(256));
ListFlag<int64_t> volume("volume", "The three sizes, such as 96,64,31, in place of --cube_size");
Flag<int64_t> batchSize("batch_size", "The size of the dimension batch (default 1)", cl::init(1));
Flag<bool> complexField("complex_field", "Start from complex numbers, and not from real ones");
Flag<uint64_t> seed("seed", "For the field (default 0)");

Flag<std::string>
    meshShape("mesh_shape",
              "Axes and their sizes, such as b1:4,b2:2 (default: b1, over all ranks)");
Flag<std::string> layout("layout", "The mesh axis that splits each dimension, such as nx:b1,tny:b1 "
                                   "(default: slabs, or on two axes pencils)");
Flag<unsigned> exchangeChunks("exchange_chunks",
                              "Cut each all-to-all into so many; 1 turns the overlap off "
                              "(default: by its size)");

Flag<int64_t> iterations("iterations", "Timed round trips (default 10)", cl::init(10));
Flag<bool> verify("verify", "Also compare the spectrum with a reference in float64");
Flag<bool> planOnly("plan-only", "Print each device's memory and traffic, and run nothing");
Alias planOnlyAlias("plan_only", planOnly);

Shape readVolume() {
  if (volume.empty())
    return Shape(3, cubeSize.within(1, longestSide));
  requireFlags(!cubeSize.isGiven(), "give --cube_size or --volume, not both");
  auto isSize = [](int64_t size) { return size >= 1 && size <= longestSide; };
  if (volume.size() != 3 || !std::ranges::all_of(*volume, isSize))
    fail(ErrorCode::InvalidArgument, "--volume needs three sizes between 1 and {}", longestSide);
  return *volume;
}

/// Without mpirun, this process holds the whole mesh.
int devicesInRank(const Mesh &mesh) {
  constexpr int mostDevices = 256;
  int ranks = mpi::size();
  int64_t count = givenDeviceCount().value_or(mpi::wasLaunched() ? 1 : mesh.devices());
  if (count * ranks != mesh.devices())
    fail(ErrorCode::InvalidArgument,
         "the mesh {} has {} device{}, which does not fit {} rank{} with --device_num={}",
         quote(*meshShape), mesh.devices(), mesh.devices() == 1 ? "" : "s", ranks,
         ranks == 1 ? "" : "s", count);
  if (count > mostDevices)
    fail(ErrorCode::InvalidArgument,
         "the mesh {} has more than the {} devices that a rank may hold", quote(*meshShape),
         mostDevices);
  return static_cast<int>(count);
}

} // namespace

void removeFlagsForModels() {
  removeFlagsForInference();
  removeFlags({"m", "model", "weights", "model-input", "model-input-name", "onnx-define-symbol",
               "outputs", "keep-original-precision-for-nodes"});
}

Options readFlags() {
  requireNotEmpty({&meshShape, &layout});
  requireFlags(!*planOnly || !*verify, "--plan-only runs nothing that --verify could check");
  Problem problem{.batch = batchSize.within(1, 1 << 24),
                  .volume = readVolume(),
                  .isComplex = *complexField,
                  .seed = *seed};
  if (std::accumulate(problem.volume.begin(), problem.volume.end(),
                      static_cast<double>(problem.batch), std::multiplies()) > mostNumbers)
    fail(ErrorCode::OutOfMemory, "a batch of {} fields of {} does not fit in any memory",
         problem.batch, fmt::join(problem.volume, "x"));
  Mesh mesh = parseMesh(meshShape.given().value_or(
      fmt::format("b1:{}", mpi::size() * givenDeviceCount().value_or(1))));
  layOut(problem, mesh, layout.given());
  ModelOptions shared = readFlagsOfRank(*planOnly ? 1 : devicesInRank(mesh));
  requireFlags(shared.backends().find(',') == std::string::npos, "--backend must name one backend");
  problem.mesh.devices = shared.devices;
  problem.mesh.usesMpi = true;
  problem.mesh.compilation = shared.context;
  if (exchangeChunks.isGiven())
    problem.mesh.exchangeChunks = exchangeChunks.within(1, 1024);
  return {shared, problem, iterations.within(1, 1'000'000), *planOnly, *verify};
}

} // namespace ingot
