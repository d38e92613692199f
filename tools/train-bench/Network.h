#pragma once

#include "TrainBench/Options.h"
#include "TrainBench/Pictures.h"

namespace ingot {

/// The classifier that the flags name. It keeps no weights: each function is read or seeded anew.
class Network {
public:
  static constexpr const char *labelsInput = "train-bench/labels";
  static constexpr const char *lossLayer = "train-bench/loss";
  static constexpr const char *accuracyLayer = "train-bench/accuracy";

  /// The data has `dataClasses`, if it is not synthetic. Only if they `areLearned`, in this run or
  /// in the one that it resumes, do they replace the last layer of --weights.
  Network(const RunOptions &options, std::optional<int64_t> dataClasses, bool areLearned);

  const std::string &name() const { return name_; }
  const std::string &imagesInput() const { return imagesInput_; }
  const ImageForm &imageForm() const { return form_; }
  int64_t classes() const { return classes_; }

  /// With the model's own outputs. An unset `batch` is the model's own, or 1. Parameters that the
  /// caller will replace need not come from --weights, which may be gone by then.
  Function inference(std::optional<int64_t> batch, bool readsWeights) const;
  /// With the one output "logits", of [batch, classes].
  Function withLogits(int64_t batch, bool readsWeights) const;
  /// Takes labels too, and has the outputs "loss" and "accuracy".
  Function withLoss(int64_t batch) const;

private:
  Model open(bool readsWeights) const;

  const RunOptions &options_;
  std::string name_, imagesInput_;
  ImageForm form_;
  int64_t classes_ = 0;
};

} // namespace ingot
