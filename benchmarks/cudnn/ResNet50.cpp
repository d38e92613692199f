#include "cudnn/ResNet50.h"

#include "Tensor/Elements.h"

#include <glog/logging.h>

#include <algorithm>
#include <future>

namespace ingot::baseline {
namespace {

Pointers pointersOf(const ResNet50::Layer &layer, const ResNet50::Memory &memory) {
  void *result = memory.buffers[layer.result].get();
  return {memory.buffers[layer.x].get(),        layer.weights.get(), result, layer.bias.get(),
          layer.hasResidual ? result : nullptr, layer.scales.get()};
}

ResNet50::Buffer otherTrunk(ResNet50::Buffer trunk) {
  return trunk == ResNet50::Trunk ? ResNet50::OtherTrunk : ResNet50::Trunk;
}

} // namespace

ResNet50::ResNet50(ElemKind kind, int64_t images) : kind_(kind), images_(images) {
  bufferBytes_[Input] = inputType().bytes();
  Image x = convolve(Role::Stem, {Input, 224, 3}, OtherTrunk, 64, 7, 2);
  x = pool(x, Trunk, 3, 2, 1, false);
  for (auto [width, blocks] : {std::pair(64, 3), {128, 4}, {256, 6}, {512, 3}})
    for (int block = 0; block < blocks; ++block)
      x = bottleneck(x, width, block == 0 && width > 64 ? 2 : 1);
  x = pool(x, Narrow, x.side, 1, 0, true);
  convolve(Role::Classifier, x, Logits, 1000);
  tune();
}

Type ResNet50::logitsType() const {
  return {kind_ == ElemKind::I8 ? ElemKind::F32 : kind_, {images_, 1000}};
}

void ResNet50::fillInput(Tensor &input) {
  Random random(2);
  for (float &value : input.elements<float>())
    value = random.bell();
}

ResNet50::Image ResNet50::bottleneck(Image x, int64_t width, int64_t stride) {
  Image narrow = convolve(Role::Inner, x, Narrow, width);
  narrow = convolve(Role::Inner, narrow, OtherNarrow, width, 3, stride);
  if (x.channels != 4 * width)
    x = convolve(Role::Shortcut, x, otherTrunk(x.buffer), 4 * width, 1, stride);
  return convolve(Role::Merge, narrow, x.buffer, 4 * width);
}

ResNet50::Image ResNet50::convolve(Role role, Image x, Buffer result, int64_t outputs,
                                   int64_t window, int64_t stride) {
  // He's initialization, with damped merges, keeps the activations near 1 at any depth.
  bool hasRelu = role != Role::Shortcut && role != Role::Classifier;
  float gain = role == Role::Merge ? 0.25F : (hasRelu ? 1 : 0.7F);
  float bound = gain * std::sqrt(6 / static_cast<float>(window * window * x.channels));
  bool isInteger = kind_ == ElemKind::I8;

  Convolution convolution{{kind_, images_, x.side, x.channels, window, stride, window / 2},
                          outputs,
                          role == Role::Classifier ? logitsType().kind() : kind_,
                          isInteger ? bound / 127 : 1,
                          role == Role::Merge,
                          hasRelu};
  Layer layer{.description = fmt::format(
                  "{0}x{0}/{1} {2}->{3} at {4}{5}{6}", window, stride, x.channels, outputs, x.side,
                  convolution.hasResidual ? " +residual" : "", hasRelu ? " +relu" : ""),
              .propose =
                  [=, inputScale = unit()] {
                    return role == Role::Stem ? stemVariantsOf(convolution, inputScale)
                                              : variantsOf(convolution);
                  },
              .x = x.buffer,
              .result = result,
              .hasResidual = convolution.hasResidual};
  layer.weights =
      uploadUniform({kind_, {outputs, window, window, std::max(x.channels, widestStem)}},
                    isInteger ? 127 : bound);
  layer.bias = uploadUniform({isInteger ? ElemKind::F32 : kind_, {outputs}}, largestBias * unit());
  if (isInteger)
    layer.scales = upload(Tensor::fromValues({ElemKind::F32, {outputs}},
                                             std::vector<double>(outputs, convolution.scale)));
  return add(std::move(layer), {convolution.resultKind, convolution.resultShape(outputs)});
}

ResNet50::Image ResNet50::pool(Image x, Buffer result, int64_t window, int64_t stride,
                               int64_t padding, bool isAverage) {
  Pool pool{{kind_, images_, x.side, x.channels, window, stride, padding}, isAverage};
  return add({.description = isAverage ? "average pool" : "max pool",
              .propose = [=] { return variantsOf(pool); },
              .x = x.buffer,
              .result = result},
             {kind_, pool.resultShape(x.channels)});
}

ResNet50::Image ResNet50::add(Layer layer, const Type &result) {
  Buffer buffer = layer.result;
  bufferBytes_[buffer] = std::max(bufferBytes_[buffer], result.bytes());
  layers_.push_back(std::move(layer));
  return {buffer, result.shape()[1], result.shape()[3]};
}

DeviceMemory ResNet50::uploadUniform(const Type &type, float bound) {
  Tensor values(type.withKind(ElemKind::F32));
  for (float &value : values.elements<float>())
    value = random_.uniform(-bound, bound);
  return upload(convertTo(type.kind(), values));
}

void ResNet50::tune() {
  std::map<std::string, std::shared_future<std::vector<Variant>>> proposals;
  for (const Layer &layer : layers_)
    if (!proposals.contains(layer.description))
      proposals[layer.description] = std::async(std::launch::async, layer.propose);
  for (const auto &[description, proposal] : proposals)
    proposal.wait();

  // Layers are timed in order, so that each reads real activations: zeros would draw less power.
  Memory memory = allocate();
  Tensor input(inputType());
  fillInput(input);
  memory.buffers[Input] = upload(input);
  int repeats = images_ < 32 ? 10 : 2;
  for (const Layer &layer : layers_)
    if (!choices_.contains(layer.description))
      withContext(layer.description, [&] {
        VLOG(1) << "Tuning " << layer.description;
        choices_[layer.description] =
            chooseFastest(proposals[layer.description].get(), pointersOf(layer, memory), repeats);
      });
}

ResNet50::Memory ResNet50::allocate() const {
  Memory memory;
  std::ranges::transform(bufferBytes_, memory.buffers.begin(), allocateZeros);
  int64_t workspaceBytes = 0;
  for (const auto &[description, choice] : choices_)
    workspaceBytes = std::max(workspaceBytes, choice.variant.workspaceBytes);
  memory.workspace = allocateZeros(workspaceBytes);
  return memory;
}

void ResNet50::enqueue(const Memory &memory, cudaStream_t stream) const {
  for (const Layer &layer : layers_)
    withContext(layer.description, [&] {
      choiceFor(layer).variant.run(pointersOf(layer, memory), memory.workspace.get(), stream);
    });
}

} // namespace ingot::baseline
