#pragma once

#include "Support/Random.h"
#include "cudnn/Variants.h"

#include <map>

namespace ingot::baseline {

/// torchvision's ResNet50, with seeded random weights and its batch norms folded.
class ResNet50 {
public:
  /// `kind` is F16 or I8. This tunes each distinct layer.
  ResNet50(ElemKind kind, int64_t images);

  Type inputType() const { return {ElemKind::F32, {images_, 3, 224, 224}}; }
  Type logitsType() const;
  static void fillInput(Tensor &input);

  /// How an activation or a logit of 1 is stored.
  float unit() const { return kind_ == ElemKind::I8 ? 32 : 1; }
  static constexpr float largestBias = 0.1F;

  /// Where a layer reads or writes.
  enum Buffer : uint8_t { Input, Trunk, OtherTrunk, Narrow, OtherNarrow, Logits, BufferCount };

  /// What one request at a time needs on the device.
  struct Memory {
    std::array<DeviceMemory, BufferCount> buffers;
    DeviceMemory workspace;
  };
  Memory allocate() const;
  void enqueue(const Memory &memory, cudaStream_t stream) const;

  struct Layer {
    /// Layers with the same description share their choice.
    std::string description;
    std::function<std::vector<Variant>()> propose;
    Buffer x, result;
    /// The residual lies where the result goes.
    bool hasResidual = false;
    DeviceMemory weights, bias, scales;
  };
  const std::vector<Layer> &layers() const { return layers_; }
  const Choice &choiceFor(const Layer &layer) const { return choices_.at(layer.description); }

private:
  struct Image {
    Buffer buffer;
    int64_t side, channels;
  };
  enum class Role : uint8_t { Stem, Inner, Shortcut, Merge, Classifier };

  Image convolve(Role role, Image x, Buffer result, int64_t outputs, int64_t window = 1,
                 int64_t stride = 1);
  Image pool(Image x, Buffer result, int64_t window, int64_t stride, int64_t padding,
             bool isAverage);
  Image bottleneck(Image x, int64_t width, int64_t stride);
  Image add(Layer layer, const Type &result);
  DeviceMemory uploadUniform(const Type &type, float bound);
  void tune();

  ElemKind kind_;
  int64_t images_;
  Random random_{1};
  std::vector<Layer> layers_;
  std::array<int64_t, BufferCount> bufferBytes_{};
  std::map<std::string, Choice> choices_;
};

} // namespace ingot::baseline
