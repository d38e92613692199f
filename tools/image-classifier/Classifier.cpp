#include "ImageClassifier/Classifier.h"

#include "Common/LayerErrors.h"

#include <algorithm>

namespace ingot {
namespace {

/// Bounds the memory that a folder of images of many sizes takes.
constexpr size_t mostShapesKept = 4;

Shape batchOf(int64_t count, Shape image) {
  image.insert(image.begin(), count);
  return image;
}

} // namespace

Classifier::Classifier(const Model &model, const ModelOptions &options, Settings settings)
    : model_(model), options_(options), settings_(settings), host_(options.devices) {
  if (settings.makesProfile)
    profile_ = {.model = model.name(), .weights = model.fingerprint()};
}

Function Classifier::build(const Shape &image) const {
  return model_.build(fmt::format("{}_{}", model_.name(), fmt::join(image, "x")),
                      batchOf(settings_.minibatch, image));
}

int64_t Classifier::classesFor(const Shape &image) const {
  Type scores = build(image).outputs()[0].value.type();
  if (scores.size() == 0 || scores.size() % settings_.minibatch != 0)
    fail(ErrorCode::InvalidArgument, "the model's output, {}, has no scores for each image",
         scores);
  return scores.size() / settings_.minibatch;
}

Classifier::Network &Classifier::networkFor(const Shape &image) {
  if (auto known = networks_.find(image); known != networks_.end())
    return known->second;
  if (networks_.size() == mostShapesKept) {
    networks_.clear();
    host_.clearHost();
  }
  Module module;
  const Function &function = module.addFunction(build(image));
  Network network{function.name(), function.inputs()[0].name, function.outputs()[0].name};
  if (settings_.makesProfile)
    network.calibrator = std::make_unique<Calibrator>(function, Observed::AllTensors,
                                                      options_.sideDevice(), options_.context);
  host_.addNetwork(std::move(module), options_.context);
  return networks_[image] = std::move(network);
}

std::vector<std::vector<double>> Classifier::classify(std::span<const Tensor> images) {
  Network &network = networkFor(images[0].shape());
  // A short minibatch is filled with its own images, which keeps a profile's ranges true.
  Tensor batch({ElemKind::F32, batchOf(settings_.minibatch, images[0].shape())});
  std::byte *target = batch.data();
  for (int64_t index = 0; index < settings_.minibatch; ++index)
    target = std::copy_n(images[index % images.size()].data(), images[0].type().bytes(), target);

  ExecutionContext context{.inputs = {{network.input, batch}},
                           .recordKernelTimes = options_.recordsKernelTimes()};
  if (network.calibrator)
    network.calibrator->observe(context.inputs, profile_);
  if (settings_.comparesLayers && layerErrors_.is_null())
    layerErrors_ = compareLayers(build(images[0].shape()), context.inputs, options_);
  for (int iteration = 0; iteration < settings_.iterations; ++iteration) {
    auto start = Clock::now();
    host_.runNetworkBlocking(network.name, context);
    latenciesMs_.push_back(toMilliseconds(Clock::now() - start));
    kernelTimes_.add(network.name, context, 0);
  }

  std::vector<double> all = context.outputs.at(network.output).toValues();
  int64_t classes = std::ssize(all) / settings_.minibatch;
  std::vector<std::vector<double>> scores;
  for (int64_t index = 0; index < std::ssize(images); ++index)
    scores.emplace_back(all.begin() + index * classes, all.begin() + (index + 1) * classes);
  return scores;
}

} // namespace ingot
