#include "Common/RankFlags.h"
#include "Common/Ranks.h"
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

} // namespace
} // namespace ingot

int main(int argc, char **argv) {
  using namespace ingot;
  removeFlagsForInference();
  return runToolOnRanks(argc, argv, overview, [] { runTraining(readRunFlags()); });
}
