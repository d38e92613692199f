#pragma once

#include "Common/ModelOptions.h"
#include "TrainBench/Schedule.h"
#include "ingot/Training.h"

namespace ingot {

enum class Augmentation : uint8_t { Full, Mild, None };

/// What the flags say. What is unset follows from the model, the data or the other flags.
struct RunOptions {
  ModelOptions shared;
  /// The devices that the automatic mode may use are `shared.devices`, or else any of the CPU's.
  bool choosesCpuDevices = false;
  /// Without its devices, shares and stages, which are the Plan's.
  TrainingConfig training;
  bool isForwardOnly = false;

  std::optional<int64_t> imageSize, classes;
  std::optional<bool> channelsLast;

  std::optional<int64_t> batchSize, stages, globalBatchSize;
  std::vector<int64_t> shares;
  bool isAutomatic = false;

  Schedule schedule;
  int64_t trainSteps = 60;
  std::optional<double> trainEpochs;
  int64_t untimedSteps = 5;
  int64_t logSteps = 10;

  std::string dataDir, evalDir;
  Augmentation augmentation = Augmentation::Full;
  unsigned decodeThreads = 1;
  std::optional<int64_t> evalSteps;

  std::string modelDir, graphToExport;
  int64_t checkpointSteps = 100;
};

} // namespace ingot
