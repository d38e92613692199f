#pragma once

#include "Common/KernelTimes.h"
#include "Common/ModelOptions.h"
#include "Compiler/Calibrator.h"

#include <nlohmann/json.hpp>

namespace ingot {

/// Runs a model on preprocessed images, compiling it for each shape that comes.
class Classifier {
public:
  struct Settings {
    int64_t minibatch = 1;
    /// Runs of each minibatch, for timing.
    int iterations = 1;
    bool makesProfile = false;
    bool comparesLayers = false;
  };

  Classifier(const Model &model, const ModelOptions &options, Settings settings);

  /// The number of scores that the model gives an image of this shape.
  int64_t classesFor(const Shape &image) const;

  /// The model's scores for each of up to one minibatch of images, which have one shape.
  std::vector<std::vector<double>> classify(std::span<const Tensor> images);

  /// Of all the images so far, if the settings ask for one.
  const Profile &profile() const { return profile_; }
  /// On the first minibatch, if the settings ask for them.
  const Json &layerErrors() const { return layerErrors_; }
  const KernelTimes &kernelTimes() const { return kernelTimes_; }
  const std::vector<double> &latenciesMs() const { return latenciesMs_; }

private:
  struct Network {
    std::string name, input, output;
    std::unique_ptr<Calibrator> calibrator;
  };

  Function build(const Shape &image) const;
  Network &networkFor(const Shape &image);

  const Model &model_;
  const ModelOptions &options_;
  Settings settings_;
  HostManager host_;
  std::map<Shape, Network> networks_;
  Profile profile_;
  Json layerErrors_;
  KernelTimes kernelTimes_;
  std::vector<double> latenciesMs_;
};

} // namespace ingot
