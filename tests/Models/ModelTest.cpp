#include "Models/Model.h"

#include "CPU/CpuBackend.h"
#include "Compiler/Compile.h"
#include "Formats/Safetensors.h"
#include "Interpreter/Interpreter.h"
#include "Models/Sequential.h"
#include "Ops/Operator.h"
#include "Tensor/Elements.h"
#include "Testing/Expectations.h"
#include "Testing/Networks.h"
#include "Testing/ScratchFolder.h"

namespace ingot {
namespace {

const Shape small = {1, 3, 33, 40};

Tensor seededInput(const Shape &shape, uint64_t seed) {
  Tensor input({ElemKind::F32, shape});
  Random random(seed);
  for (float &element : input.elements<float>())
    element = random.bell();
  return input;
}

Tensor logitsOf(const Model &model, uint64_t inputSeed = 1) {
  Tensor input = seededInput(small, inputSeed);
  return compileAndRun(model.build("f", small), *makeInterpreter(), {{"input", input}})
      .outputs.at("output");
}

class ResNet : public testing::TestWithParam<const char *> {};

TEST_P(ResNet, MatchesTimm) {
  Tensor expected = readSafetensors("Models/fixtures/timm.safetensors").at(GetParam());
  Tensor logits = logitsOf(Model(GetParam(), ""));
  EXPECT_EQ(logits.shape(), Shape({1, 1000}));
  EXPECT_LT(relativeError(Tensor({ElemKind::F32, expected.shape()}, logits.data()), expected),
            1e-5);
}

INSTANTIATE_TEST_SUITE_P(Models, ResNet,
                         testing::Values("resnet18", "resnet34", "resnet50", "resnet101",
                                         "resnext50", "resnext101"),
                         [](const auto &test) { return test.param; });

struct Case {
  const char *network;
  int64_t height, width;
};

class Classic : public testing::TestWithParam<Case> {};

TEST_P(Classic, MatchesTorchvision) {
  auto [network, height, width] = GetParam();
  Tensor expected = readSafetensors("Models/fixtures/torchvision.safetensors").at(network);
  Tensor input = seededInput({1, 3, height, width}, 1);
  Function function = Model(network, "").build("f", input.shape());
  Tensor logits =
      compileAndRun(function, *makeCpuBackend({}, {}), {{"input", input}}).outputs.at("output");
  EXPECT_EQ(logits.shape(), Shape({1, 1000}));
  EXPECT_LT(relativeError(Tensor({ElemKind::F32, expected.shape()}, logits.data()), expected),
            1e-4);
  EXPECT_THAT(logits.toValues(), testing::Each(testing::DoubleNear(0, 100)));
}

// At these sizes the adaptive pools both grow and shrink, and ceil_mode adds windows.
INSTANTIATE_TEST_SUITE_P(Models, Classic,
                         testing::Values(Case{"alexnet", 100, 300}, Case{"overfeat", 231, 240},
                                         Case{"vgg11", 64, 100}, Case{"vgg16", 32, 70},
                                         Case{"googlenet", 15, 106}, Case{"inception_v3", 75, 110}),
                         [](const auto &test) { return test.param.network; });

TEST(Model, AnImageThatTheLayersCannotTakeIsRefused) {
  EXPECT_ERROR(Model("inception_v3", "").build("f", {1, 3, 299, 74}),
               "\"inception_v3\" takes images of 75 or more pixels a side, not 299x74");
  EXPECT_ERROR(Model("overfeat", "").build("f", {1, 3, 231, 263}), "of 231 to 262 pixels");
}

TEST(Model, InceptionHasItsOwnSizesAndThePublishedCost) {
  Model model("inception_v3", "");
  EXPECT_EQ(model.imagenetPreprocessing().shortSide, 342);
  Function function = model.buildFor("f", {});
  EXPECT_EQ(function.inputs()[0].value.shape(), Shape({1, 3, 299, 299}));
  EXPECT_NEAR(static_cast<double>(countOperations(function)), 2 * 5.713e9, 2e6);
}

TEST(Layers, AHiddenLinearLayerLeavesItsWeightsWhereTheyAre) {
  Function function("f");
  Parameters parameters("");
  Layers nn(function, parameters);
  Value x = nn.flatten("flatten", nn.b.input("x", {ElemKind::F32, {2, 3, 3, 4}}));
  nn.b.output("y", nn.hiddenLinear("fc", x, 5));
  Function prepared = prepare(function, {});
  std::vector<const std::byte *> constants;
  for (const Node &node : prepared.graph().nodes())
    if (const Tensor *tensor = constantOf(node.result()))
      constants.push_back(tensor->data());
  EXPECT_THAT(constants, testing::Contains(parameters.get("fc.weight", {5, 36}, {}).data()));
}

TEST(Model, TheDeepestSeededNetworkStillHearsItsInput) {
  Model model("resnext101", "");
  Tensor logits = logitsOf(model);
  EXPECT_GT(relativeError(logitsOf(model, 2), logits), 0.05);
  EXPECT_THAT(logits.toValues(), testing::Each(testing::DoubleNear(0, 100)));
}

TEST(Model, ResNet50HasThePublishedCost) {
  Function function = Model("resnet50", "").build("f", {1, 3, 224, 224});
  EXPECT_NEAR(static_cast<double>(countOperations(function)), 2 * 4.089e9, 2e6);
}

class Weights : public testing::Test {
protected:
  /// Under PyTorch's names, the weights that the seeded network has.
  explicit Weights(std::string network = "resnet18") : network(std::move(network)) {
    Function function = Model(this->network, "").build("f", small);
    std::map<std::string, size_t> seen;
    for (const Node &node : function.graph().nodes())
      if (const Tensor *tensor = constantOf(node.result()); tensor && tensor->size() > 3)
        tensors[node.layer + std::array{".weight", ".bias", ".running_mean",
                                        ".running_var"}[seen[node.layer]++]] = *tensor;
  }

