#include "Models/Model.h"

#include "Formats/Safetensors.h"
#include "Interpreter/Interpreter.h"
#include "Ops/Operator.h"
#include "Tensor/Elements.h"
#include "Testing/Expectations.h"
#include "Testing/Networks.h"
#include "Testing/ScratchFolder.h"

namespace ingot {
namespace {

const Shape small = {1, 3, 33, 40};

Tensor logitsOf(const Model &model, uint64_t inputSeed = 1) {
  Tensor input({ElemKind::F32, small});
  Random random(inputSeed);
  for (float &element : input.elements<float>())
    element = random.bell();
  return compileAndRun(model.build("f", small), *makeInterpreter(), {{"input", input}})
      .outputs.at("output");
}

class BuiltIn : public testing::TestWithParam<const char *> {};

TEST_P(BuiltIn, MatchesTimm) {
  Tensor expected = readSafetensors("Models/fixtures/timm.safetensors").at(GetParam());
  Tensor logits = logitsOf(Model(GetParam(), ""));
  EXPECT_EQ(logits.shape(), Shape({1, 1000}));
  EXPECT_LT(relativeError(Tensor({ElemKind::F32, expected.shape()}, logits.data()), expected),
            1e-5);
}

INSTANTIATE_TEST_SUITE_P(Models, BuiltIn,
                         testing::Values("resnet18", "resnet34", "resnet50", "resnet101",
                                         "resnext50", "resnext101"),
                         [](const auto &test) { return test.param; });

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
  /// Under PyTorch's names, the weights that the seeded ResNet18 has.
  Weights() {
    Function function = Model("resnet18", "").build("f", small);
    std::map<std::string, size_t> seen;
    for (const Node &node : function.graph().nodes())
      if (const Tensor *tensor = constantOf(node.result()); tensor && tensor->size() > 1)
        tensors[node.layer + std::array{".weight", ".bias", ".running_mean",
                                        ".running_var"}[seen[node.layer]++]] = *tensor;
  }

  Model open() {
    writeSafetensors(folder / "w.safetensors", tensors);
    return {"resnet18", folder / "w.safetensors"};
  }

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

TEST_F(Weights, OfAnotherNetworkAreRefused) {
  tensors["layer1.2.bn1.bias"] = Tensor({ElemKind::F32, {64}});
  EXPECT_ERROR(open().build("f", small), "no use for the tensor \"layer1.2.bn1.bias\"");
  tensors["bn1.bias"] = Tensor({ElemKind::F32, {65}});
  EXPECT_ERROR(open().build("f", small), "\"bn1.bias\" is f32[65], and the network needs f32[64]");
  tensors.erase("conv1.weight");
  EXPECT_ERROR(open().build("f", small), "w.safetensors: has no tensor \"conv1.weight\"");
}

} // namespace
} // namespace ingot
