#pragma once

#include "Models/Parameters.h"
#include "ingot/Builder.h"

namespace ingot {

struct Filter {
  /// One number stands for a square.
  struct Size {
    int64_t height, width;

    Size(int64_t side) : Size(side, side) {}
    Size(int64_t height, int64_t width) : height(height), width(width) {}
  };

  int64_t outputs;
  Size size = 1;
  int64_t stride = 1;
  /// By default half the size, which keeps the image's size at stride 1.
  std::optional<int64_t> padding;
  int64_t groups = 1;
};

/// PyTorch's layers, on NHWC images. A layer's name names its result, and is the prefix of its
/// parameters. Profiles refer to those names, so a network must not change them.
class Layers {
public:
  Layers(Function &function, Parameters &parameters, const TrainingOptions &options = {})
      : b(function), parameters_(parameters), options_(options) {}

  Value conv(const std::string &name, Value x, const Filter &filter);
  Value convWithBias(const std::string &name, Value x, const Filter &filter);
  /// `gain` is the mean of the seeded scales.
  Value batchNorm(const std::string &name, Value x, double epsilon, float gain = 1);
  Value relu(const std::string &name, Value x);

  Value maxPool(const std::string &name, Value x, int64_t size, int64_t stride,
                int64_t padding = 0);
  /// With `ceil_mode`: a last window that reaches over the edge counts too.
  Value ceilMaxPool(const std::string &name, Value x, int64_t size, int64_t stride);
  /// At stride 1, and keeping the image's size. The padding counts as zeros.
  Value averagePool(const std::string &name, Value x, int64_t size);
  /// Gives `side` by `side` pixels. An image of that size is returned as it is, and not named.
  Value adaptiveAveragePool(const std::string &name, Value x, int64_t side);

  Value concatChannels(const std::string &name, const std::vector<Value> &parts);
  /// Gives one pixel, whose channels are all the features in the order of NCHW.
  Value flatten(const std::string &name, Value x);

  /// A linear layer on images of one pixel.
  Value hiddenLinear(const std::string &name, Value x, int64_t outputs);
  /// The last linear layer, on [batch, features].
  Value logits(const std::string &name, Value x);
  /// The mean over the pixels as "avgpool", and then the logits as "fc".
  Value pooledLogits(Value x, double dropoutRate = 0);

  Builder b;

private:
  Value convolve(const std::string &layer, Value x, const Filter &filter);
  Value weights(const std::string &layer, const Shape &shape);
  Value bias(const std::string &layer, int64_t outputs);
  Value parameter(const std::string &name, const Shape &shape, Parameters::Spread seeded);

  Parameters &parameters_;
  TrainingOptions options_;
};

} // namespace ingot
