#include "Common/Flags.h"
#include "Common/Tool.h"
#include "Formats/Safetensors.h"
#include "Ops/Arrays.h"
#include "ingot/Training.h"

#include <nlohmann/json.hpp>

namespace ingot {
namespace {

constexpr const char *overview = R"(Trains a built-in network with SGD on given tensors, so that
benchmarks/training.py can compare the result with PyTorch's. It prints the losses as JSON.

Example:
  train-steps -model=resnet50 -weights=start.safetensors -batches=data.safetensors -result=end.safetensors
)";

Flag<std::string> batchesFile("batches", "\"images\" of [steps, stages, batch, 3, height, width], "
                                         "and \"labels\" of [steps, stages, batch]");
Flag<std::string> resultFile("result", "Receives the parameters");
Flag<double> learningRate("learning-rate", "For each step", cl::init(0.01));

Tensor batchOf(Tensor all, int64_t number) {
  Type type = all.type().withShape({all.shape().begin() + 2, all.shape().end()});
  return {type, all.data() + number * type.bytes()};
}

bool run() {
  ModelOptions options = readSharedFlags();
  requireFlags(!options.model.empty() && !batchesFile.empty() && !resultFile.empty(),
               "name a -model, its -batches and the -result");
  NamedTensors data = readSafetensors(*batchesFile);
  const Tensor &images = data["images"];
  const Tensor &labels = data["labels"];
  if (images.shape().size() != 6 || labels.shape().size() != 3 ||
      !std::equal(labels.shape().begin(), labels.shape().end(), images.shape().begin()))
    fail(ErrorCode::InvalidFile, "{}: see -help for the tensors that it needs", *batchesFile);

  Function function = Model(options.model, options.weights, {}, {.isForTraining = true})
                          .build("step", batchOf(images, 0).shape());
  Builder b(function);
  b.output("loss", b.softmaxCrossEntropy(function.outputs()[0].value,
                                         b.input("labels", batchOf(labels, 0).type())));
  int64_t stages = labels.shape()[1];
  Trainer trainer(function, {.optimizer = Optimizer::Sgd,
                             .stages = static_cast<unsigned>(stages),
                             .devices = options.devices,
                             .compilation = options.context});
  std::vector<double> losses;
  for (int64_t step = 0; step < labels.shape()[0]; ++step) {
    std::vector<Trainer::Tensors> inputs;
    for (int64_t batch = step * stages; batch < (step + 1) * stages; ++batch)
      inputs.push_back({{"input", batchOf(images, batch)}, {"labels", batchOf(labels, batch)}});
    losses.push_back(trainer.step(inputs, *learningRate).at("loss").toValues()[0]);
  }
  writeSafetensors(*resultFile, trainer.parameters());
  fmt::print("{}\n", jsonText(losses));
  return true;
}

} // namespace
} // namespace ingot

int main(int argc, char **argv) {
  return ingot::runModelTool(argc, argv, ingot::overview, [] { return ingot::run(); });
}
