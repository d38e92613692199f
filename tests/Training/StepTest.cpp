// The step's functions, run one after the other with the variables kept on the host.
#include "Training/Step.h"

#include "CPU/CpuBackend.h"
#include "Compiler/Compile.h"
#include "Formats/Safetensors.h"
#include "Interpreter/Interpreter.h"
#include "Models/Model.h"
#include "Ops/Arrays.h"
#include "Ops/ConvGradients.h"
#include "Ops/Movement.h"
#include "Testing/Expectations.h"
#include "Testing/Networks.h"
#include "Testing/ScratchFolder.h"
#include "ingot/ModelFile.h"

#include <cmath>

namespace ingot {
namespace {

using enum ElemKind;
using Role = StepVariable::Role;
using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::Pointwise;

const Tensors &pytorch() {
  static const Tensors stored = readSafetensors("Training/references/pytorch.safetensors");
  return stored;
}

Tensor transposed(const Tensor &x, const Transpose &op) {
  Tensor result(op.infer({x.type()})[0]);
  op.evaluate({&x, 1}, {&result, 1});
  return result;
}

class Stepper {
public:
  Stepper(const Function &model, const TrainingConfig &config)
      : step(buildStep(model, config)), stages_(config.stages) {
    for (const StepVariable &variable : step.variables)
      held_[variable.name] = variable.initial
                                 ? transposed(*variable.initial, Transpose(variable.permutation))
                                 : Tensor(variable.type);
  }

  /// The next stage. Returns its loss.
  double run(Tensors given, double learningRate = 0.05) {
    int64_t number = runs_ / stages_;
    int64_t stage = runs_++ % stages_;
    given.insert(held_.begin(), held_.end());
    given[TrainingStep::learningRate] = Tensor::fromValues({F32, {}}, {learningRate});
    given[TrainingStep::stepNumber] = Tensor::fromValues({I64, {}}, {static_cast<double>(number)});
    given[TrainingStep::stageNumber] = Tensor::fromValues({I64, {}}, {static_cast<double>(stage)});
    const Function &function =
        step.accumulate && stage + 1 < stages_ ? *step.accumulate : step.update;
    Tensors inputs;
    for (const NamedValue &input : function.inputs())
      inputs[input.name] = given.at(input.name);
    Tensors outputs = compileAndRun(function, *backend, inputs).outputs;
    for (auto &[name, tensor] : held_)
      tensor = outputs.contains(name) ? outputs.at(name) : tensor;
    return outputs.at("loss").toValues()[0];
  }

  Tensors variables(Role role = Role::Parameter) const {
    Tensors found;
    for (const StepVariable &variable : step.variables)
      if (Shape inverse = Transpose(variable.permutation).inverse(); variable.role == role)
        found[variable.name] = transposed(held_.at(variable.name), Transpose(inverse));
    return found;
  }

