#pragma once

#include "TrainBench/Options.h"

namespace ingot {

/// Reads the shared flags, with the devices that this rank's own flags give it.
void readModelAndDevices(RunOptions &options);

} // namespace ingot
