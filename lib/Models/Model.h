#pragma once

#include "Formats/Preprocess.h"
#include "Models/BuiltIn.h"
#include "Onnx/OnnxModel.h"

namespace ingot {

using NamedTensors = std::map<std::string, Tensor>;

/// What the flags say about a model's inputs and outputs.
struct PortOptions {
  /// The inputs that take data without a name, in order. Empty: the model's own order.
  std::vector<std::string> inputNames;
  std::map<std::string, Type> inputTypes;
  std::map<std::string, int64_t> symbols;
  /// The tensors at which to cut the graph. Empty: its own outputs.
  std::vector<std::string> outputs;
};

/// What `-model` names: a built-in network, a saved graph or an ONNX file. Any thread may build.
class Model {
public:
  /// `weightsPath` is for a built-in network, which is seeded without it.
  Model(const std::string &nameOrPath, const std::string &weightsPath, PortOptions ports = {},
        const TrainingOptions &training = {});

  /// The built-in network's name, or the file's stem.
  const std::string &name() const { return name_; }
  bool isBuiltIn() const { return network_ != nullptr; }
  /// Tells these weights from others.
  std::string fingerprint() const;
  /// ImageNet's steps, at the sizes that a built-in network's weights expect.
  Preprocessing imagenetPreprocessing() const;
  /// A built-in network's layers up to its first pool. None for a file.
  std::vector<std::string> stemLayers() const;

  /// In the order in which they take data, and with the dimensions that the options fix.
  const std::vector<onnx::PortDef> &inputs() const { return inputs_; }
  /// As far as they are known without the inputs' shapes.
  std::vector<onnx::PortDef> outputs() const;
  /// Along an axis of the first input, unless that is open.
  std::optional<int64_t> fixedImageExtent(size_t axis) const;

  /// For a model whose one input is images in f32. `head` is for a built-in network.
  Function build(const std::string &functionName, const Shape &input,
                 Head head = Head::Classifier) const;
  /// For these inputs, which may be only some or none. The function may hold for their values
  /// alone.
  Function buildFor(const std::string &functionName, const NamedTensors &values) const;
  /// The same, with only the `types` of some inputs. `decidingInputs` learns those for whose values
  /// alone the function holds, or for lack of whose values it throws.
  Function buildFor(const std::string &functionName, const NamedTensors &values,
                    std::map<std::string, Type> types, std::set<std::string> &decidingInputs) const;

private:
  void open(const std::string &path);
  void applyPortOptions();
  void requireFit(const std::string &input, const Type &type) const;
  Function instantiate(const std::string &functionName, ImportOptions options, Head head) const;

  std::string name_;
  PortOptions ports_;
  TrainingOptions training_;
  std::vector<onnx::PortDef> inputs_;
  const BuiltIn *network_ = nullptr;
  std::unique_ptr<Parameters> parameters_;
  std::optional<Function> saved_;
  std::optional<OnnxModel> onnx_;
};

} // namespace ingot