  TrainingStep step;
  std::unique_ptr<Backend> backend = makeInterpreter();

private:
  int64_t stages_;
  int64_t runs_ = 0;
  Tensors held_;
};

Function withLoss(Function classifier) {
  Builder b(classifier);
  Value logits = classifier.outputs()[0].value;
  b.output("loss", b.softmaxCrossEntropy(logits, b.input("labels", {I64, {extent(logits, 0)}})));
  return classifier;
}

/// That of generate.py.
Function smallNetwork() {
  Function function("small");
  Builder b(function);
  auto parameter = [&](const std::string &name) {
    return b.parameter(name, pytorch().at("start/" + name));
  };
  auto unit = [&](Value x, int number, int64_t stride) {
    x = b.conv(x, channelsLast(parameter(fmt::format("conv{}.weight", number))),
               {.strides = {stride, stride}, .padsBefore = {1, 1}});
    auto own = [&](const char *name) { return parameter(fmt::format("bn{}.{}", number, name)); };
    return b.relu(
        b.batchNorm(x, own("weight"), own("bias"), own("running_mean"), own("running_var")));
  };
  Value x = unit(channelsLast(b.input("images", {F32, {4, 3, 9, 9}})), 1, 1);
  x = b.maxPool(x, {3, 3}, {.strides = {2, 2}, .padsBefore = {1, 1}});
  x = b.mean(minimum(unit(x, 2, 2), 6), {1, 2});
  x = b.matmul(x, transpose(parameter("fc.weight"), {1, 0}));
  b.output("logits", x + parameter("fc.bias"));
  return withLoss(function);
}

void expectPyTorchs(const std::string &run, Stepper &stepper, double tolerance) {
  for (int batch = 0; double loss : pytorch().at(run + "/losses").toValues()) {
    auto stored = [&](const char *name) { return pytorch().at(fmt::format("{}{}", name, batch)); };
    EXPECT_NEAR(stepper.run({{"images", stored("images")}, {"labels", stored("labels")}}), loss,
                tolerance);
    ++batch;
  }
  Tensors parameters = stepper.variables();
  EXPECT_EQ(parameters.size(), 12);
  for (const auto &[name, tensor] : parameters)
    EXPECT_THAT(
        tensor.toValues(),
        Pointwise(DoubleNear(tolerance), pytorch().at(fmt::format("{}/{}", run, name)).toValues()))
        << name;
}

TrainingConfig sgd(unsigned stages = 1) {
  return {.optimizer = Optimizer::Sgd, .weightDecay = 0.01, .stages = stages};
}

TEST(Step, EachOptimizerMatchesPyTorch) {
  std::map<std::string, TrainingConfig> runs = {
      {"adagrad", {}},
      {"sgd", sgd()},
      {"plain_sgd", {.optimizer = Optimizer::Sgd, .momentum = 0}},
      {"adam", {.optimizer = Optimizer::Adam, .weightDecay = 0.01}}};
  for (const auto &[name, config] : runs) {
    SCOPED_TRACE(name);
    Stepper stepper(smallNetwork(), config);
    expectPyTorchs(name, stepper, 1e-5);
  }
}

TEST(Step, StagesMatchPyTorchsAccumulation) {
  Stepper stepper(smallNetwork(), sgd(2));
  expectPyTorchs("stages", stepper, 1e-5);
  Tensors accumulators = stepper.variables(Role::Accumulator);
  EXPECT_EQ(accumulators.size(), 8);
  for (const auto &[name, sum] : accumulators)
    EXPECT_THAT(sum.toValues(), Each(0)) << name;
}

TEST(Step, RunsInGeneratedKernels) {
  Stepper stepper(smallNetwork(), sgd());
  stepper.backend = makeCpuBackend({}, {});
  expectPyTorchs("sgd", stepper, 1e-5);
}

TEST(Step, InBf16StaysNearAndKeepsItsVariablesInF32) {
  TrainingConfig config = sgd();
  config.compilation.precisionConfig.floatKind = BF16;
  Stepper stepper(smallNetwork(), config);
  expectPyTorchs("sgd", stepper, 2e-2);
  int products = 0;
  for (const Node &node : stepper.step.update.graph().nodes())
    if (node.op->countOperations(node) > 0) {
      ++products;
      EXPECT_EQ(node.result().kind(), BF16) << node.describe();
    }
  EXPECT_GE(products, 8);
  for (const NamedValue &output : stepper.step.update.outputs())
    EXPECT_EQ(output.value.kind(), F32) << output.name;
}

TEST(Step, StoresWeightsAsTheyAreReadAndSharesTheModels) {
  TrainingStep step = buildStep(smallNetwork(), {});
  auto weights = std::ranges::find(step.variables, "conv1.weight", &StepVariable::name);
  EXPECT_THAT(weights->permutation, ElementsAre(0, 2, 3, 1));
  EXPECT_EQ(weights->initial.value_or(Tensor()).data(), pytorch().at("start/conv1.weight").data());
}

TEST(Step, UpdatesEachParameterAfterItsLastReaderAndBeforeTheNextLayer) {
  TrainingStep step = buildStep(smallNetwork(), sgd());
  const Graph &graph = step.update.graph();
  auto updateOf = [&](const std::string &name) {
    auto output = std::ranges::find(graph.outputs(), name, &NamedValue::name);
    return output == graph.outputs().end() ? graph.size() : output->value.node().id;
  };
  size_t lastWeightsGradient = 0;
  for (const Node &node : graph.nodes()) {
    for (Value operand : node.operands)
      EXPECT_LE(node.id, updateOf(producer<Input>(operand) ? operand.name() : ""));
    lastWeightsGradient = node.as<ConvWeightsGradient>() ? node.id : lastWeightsGradient;
  }
  EXPECT_LT(updateOf("conv2.weight"), lastWeightsGradient);
}

TEST(Step, TrainsASavedGraph) {
  Module module;
  module.addFunction(smallNetwork());
  ScratchFolder folder;
  Stepper stepper(loadModel("saved", folder.write("small.ingot", toText(module))), {});
  expectPyTorchs("adagrad", stepper, 1e-5);
}

TEST(Step, TrainsAnOnnxFileChannelsLast) {
  Stepper stepper(withLoss(loadModel("imported", "Training/references/eval.onnx")), sgd());
  expectPyTorchs("sgd", stepper, 1e-5);
  int imageTransposes = 0;
  for (Function prepared = prepare(stepper.step.update, {});
       const Node &node : prepared.graph().nodes())
    imageTransposes +=
        node.as<Transpose>() && node.result().type().size() >= int64_t{4} * 4 * 5 * 5;
  EXPECT_EQ(imageTransposes, 1); // Of the input.
}

TEST(Step, TakesOverTheTrainingModeOfAnOnnxFile) {
  const char *path = "Training/references/training.onnx";
  EXPECT_ERROR(loadModel("f", path), "training_mode");
  Function model = withLoss(Model(path, "", {}, {.isForTraining = true}).buildFor("f", {}));
  EXPECT_THAT(operatorsIn(model), HasSubstr("Dropout"));
  Stepper stepper(model, {});
  stepper.run({{"images", pytorch().at("images0")}, {"labels", pytorch().at("labels0")}});
  EXPECT_THAT(stepper.variables().at("bn2.running_var").toValues(), Each(Not(1)));
}

/// A model of one vector of parameters, which are ones.
Function modelOf(const Shape &shape, const std::function<Value(Builder &, Value)> &loss) {
  Function function("model");
  Builder b(function);
  Type type(F32, shape);
  Value w = b.parameter("w", Tensor::fromValues(type, std::vector<double>(type.size(), 1)));
  b.output("loss", loss(b, w));
  return function;
}

Value total(Value x) { return sum(x, axisRange(0, x.rank())); }
Function plainModel() {
  return modelOf({2}, [](Builder &b, Value w) { return b.l2Loss(w); });
}

TEST(Step, LeavesBatchNormFrozenIfItsStatisticsAreNoParameters) {
  Function model = modelOf({2}, [](Builder &b, Value w) {
    Value fours = constantVector(b, F32, {4, 4});
    return total(b.batchNorm(filled(b, {F32, {3, 2}}, 10), w, fours, fours, fours, 0));
  });
  Stepper stepper(model, {.optimizer = Optimizer::Sgd});
  EXPECT_EQ(stepper.run({}, 1), 6 * (3 + 4));
  EXPECT_THAT(stepper.variables().at("w").toValues(), Each(1 - 9));
}

TEST(Step, GivesOnlyScalarOutputs) {
  Function model = plainModel();
  Builder b(model);
  b.output("count", b.input("n", {I64, {}}));
  b.output("vector", b.input("v", {F32, {2}}));
  std::map<std::string, Type> types;
  for (TrainingStep step = buildStep(model, {}); const auto &[name, value] : step.update.outputs())
    types[name] = value.type();
  EXPECT_EQ(types.at("count"), Type(F32, {}));
  EXPECT_FALSE(types.contains("vector"));
}

TEST(Step, RefusesWhatItCannotTrain) {
  EXPECT_ERROR(buildStep(Function("empty"), {}), "\"empty\" has no output \"loss\"");
  EXPECT_ERROR(buildStep(modelOf({2}, [](Builder &, Value w) { return w; }), {}), "not f32[2]");
  EXPECT_ERROR(buildStep(modelOf({}, [](Builder &b, Value w) { return b.round(w); }), {}),
               "has nothing to train");
  auto withParameter = [](const std::string &name, ElemKind kind) {
    return modelOf({}, [&](Builder &b, Value) { return b.parameter(name, Tensor({kind, {}})); });
  };
  EXPECT_ERROR(buildStep(withParameter("half", F16), {}), "the parameter \"half\" is f16");
  EXPECT_ERROR(buildStep(withParameter("ingot/step", F32), {}), "\"ingot/step\" for itself");
  Function oneRow = modelOf({2}, [](Builder &b, Value w) {
    Value mean = b.parameter("mean", Tensor(w.type()));
    Value variance = b.parameter("variance", Tensor(w.type()));
    return total(b.name("norm", b.batchNorm(unsqueeze(w, 0), w, w, mean, variance)));
  });
  EXPECT_ERROR(buildStep(oneRow, {}), "BatchNorm \"norm\": training needs more than one value");
}

TEST(Step, RefusesSettingsThatItCannotFollow) {
  EXPECT_ERROR(buildStep(plainModel(), {.stages = 0}), "at least one stage");
  EXPECT_ERROR(buildStep(plainModel(), {.weightDecay = -1}), "weight decay");
  TrainingConfig config;
  config.compilation.precisionConfig = {.floatKind = F16};
  EXPECT_ERROR(buildStep(plainModel(), config), "not f16");
  config.compilation.precisionConfig = {
      .profile = profileOn(smallNetwork(), {{"images", pytorch().at("images0")},
                                            {"labels", pytorch().at("labels0")}})};
  EXPECT_ERROR(buildStep(plainModel(), config), "no profile");
}

class Dropping : public testing::Test {
protected:
  static constexpr double rate = 0.25;

