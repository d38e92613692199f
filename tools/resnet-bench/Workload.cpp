#include "ResnetBench/Workload.h"

#include "Compiler/Compile.h"
#include "Compiler/ProfileCache.h"
#include "Formats/Image.h"
#include "Formats/Npy.h"
#include "Formats/Preprocess.h"
#include "Ops/Operator.h"
#include "Support/Arithmetic.h"
#include "Support/Memory.h"
#include "Support/Random.h"

#include <algorithm>
#include <filesystem>

namespace ingot {
namespace {

constexpr int64_t mostBatchesPerBin = 16;
constexpr int64_t mostCalibrationImages = 16;

/// With the mean and the deviation of normalized photographs.
Tensor seededBatch(const Shape &shape) {
  Tensor batch({ElemKind::F32, shape});
  Random random(1);
  for (float &element : batch.elements<float>())
    element = random.bell();
  return batch;
}

Tensor storedBatch(const std::string &path, const Shape &shape) {
  Tensor batch = readNpy(path);
  if (Type wanted(ElemKind::F32, shape); batch.type() != wanted)
    fail(ErrorCode::InvalidArgument, "{}: must hold {}, not {}", path, wanted, batch.type());
  return batch;
}

std::vector<Tensor> imageBatches(const std::vector<std::string> &files, const Shape &shape,
                                 int64_t count, Preprocessing steps) {
  if (shape[1] != 3)
    fail(ErrorCode::InvalidArgument, "-input needs a model that takes RGB in NCHW, not {}",
         toString(shape));
  steps.shortSide = std::min(shape[2], shape[3]) * steps.shortSide / steps.cropHeight;
  steps.cropHeight = shape[2];
  steps.cropWidth = shape[3];
  std::vector<Tensor> batches;
  for (size_t next = 0; std::ssize(batches) < count;) {
    std::byte *target = batches.emplace_back(Type(ElemKind::F32, shape)).data();
    for (int64_t index = 0; index < shape[0]; ++index) {
      Tensor image = preprocess(readImage(files[next++ % files.size()]), steps);
      target = std::copy_n(image.data(), image.type().bytes(), target);
    }
  }
  return batches;
}

/// What the flags ask for stays, so that a model that disagrees is an error.
Shape withFixedExtents(Shape shape, const Model &model, const BenchOptions &options) {
  bool sidesAreGiven = options.baseSizeIsGiven || options.numBins > 1;
  std::array isGiven = {options.batchSizeIsGiven, false, sidesAreGiven, sidesAreGiven};
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (!isGiven[axis])
      shape[axis] = model.fixedImageExtent(axis).value_or(shape[axis]);
  if (std::ranges::min(shape) == 0)
    fail(ErrorCode::InvalidArgument, "the input of the model {} is empty", quote(model.name()));
  return shape;
}

/// Bin 0 is square. Odd bins widen one running shape by a step; even bins heighten another.
Shape binShape(const BenchOptions &options, int64_t base, int bin) {
  int64_t grown = base + int64_t{options.stepSize} * ((bin + 1) / 2);
  bool widens = bin % 2 == 1;
  return {options.batchSize, 3, widens ? base : grown, widens ? grown : base};
}

} // namespace

Workload::Workload(const BenchOptions &options)
    : options(options), model(options.shared.model, options.shared.weights, options.shared.ports),
      allocator_(options.shared.devices) {
  options.shared.checkProfileFits(model);
  int64_t base =
      options.baseSizeIsGiven ? options.baseSize : model.imagenetPreprocessing().cropHeight;
  int64_t temporaryBytes = 0;
  for (int index = 0; index < options.numBins; ++index) {
    Shape shape = withFixedExtents(binShape(options, base, index), model, options);
    std::string network = fmt::format("{}_{}x{}", model.name(), shape[2], shape[3]);
    Function function = model.build(network, shape, options.head);
    // Before any input is made, so that an absurd size is refused at once.
    temporaryBytes += estimateTemporaryBytes(function) * options.shared.context.replicationCount;
    requireMemory(temporaryBytes, fmt::format("-batchSize={} -baseSize={} -numBins={}",
                                              options.batchSize, base, options.numBins));
    inputName = function.inputs()[0].name;
    bins.push_back({network, shape, {}, countOperations(function)});
    for (const auto &[name, value] : function.outputs())
      bins.back().outputs.push_back({name, value.type()});
  }
  for (Bin &bin : bins)
    for (const Tensor &batch : readBatches(bin.shape)) {
      Tensor &input = bin.inputs.emplace_back(allocator_.allocateTensor(batch.type()));
      std::copy_n(batch.data(), batch.type().bytes(), input.data());
    }
}

std::vector<Tensor> Workload::readBatches(const Shape &shape) const {
  if (options.input.empty())
    return {seededBatch(shape)};
  if (options.input.ends_with(".npy"))
    return {storedBatch(options.input, shape)};
  std::vector<std::string> files = {options.input};
  if (std::error_code ignored; std::filesystem::is_directory(options.input, ignored))
    files = listImages(options.input);
  int64_t batches = std::min(ceilDiv(std::ssize(files), batchSize()), mostBatchesPerBin);
  if (!options.duration)
    batches = std::min(batches, ceilDiv(options.numBatches, options.numBins));
  return imageBatches(files, shape, batches, model.imagenetPreprocessing());
}

std::pair<size_t, size_t> Workload::sourceOf(int64_t number) const {
  size_t bin = number % bins.size();
  return {bin, number / bins.size() % bins[bin].inputs.size()};
}

void Workload::fill(ExecutionContext &context, int64_t number) const {
  auto [bin, input] = sourceOf(number);
  context.inputs[inputName] = bins[bin].inputs[input];
  if (context.outputs.empty())
    for (const auto &[name, type] : bins[bin].outputs)
      context.outputs[name] = allocator_.allocateTensor(type);
  context.recordKernelTimes = options.shared.recordsKernelTimes();
}

Module Workload::moduleFor(const Bin &bin) const {
  Module module;
  module.addFunction(model.build(bin.network, bin.shape, options.head));
  return module;
}

CompilationContext Workload::calibratedContext() const {
  CompilationContext context = options.shared.context;
  for (const std::string &layer : model.stemLayers())
    context.precisionConfig.keepFloatingPoint.push_back(layer);
  if (!options.quantizes || context.precisionConfig.profile)
    return context;

  // Every tensor is kept for the profile, so images go through one at a time where they can.
  Shape shape = bins[0].shape;
  if (!model.fixedImageExtent(0))
    shape[0] = 1;
  Type sample(ElemKind::F32, shape);
  int64_t perBatch = batchSize() / shape[0];
  std::vector<std::map<std::string, Tensor>> samples(
      std::min(perBatch * std::ssize(bins[0].inputs), mostCalibrationImages));
  for (int64_t index = 0; index < std::ssize(samples); ++index) {
    Tensor batch = bins[0].inputs[index / perBatch];
    samples[index][inputName] = Tensor(sample, batch.data() + index % perBatch * sample.bytes());
  }
  context.precisionConfig.profile =
      calibrate(model.build("calibration", shape, options.head),
                model.isBuiltIn() ? Observed::QuantizedTensors : Observed::AllTensors,
                options.shared.sideDevice(), context, samples);
  return context;
}

} // namespace ingot
