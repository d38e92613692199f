#include "TrainBench/Ranks.h"

#include "Runtime/MpiJob.h"

#include <algorithm>
#include <numeric>

namespace ingot {

double sumOverRanks(double number) {
  std::vector<double> all = mpi::allGather(std::span(&number, 1));
  return std::accumulate(all.begin(), all.end(), 0.0);
}

double mostOfRanks(double number) {
  return std::ranges::max(mpi::allGather(std::span(&number, 1)));
}

} // namespace ingot