  Model open() {
    writeSafetensors(folder / "w.safetensors", tensors);
    return {network, folder / "w.safetensors"};
  }

  std::string network;
  ScratchFolder folder;
  Tensors tensors;
};

TEST_F(Weights, LoadByNameAlsoFromAWrappedModelInHalfPrecision) {
  Tensor seeded = logitsOf(Model("resnet18", ""));
  EXPECT_TRUE(identical(logitsOf(open()), seeded));
  for (const auto &[name, tensor] : std::exchange(tensors, {}))
    tensors["module." + name] = convertTo(ElemKind::F16, tensor);
  tensors["module.bn1.num_batches_tracked"] = Tensor({ElemKind::I64, {}});
  EXPECT_LT(relativeError(logitsOf(open()), seeded), 1e-2);
}

TEST_F(Weights, DecideTheNumberOfClasses) {
  tensors["fc.weight"] = Tensor({ElemKind::F32, {7, 512}});
  tensors["fc.bias"] = Tensor({ElemKind::F32, {7}});
  EXPECT_EQ(open().build("f", small).outputs()[0].value.shape(), Shape({1, 7}));
}

Tensors parametersOf(const Function &function) {
  Tensors named;
  for (const Node &node : function.graph().nodes())
    if (const Tensor *tensor = constantOf(node.result()); tensor && !node.result().name().empty())
      named[node.result().name()] = *tensor;
  return named;
}

TEST_F(Weights, AreParametersUnderPyTorchsNames) {
  EXPECT_EQ(worstError(parametersOf(open().build("f", small)), tensors), 0);
}

TEST_F(Weights, GetANewLastLayerForOtherClasses) {
  open();
  auto forClasses = [&](int64_t classes) {
    TrainingOptions options{.classes = classes, .isForTraining = true};
    return parametersOf(Model(network, folder / "w.safetensors", {}, options).build("f", small));
  };
  EXPECT_EQ(worstError(forClasses(1000), tensors), 0);
  Tensors tuned = forClasses(7);
  EXPECT_EQ(tuned.at("fc.weight").shape(), Shape({7, 512}));
  EXPECT_THAT(tuned.at("fc.bias").toValues(), testing::Each(0));
  EXPECT_TRUE(identical(tuned.at("bn1.running_var"), tensors.at("bn1.running_var")));
}

TEST_F(Weights, ToStartFromFollowTheSeed) {
  Tensors seeded =
      parametersOf(Model(network, "", {}, {.seed = 1, .isForTraining = true}).build("f", small));
  EXPECT_GT(relativeError(seeded.at("conv1.weight"), tensors.at("conv1.weight")), 1);
  EXPECT_THAT(seeded.at("bn1.running_mean").toValues(), testing::Each(0));
  EXPECT_THAT(seeded.at("bn1.running_var").toValues(), testing::Each(1));
}

TEST_F(Weights, OfAnotherNetworkAreRefused) {
  tensors["layer1.2.bn1.bias"] = Tensor({ElemKind::F32, {64}});
  EXPECT_ERROR(open().build("f", small), "no use for the tensor \"layer1.2.bn1.bias\"");
  tensors["bn1.bias"] = Tensor({ElemKind::F32, {65}});
  EXPECT_ERROR(open().build("f", small), "\"bn1.bias\" is f32[65], and the network needs f32[64]");
  tensors.erase("conv1.weight");
  EXPECT_ERROR(open().build("f", small), "w.safetensors: has no tensor \"conv1.weight\"");
}

TEST_F(Weights, LoadUnderTimmsNamesForVggsClassifier) {
  Tensor filters = seededInput({5, 4, 3, 3}, 1);
  writeSafetensors(folder / "timm.safetensors", {{"pre_logits.fc1.weight", filters}});
  Parameters parameters(folder / "timm.safetensors", vgg("vgg11", {1, 1, 2, 2, 2}).aliases);
  EXPECT_TRUE(
      identical(parameters.get("classifier.0.weight", {5, 36}, {}), filters.reshaped({5, 36})));
  parameters.requireAllUsed({});
}

class GoogLeNetWeights : public Weights {
protected:
  GoogLeNetWeights() : Weights("googlenet") {}
};

TEST_F(GoogLeNetWeights, MayHoldTheirOwnAuxiliaryHeads) {
  tensors["aux1.fc2.bias"] = tensors["aux2.fc2.bias"] = Tensor({ElemKind::F32, {1000}});
  EXPECT_TRUE(identical(logitsOf(open()), logitsOf(Model("googlenet", ""))));
  tensors["AuxLogits.fc.bias"] = Tensor({ElemKind::F32, {1000}});
  EXPECT_ERROR(open().build("f", small), "no use for the tensor \"AuxLogits.fc.bias\"");
}

} // namespace
} // namespace ingot
