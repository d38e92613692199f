#include "ingot/ModelFile.h"

#include "Testing/Expectations.h"
#include "ingot/HostManager.h"

namespace ingot {
namespace {

constexpr const char *difference = "tools/fixtures/difference.onnx";

TEST(ModelFile, AnOnnxFileTakesTheGivenShape) {
  Type matrix(ElemKind::F32, {2, 2});
  Module module;
  module.addFunction(loadModel("net", difference, {{"a", matrix}}));
  HostManager host;
  host.addNetwork(std::move(module));
  ExecutionContext request{.inputs = {{"a", Tensor::fromValues(matrix, {1, 2, 3, 4})},
                                      {"b", Tensor::fromValues({ElemKind::F32, {2}}, {1, -1})}}};
  host.runNetworkBlocking("net", request);
  EXPECT_THAT(request.outputs.at("scaled").toValues(), testing::ElementsAre(0, 30, 20, 50));
}

TEST(ModelFile, ASavedGraphTakesTheGivenName) {
  Function function = loadModel("net", "../examples/stripes.ingot");
  EXPECT_EQ(function.name(), "net");
  EXPECT_EQ(toString(function.outputs().at(0).value.type()), "f32[1,2]");
}

TEST(ModelFile, MistakesAreNamed) {
  Type matrix(ElemKind::F32, {2, 2});
  EXPECT_ERROR(loadModel("net", difference), "rows");
  EXPECT_ERROR(loadModel("net", difference, {{"a", matrix.withShape({2, 3})}}), "not f32[2,3]");
  EXPECT_ERROR(loadModel("net", difference, {{"a", matrix}, {"c", matrix}}), "\"c\"");
  EXPECT_ERROR(loadModel("net", "resnet18"), "resnet18: cannot open");
}

} // namespace
} // namespace ingot
