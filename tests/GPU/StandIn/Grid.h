#pragma once

#include "GPU/StandIn/Threads.h"

namespace ingot::standin {

struct KernelLaunch {
  const KernelInfo *kernel;
  int gpu;
  Index3 blocks, threads;
  Index3 cluster = {1, 1, 1};
  unsigned sharedBytes = 0;
  bool startsEarly = false;
  std::vector<Argument> arguments;
};

/// Runs a kernel, cluster by cluster, with a fiber for each thread. To bring out missing barriers,
/// one warp runs until it is blocked, and blocks take turns in starting from the first or the last.
class Grid {
public:
  Grid(KernelLaunch launch, bool corruptsTensorCores);
  Grid(const Grid &) = delete;
  Grid &operator=(const Grid &) = delete;

  /// Runs the first cluster, until it waits for the kernel before it.
  void startEarly();
  /// Runs the rest, once the kernel before it has finished.
  void finish();

  const KernelLaunch &launch() const { return launch_; }
  void waitForPreviousKernel();

private:
  void prepareCluster();
  void prepareBlock(Block &block, Index3 index);
  void runUntilBlocked();
  bool runUntilBlocked(Block &block);
  bool resume(Thread &thread);
  void retire(Thread &thread);
  void requireAllExited();

  KernelLaunch launch_;
  int64_t preparedClusters_ = 0;
  Cluster cluster_;
  Barrier previousKernel_;
};

} // namespace ingot::standin