  /// The gradient of the sum of so many dropouts of w, which is the sum of their masks.
  static Stepper stepperFor(TrainingConfig config = {}, int layers = 1) {
    config.optimizer = Optimizer::Sgd;
    config.momentum = 0;
    auto loss = [&](Builder &b, Value w) {
      Value y = b.dropout(w, rate);
      return total(layers == 1 ? y : y + b.dropout(w, rate));
    };
    return {modelOf({100, 100}, loss), config};
  }
  static std::vector<double> nextMask(Stepper &stepper, int stages = 1) {
    std::vector<double> mask = stepper.variables().at("w").toValues();
    for (int stage = 0; stage < stages; ++stage)
      stepper.run({}, 0.75); // It undoes the scale.
    for (size_t index = 0; double after : stepper.variables().at("w").toValues())
      mask[index++] -= after;
    return mask;
  }
  static std::vector<double> firstMask(const TrainingConfig &config = {}, int layers = 1) {
    Stepper stepper = stepperFor(config, layers);
    return nextMask(stepper, static_cast<int>(config.stages));
  }
  /// Within four standard deviations.
  static void expectShare(const std::vector<double> &mask, double number, double share) {
    auto count = std::ranges::count_if(mask, [&](double x) { return std::abs(x - number) < 1e-5; });
    EXPECT_NEAR(static_cast<double>(count) / static_cast<double>(mask.size()), share, 0.02);
  }
  static void expectIndependent(std::vector<double> mask, const std::vector<double> &other,
                                size_t distance = 0) {
    for (size_t index = 0; index < mask.size(); ++index)
      mask[index] += other[(index + distance) % other.size()];
    expectShare(mask, 1, 2 * rate * (1 - rate));
  }
};

TEST_F(Dropping, HasItsRateAndItsScale) {
  std::vector<double> mask = firstMask();
  expectShare(mask, 0, rate);
  expectShare(mask, 1, 1 - rate);
}

TEST_F(Dropping, IsTheSameOnEachBackend) {
  Stepper stepper = stepperFor();
  stepper.backend = makeCpuBackend({}, {});
  EXPECT_THAT(nextMask(stepper), Pointwise(DoubleNear(1e-5), firstMask()));
}

TEST_F(Dropping, IsIndependentAcrossPositionsStepsSeedsStagesAndLayers) {
  Stepper stepper = stepperFor();
  std::vector<double> mask = nextMask(stepper);
  expectIndependent(mask, mask, 1);
  expectIndependent(mask, mask, 100);
  expectIndependent(mask, nextMask(stepper));
  expectIndependent(mask, firstMask({.seed = 1}));
  expectIndependent(mask, firstMask({.seed = uint64_t{1} << 32}));
  expectShare(firstMask({.stages = 2}), 0.5, 2 * rate * (1 - rate));
  expectShare(firstMask({}, 2), 1, 2 * rate * (1 - rate));
}

TEST(Step, OfABuiltInNetworkStartsNearChance) {
  TrainingOptions options{.classes = 10, .takesChannelsLast = true, .isForTraining = true};
  Function model = withLoss(Model("googlenet", "", {}, options).build("f", {4, 16, 16, 3}));
  Stepper stepper(model, {.optimizer = Optimizer::Sgd});
  Random random(1);
  Tensors batch = {{"input", randomTensor(random, {F32, {4, 16, 16, 3}})},
                   {"labels", Tensor::fromValues({I64, {4}}, {1, 9, 0, 4})}};
  EXPECT_THAT(operatorsIn(model), HasSubstr("Dropout"));
  EXPECT_NEAR(stepper.run(batch), std::log(10), 0.2);
}

} // namespace
} // namespace ingot
