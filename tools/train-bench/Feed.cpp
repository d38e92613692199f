#include "TrainBench/Feed.h"

#include "Support/Arithmetic.h"
#include "Support/Memory.h"
#include "Support/ThreadPool.h"

#include <future>
#include <numeric>

namespace ingot {
namespace {

enum class Purpose : uint8_t { Noise, Order, Image };

Random randomFor(uint64_t seed, Purpose purpose, int64_t number) {
  uint64_t stream = Random(Random(seed).next() + static_cast<uint64_t>(purpose)).next();
  return Random(Random(stream + number).next());
}

/// Fills the row at this position of the global batch, and returns its label.
using RowMaker = FunctionRef<int64_t(int64_t position, std::span<float> row)>;

StepInputs makeInputs(const Network &network, const Portion &portion, ThreadPool &pool,
                      RowMaker makeRow) {
  const ImageForm &form = network.imageForm();
  int64_t rows = portion.rows.count;
  requireMemory(checkedMultiply(portion.stages, Type(ElemKind::F32, form.shapeOf(rows)).bytes()),
                "one step's input");
  StepInputs stages;
  for (int64_t stage = 0; stage < portion.stages; ++stage) {
    Tensor images({ElemKind::F32, form.shapeOf(rows)});
    Tensor labels({ElemKind::I64, {rows}});
    pool.parallelFor(rows, [&](Task task) {
      labels.elements<int64_t>()[task.index] =
          makeRow(stage * portion.stageSize + portion.rows.first + task.index,
                  images.elements<float>().subspan(task.index * form.size(), form.size()));
    });
    stages.push_back({{network.imagesInput(), images}, {Network::labelsInput, labels}});
  }
  return stages;
}

class SyntheticFeed final : public Feed {
public:
  SyntheticFeed(const Network &network, const Portion &portion, uint64_t seed) {
    const ImageForm &form = network.imageForm();
    int64_t pixels = form.height * form.width;
    inputs_ = makeInputs(
        network, portion, *ThreadPool::global(), [&](int64_t position, std::span<float> row) {
          Random random = randomFor(seed, Purpose::Noise, position);
          for (int64_t pixel = 0; pixel < pixels; ++pixel)
            for (int64_t channel = 0; channel < form.channels; ++channel)
              row[form.channelsLast ? pixel * form.channels + channel : channel * pixels + pixel] =
                  random.bell();
          return random.integer(0, network.classes() - 1);
        });
  }

  StepInputs next() override { return inputs_; }

private:
  StepInputs inputs_;
};

class FolderFeed final : public Feed {
public:
  FolderFeed(const Network &network, const Portion &portion, const ImageFolder &folder,
             const RunOptions &options, int64_t firstStep)
      : network_(network), portion_(portion), folder_(folder), options_(options),
        pool_(options.decodeThreads, {.spinTime = {}}), nextStep_(firstStep) {
    readAhead();
  }

  StepInputs next() override {
    StepInputs inputs = ahead_.get();
    readAhead();
    return inputs;
  }

private:
  void readAhead() {
    ahead_ = std::async(std::launch::async, [this, step = nextStep_++] { return read(step); });
  }

  StepInputs read(int64_t step) {
    int64_t globalBatch = portion_.stages * portion_.stageSize;
    std::vector<int64_t> indices(globalBatch);
    for (int64_t sample = step * globalBatch; int64_t &index : indices)
      index = imageOf(sample++);
    return makeInputs(network_, portion_, pool_, [&](int64_t position, std::span<float> row) {
      Random random =
          randomFor(options_.training.seed, Purpose::Image, step * globalBatch + position);
      return writeImage(indices[position], random, row);
    });
  }

  /// Samples count through all epochs, so a batch may hold the end of one and the start of the
  /// next.
  int64_t imageOf(int64_t sample) {
    if (int64_t epoch = sample / folder_.size(); std::exchange(epoch_, epoch) != epoch) {
      order_.resize(folder_.size());
      std::iota(order_.begin(), order_.end(), 0);
      Random random = randomFor(options_.training.seed, Purpose::Order, epoch);
      for (int64_t last = 1; last < folder_.size();
           ++last) // std::shuffle differs between libraries.
        std::swap(order_[last], order_[random.integer(0, last)]);
    }
    return order_[sample % folder_.size()];
  }

  /// A damaged image's place goes to a random one, so that no other sample moves.
  int64_t writeImage(int64_t index, Random &random, std::span<float> row) const {
    std::optional<Tensor> picture = folder_.read(index);
    if (!picture)
      index = random.integer(0, folder_.size() - 1);
    for (int64_t tried = 0; !picture; ++tried) {
      if (tried == folder_.size())
        folder_.failAsUnreadable();
      index = (index + 1) % folder_.size();
      picture = folder_.read(index);
    }
    writeForTraining(*picture, network_.imageForm(), options_.augmentation, random, row);
    return folder_.labelOf(index);
  }

  const Network &network_;
  Portion portion_;
  const ImageFolder &folder_;
  const RunOptions &options_;
  ThreadPool pool_;
  int64_t epoch_ = -1;
  std::vector<int64_t> order_;
  int64_t nextStep_;
  /// Last, because its destructor waits for the thread that uses the others.
  std::future<StepInputs> ahead_;
};

} // namespace

std::unique_ptr<Feed> syntheticFeed(const Network &network, const Portion &portion, uint64_t seed) {
  return std::make_unique<SyntheticFeed>(network, portion, seed);
}

std::unique_ptr<Feed> folderFeed(const Network &network, const Portion &portion,
                                 const ImageFolder &folder, const RunOptions &options,
                                 int64_t firstStep) {
  return std::make_unique<FolderFeed>(network, portion, folder, options, firstStep);
}

} // namespace ingot
