#pragma once

#include "Models/ResNet.h"

namespace ingot {

/// What `-model` names: a built-in network or a saved graph, with one input.
class Model {
public:
  /// `weightsPath` is for a built-in network, which is seeded without it.
  Model(const std::string &nameOrPath, const std::string &weightsPath);

  /// The built-in network's name, or the file's stem.
  const std::string &name() const { return name_; }
  bool isBuiltIn() const { return network_ != nullptr; }
  /// Tells these weights from others.
  std::string fingerprint() const;

  /// Any thread may call it. A saved graph has one shape and ends where it ends.
  Function build(const std::string &functionName, const Shape &input,
                 Head head = Head::Classifier) const;

private:
  std::string name_;
  const ResNet *network_ = nullptr;
  std::unique_ptr<Parameters> parameters_;
  std::optional<Function> saved_;
};

} // namespace ingot
