#pragma once

#include "Models/Layers.h"

#include <functional>

namespace ingot {

/// Where a network ends.
enum class Head : uint8_t { Features, AveragePool, Classifier };

/// An image classifier that `-model` knows by name.
struct BuiltIn {
  using Part = std::function<Value(Layers &, Value)>;

  std::string name;
  /// From NHWC images to NHWC features, and from those to the logits.
  Part features, classifier;
  /// The layers up to the first pool, which resnet-bench does not quantize.
  std::vector<std::string> stemLayers;

  /// Its weights expect the centre of a picture whose short side was resized.
  int64_t resizedSide = 256, croppedSide = 224;
  /// The heights and widths that its layers can take.
  int64_t smallestSide = 1;
  std::optional<int64_t> largestSide;

  /// The prefixes of tensors that a weights file may hold though the network does not use them.
  std::vector<std::string> optionalPrefixes;
  Parameters::Aliases aliases;

  /// From "input", by default NCHW, to "output": logits, or else NCHW.
  void build(Function &function, Parameters &parameters, const Shape &input, Head head,
             const TrainingOptions &options = {}) const;
};

const std::vector<BuiltIn> &builtIns();

} // namespace ingot
