#include "Common/Flags.h"
#include "Runtime/MpiJob.h"
#include "TrainBench/Run.h"
#include "TrainBench/RunFlags.h"

namespace ingot {
namespace {

constexpr const char *overview = R"(Trains an image classifier, and times the steps.

Examples:
  train-bench --model=resnet50 --batch_size=16 --train_steps=20
  train-bench --model=resnet18 --data_dir=train --eval_dir=val --train_epochs=10 --model_dir=run
  mpirun -np 4 train-bench --model=resnet50 --auto_mode --global_batch_size=256
)";

bool run() try {
  runTraining(readRunFlags());
  return true;
} catch (const Error &error) {
  if (mpi::shouldReport(error.what()))
    throw;
  return false;
}

} // namespace
} // namespace ingot

int main(int argc, char **argv) {
  ingot::removeFlagsForInference();
  return ingot::runModelTool(argc, argv, ingot::overview, [] { return ingot::run(); });
}
