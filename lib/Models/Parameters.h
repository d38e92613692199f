#pragma once

#include "ingot/Tensor.h"

#include <map>
#include <mutex>
#include <optional>

namespace ingot {

/// How a model is set up for training. All but the last are for built-in networks.
struct TrainingOptions {
  /// 0: as many as the weights file has, or else 1000. If the file has another number, the last
  /// layer is seeded.
  int64_t classes = 0;
  uint64_t seed = 0;
  /// The images are NHWC, not NCHW.
  bool takesChannelsLast = false;
  /// Seeded weights are those to start from. An ONNX file's `training_mode` is left to the trainer.
  bool isForTraining = false;
};

/// A built-in network's weights, by torchvision's names: from a file, or seeded. Asking again gives
/// the same Tensor, so every function built from one Parameters shares them. Thread-safe.
class Parameters {
public:
  struct Spread {
    float mean, deviation;
  };

  /// timm's names for linear layers, each with torchvision's. timm may keep such a layer as a
  /// convolution, whose weights are the same numbers in the same order.
  using Aliases = std::map<std::string, std::string>;

  /// An empty `path` gives seeded weights.
  explicit Parameters(std::string path, const Aliases &aliases = {}, uint64_t seed = 0);

  /// As f32. Seeded elements are nearly normal, like trained ones, and depend only on the name and
  /// the seed.
  Tensor get(const std::string &name, const Shape &shape, Spread seeded);
  /// Whatever the file holds under that name.
  Tensor getSeeded(const std::string &name, const Shape &shape, Spread spread);

  bool isSeeded() const { return path_.empty(); }
  /// The first dimension of a tensor in the file.
  std::optional<int64_t> storedRows(const std::string &name) const;

  /// Throws if the file holds a tensor that nobody asked for, and whose name starts with none of
  /// `optionalPrefixes`: a deeper network's file would otherwise load without a word.
  void requireAllUsed(const std::vector<std::string> &optionalPrefixes) const;

  /// Tells these weights from others.
  std::string fingerprint() const;

private:
  void renameLinear(const std::string &from, const std::string &to);

  std::string path_;
  uint64_t seed_;
  std::map<std::string, Tensor> stored_;
  mutable std::mutex mutex_;
  std::map<std::string, Tensor> given_;
};

} // namespace ingot
