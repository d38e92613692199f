#include "FftBench/BatchChunks.h"

#include "Common/DeviceList.h"
#include "Common/Ranks.h"
#include "FftBench/SpectrumError.h"
#include "Runtime/MpiJob.h"
#include "Support/Arithmetic.h"
#include "Support/Machine.h"
#include "Support/Memory.h"

#include <fmt/format.h>

#include <algorithm>

namespace ingot {
namespace {

/// The least of all ranks, so that they cut alike.
int64_t bytesForDevice(const Options &options) {
  constexpr int64_t processBytes = 128 << 20;
  const std::vector<DeviceConfig> &devices = options.shared.devices;
  auto bytes =
      static_cast<int64_t>(devices[0].deviceMemory == 0 ? INT64_MAX : devices[0].deviceMemory);
  if (options.plansOnly)
    return bytes;
  // Some is left to the system. The fields of a GPU lie on the host as well.
  int64_t ofRank = std::max<int64_t>(usableMemory() / 8 * 7 / mpi::localSize() - processBytes, 0);
  bytes = std::min(bytes, ofRank / std::ssize(devices));
  if (isGpuBackend(devices[0].backendName)) {
    std::vector<DeviceInfo> gpus = listDevices(devices[0].backendName);
    int64_t sharers = ceilDiv(mpi::localSize() * std::ssize(devices), std::ssize(gpus));
    for (const DeviceConfig &device : devices)
      bytes = std::min(bytes, static_cast<int64_t>(gpus.at(device.deviceID).config.deviceMemory) /
                                  8 * 7 / sharers);
  }
  return -mostBytesOfRanks(-bytes);
}

int64_t mostMemory(const std::vector<MeshCost> &costs) {
  return std::ranges::max(costs, {}, &MeshCost::memoryBytes).memoryBytes;
}

class Cutter {
public:
  explicit Cutter(const Options &options) : options_(options), problem_(options.problem) {}

  const std::vector<MeshCost> &costsOf(int64_t batch) {
    if (!costs_.contains(batch))
      costs_[batch] = planMesh(problem_.roundTrip(batch), problem_.mesh);
    return costs_[batch];
  }

  int64_t bytesInChunks(int64_t chunks) {
    int64_t batch = ceilDiv(problem_.batch, chunks);
    int64_t bytes = mostMemory(costsOf(batch));
    if (!options_.verifies)
      return bytes;
    return std::max(bytes, checkedAdd(mostMemory(planMesh(problem_.forward(batch), problem_.mesh)),
                                      referenceBytes(problem_)));
  }

  int64_t fewestChunks(int64_t room) {
    if (bytesInChunks(1) <= room)
      return 1;
    int64_t tooFew = 1;
    int64_t enough = problem_.batch / problem_.leastBatch;
    if (int64_t least = bytesInChunks(enough); least > room)
      fail(ErrorCode::OutOfMemory,
           "a field of {} does not fit in memory: a device needs {}{}, and there are {} for each",
           fmt::join(problem_.volume, "x"), formatBytes(least),
           enough > 1 ? " even for the smallest chunk of the batch" : "", formatBytes(room));
    while (enough - tooFew > 1) {
      int64_t middle = (tooFew + enough) / 2;
      (bytesInChunks(middle) <= room ? enough : tooFew) = middle;
    }
    return enough;
  }

private:
  const Options &options_;
  const Problem &problem_;
  std::map<int64_t, std::vector<MeshCost>> costs_;
};

} // namespace

std::vector<BatchChunks> cutBatch(const Options &options) {
  Cutter cutter(options);
  int64_t chunks = cutter.fewestChunks(bytesForDevice(options));
  int64_t smaller = options.problem.batch / chunks;
  int64_t largerCount = options.problem.batch % chunks;
  std::vector<BatchChunks> sizes;
  if (largerCount > 0)
    sizes.push_back({smaller + 1, largerCount, cutter.costsOf(smaller + 1)});
  sizes.push_back({smaller, chunks - largerCount, cutter.costsOf(smaller)});
  return sizes;
}

} // namespace ingot
