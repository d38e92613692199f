#include "TrainBench/RunFlags.h"

#include "Common/Flags.h"
#include "Common/RankFlags.h"
#include "Runtime/MpiJob.h"
#include "Support/Machine.h"

#include <cmath>

namespace ingot {
namespace {

enum class Format : uint8_t { Nhwc, Nchw };

Flag<int64_t> imageSize("image_size", "Height and width (default 224, or the model's own)");
Flag<int64_t>
    classes("num_classes",
            "Outputs of the last layer (default: the folders of --data_dir, or the model's)");
Flag<ElemKind>
    dtype("dtype", "The precision of the arithmetic", cl::init(ElemKind::F32),
          cl::values(clEnumValN(ElemKind::F32, "fp32", "(default)"),
                     clEnumValN(ElemKind::BF16, "bf16", "With the weights kept in fp32")));
Flag<Format>
    dataFormat("data_format", "The order of the input's axes",
               cl::values(clEnumValN(Format::Nhwc, "NHWC", "(default, or the model's own)"),
                          clEnumValN(Format::Nchw, "NCHW", ""),
                          clEnumValN(Format::Nhwc, "channels_last", "NHWC"),
                          clEnumValN(Format::Nchw, "channels_first", "NCHW")));
Flag<bool> forwardOnly("forward_only", "Time the inference network, and train nothing");
Flag<uint64_t> seed("seed", "For the weights, the data and dropout (default 0)");

Flag<int64_t> batchSize("batch_size", "Images that a device takes at once (default 32)");
Flag<int64_t> stageNum("stage_num", "Batches whose gradients make one update (default 1)");
Flag<int64_t> globalBatchSize("global_batch_size",
                              "Images for one update, over all devices and stages");
ListFlag<int64_t> shares("shares", "A batch size for each device, in place of --batch_size");
Flag<bool> autoMode("auto_mode",
                    "Choose the devices, their batches and the stages for --global_batch_size");
Flag<bool> useLms("use_lms", "Recompute and swap what would not fit the device's memory");
Flag<double> cudaMemory("cuda_memory",
                        "Above 1: page on demand, up to so many times the device's memory",
                        cl::init(1));

Flag<Optimizer> optimizer("optimizer", "The update's formula", cl::init(Optimizer::Adagrad),
                          cl::values(clEnumValN(Optimizer::Adagrad, "adagrad", "(default)"),
                                     clEnumValN(Optimizer::Sgd, "sgd", "With --momentum"),
                                     clEnumValN(Optimizer::Adam, "adam", "")));
Flag<double> momentum("momentum", "For sgd (default 0.9)", cl::init(0.9));
Flag<double> weightDecay("weight_decay", "So much of each weight joins its gradient (default 0)");
Flag<double> learningRate("learning_rate", "The highest rate (default 0.01)", cl::init(0.01));
Flag<Schedule::Kind>
    schedule("lr_schedule", "How the rate falls", cl::init(Schedule::Kind::Constant),
             cl::values(clEnumValN(Schedule::Kind::Constant, "constant", "Not at all (default)"),
                        clEnumValN(Schedule::Kind::Step, "step",
                                   "By --lr_decay_rate, every --lr_decay_steps"),
                        clEnumValN(Schedule::Kind::Cosine, "cosine", "To 0 at the run's end")));
Flag<int64_t> rateWarmup("lr_warmup_steps", "Steps in which the rate climbs (default 0)");
Flag<int64_t> decaySteps("lr_decay_steps", "For --lr_schedule=step (default: a third of the run)");
Flag<double> decayRate("lr_decay_rate", "For --lr_schedule=step (default 0.1)", cl::init(0.1));

Flag<int64_t> trainSteps("train_steps", "The step at which the run ends (default 60)",
                         cl::init(60));
Flag<double> trainEpochs("train_epochs", "Passes over --data_dir, in place of --train_steps");
Flag<int64_t> warmupSteps("warmup_steps", "First steps that are not timed (default 5)",
                          cl::init(5));
Flag<int64_t> logSteps("log_steps", "Steps between log lines (default 10)", cl::init(10));

Flag<bool> synthetic("use_synthetic_data",
                     "Repeat one seeded batch (the default without --data_dir)");
Flag<std::string> dataDir("data_dir", "Training images, in a folder for each class");
Flag<Augmentation> augmentation(
    "augmentation", "How training images vary", cl::init(Augmentation::Full),
    cl::values(clEnumValN(Augmentation::Full, "full", "Crops of 8% to 100%, and flips (default)"),
               clEnumValN(Augmentation::Mild, "mild", "Crops of 80% to 100%, and no flips"),
               clEnumValN(Augmentation::None, "none", "Not at all")));
Flag<int64_t> decodeThreads("decode_threads", "Threads that read images (default: the cores)");
Flag<std::string> evalDir("eval_dir", "Held-out images, in a folder for each class");
Flag<int64_t> evalSteps(
    "eval_steps",
    "Steps between evaluations (default: an epoch of --train_epochs; 0: only at the end)");

Flag<std::string> modelDir("model_dir",
                           "The folder for checkpoints. A run resumes from its latest");
Flag<int64_t> checkpointSteps("checkpoint_steps",
                              "Steps between checkpoints (default 100; 0: only at the end)",
                              cl::init(100));
Flag<std::string> exportGraph("export_graph",
                              "Write the trained network to this file, as a saved graph");

constexpr int64_t mostSteps = 1'000'000'000;
constexpr int64_t mostImages = 1 << 20;

using Flags = std::initializer_list<const cl::Option *>;

std::optional<int64_t> givenWithin(const Flag<int64_t> &flag, int64_t least, int64_t most) {
  return flag.isGiven() ? std::optional(flag.within(least, most)) : std::nullopt;
}

double numberWithin(const Flag<double> &flag, double least, double most) {
  requireFlags(!std::isnan(*flag), fmt::format("-{} is not a number", flag.spelling));
  return flag.within(least, most);
}

/// Unless they `fit`, none of `flags` may be given.
void allowOnly(bool fit, Flags flags, std::string_view problem) {
  for (const cl::Option *flag : flags)
    requireFlags(fit || flag->getNumOccurrences() == 0,
                 fmt::format("--{} {}", flag->ArgStr.str(), problem));
}

void requireConsistent() {
  requireNotEmpty({&dataDir, &evalDir, &modelDir, &exportGraph});
  allowOnly(dataDir.isGiven(), {&trainEpochs, &augmentation}, "needs --data_dir");
  allowOnly(evalDir.isGiven(), {&evalSteps}, "needs --eval_dir");
  allowOnly(modelDir.isGiven(), {&checkpointSteps}, "needs --model_dir");
  allowOnly(*optimizer == Optimizer::Sgd, {&momentum}, "needs --optimizer=sgd");
  allowOnly(*schedule == Schedule::Kind::Step, {&decaySteps, &decayRate},
            "needs --lr_schedule=step");
  allowOnly(!trainEpochs.isGiven(), {&trainSteps}, "contradicts --train_epochs");
  allowOnly(shares.empty(), {&batchSize}, "contradicts --shares");
  allowOnly(!*autoMode, {&batchSize, &stageNum, std::addressof(shares)},
            "contradicts --auto_mode, which chooses it");
  allowOnly(!*forwardOnly, {&modelDir, &exportGraph, &evalSteps},
            "contradicts --forward_only, which trains nothing");
  requireFlags(!*autoMode || globalBatchSize.isGiven(), "--auto_mode needs --global_batch_size");
  requireFlags(synthetic.given() != dataDir.isGiven(),
               dataDir.isGiven() ? "--use_synthetic_data contradicts --data_dir"
                                 : "--use_synthetic_data=false needs --data_dir");
}

TrainingConfig readTrainingConfig(const CompilationContext &compilation) {
  return {.optimizer = *optimizer,
          .momentum = numberWithin(momentum, 0, 1),
          .weightDecay = numberWithin(weightDecay, 0, 1e6),
          .seed = *seed,
          .usesMpi = mpi::wasLaunched(),
          .fitsMemory = *useLms,
          .pagingFactor = std::max(1.0, numberWithin(cudaMemory, 0, 1000)),
          .compilation = compilation};
}

} // namespace

RunOptions readRunFlags() {
  requireConsistent();
  RunOptions options{.isAutomatic = *autoMode};
  ModelOptions &shared = options.shared = readFlagsOfRank(givenDeviceCount(), *autoMode);
  options.choosesCpuDevices = !givenDeviceCount() && shared.backends() == "CPU";
  requireFlags(!shared.model.empty(), "name a model with --model");
  shared.context.precisionConfig.floatKind = *dtype;
  options.training = readTrainingConfig(shared.context);
  options.isForwardOnly = *forwardOnly;

  options.imageSize = givenWithin(imageSize, 1, 16'384);
  options.classes = givenWithin(classes, 1, mostImages);
  if (dataFormat.isGiven())
    options.channelsLast = *dataFormat == Format::Nhwc;

  options.batchSize = givenWithin(batchSize, 1, mostImages);
  options.stages = givenWithin(stageNum, 1, 65'536);
  options.globalBatchSize = givenWithin(globalBatchSize, 1, mostImages);
  options.shares = *shares;
  for (int64_t share : options.shares)
    requireFlags(share >= 1 && share <= mostImages,
                 fmt::format("--shares must each lie between 1 and {}", mostImages));

  options.schedule = {*schedule, numberWithin(learningRate, 0, 1e38),
                      rateWarmup.within(0, mostSteps), givenWithin(decaySteps, 1, mostSteps),
                      numberWithin(decayRate, 0, 1)};
  options.trainSteps = trainSteps.within(0, mostSteps);
  if (trainEpochs.isGiven())
    options.trainEpochs = numberWithin(trainEpochs, 0, 1e6);
  options.untimedSteps = warmupSteps.within(0, mostSteps);
  options.logSteps = logSteps.within(1, mostSteps);

  options.dataDir = *dataDir;
  options.evalDir = *evalDir;
  options.augmentation = *augmentation;
  options.decodeThreads = givenWithin(decodeThreads, 1, 1024).value_or(usableCores());
  options.evalSteps = givenWithin(evalSteps, 0, mostSteps);
  options.modelDir = *modelDir;
  options.graphToExport = *exportGraph;
  options.checkpointSteps = checkpointSteps.within(0, mostSteps);
  return options;
}

} // namespace ingot
