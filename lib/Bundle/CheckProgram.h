#pragma once

#include "Bundle/Layout.h"

namespace ingot::bundle {

/// Inputs, with what the Interpreter makes of them.
struct Sample {
  std::map<std::string, Tensor> inputs;
  std::map<std::string, Tensor> outputs;
  /// For the relative error of floats, in the 2-norm.
  double tolerance;
};

Sample interpretSample(const Function &function, const std::map<std::string, Tensor> &inputs,
                       const PrecisionConfig &precision);

/// A main.c that runs the bundle on the sample. It reads the weights' file unless it
/// `embedsWeights`.
std::string checkProgramText(const std::string &name, const Layout &layout, const Sample &sample,
                             bool embedsWeights);

} // namespace ingot::bundle
