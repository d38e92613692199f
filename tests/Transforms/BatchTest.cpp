#include "Transforms/Batch.h"

#include "Compiler/CompileBatch.h"
#include "Formats/Safetensors.h"
#include "Models/Model.h"
#include "Tensor/Elements.h"
#include "Testing/Expectations.h"
#include "Testing/Networks.h"
#include "Testing/RandomGraph.h"
#include "Testing/ScratchFolder.h"

#include <cmath>
#include <future>
#include <sstream>

namespace ingot {
namespace {

using enum ElemKind;
using Requests = std::vector<Tensors>;

Requests randomRequests(Random &random, const Function &function, int count) {
  Requests requests(count);
  for (Tensors &request : requests)
    request = randomInputs(random, function);
  return requests;
}

Tensors stack(const Requests &requests) {
  Tensors all;
  for (const auto &[name, first] : requests[0]) {
    Shape shape = first.shape();
    shape.insert(shape.begin(), std::ssize(requests));
    std::byte *target = (all[name] = Tensor({first.kind(), shape})).data();
    for (const Tensors &request : requests)
      target = std::copy_n(request.at(name).data(), first.type().bytes(), target);
  }
  return all;
}

/// Between the requests as a batch on `backend`, and each alone in the Interpreter.
double batchError(const Function &function, const Requests &requests, const std::string &backend,
                  const PrecisionConfig &precision = {}) {
  Requests alone;
  for (const Tensors &request : requests)
    alone.push_back(
        compileAndRun(function, *makeBackend("Interpreter", {}), request, precision).outputs);
  Function batch = batched(prepare(function, precision), std::ssize(requests));
  return worstError(compileAndRun(batch, *makeBackend(backend, {}), stack(requests)).outputs,
                    stack(alone));
}

Function resnet(int64_t images, int64_t side) {
  return Model("resnet50", "").build("f", {images, 3, side, side});
}

TEST(Batch, RandomGraphsGiveEachRequestItsOwnAnswer) {
  for (int seed = 0; seed < 150; ++seed) {
    Random random(seed);
    Function function = std::move(RandomGraph(random).function);
    Requests requests = randomRequests(random, function, 2 + seed % 2);
    EXPECT_EQ(batchError(function, requests, seed % 10 == 0 ? "CPU" : "Interpreter"), 0) << seed;
  }
}

TEST(Batch, SoDoTheOnnxCases) {
  Tensors stored = readSafetensors("Onnx/cases/cases.safetensors");
  ScratchFolder folder;
  Random random(1);
  int cases = 0;
  for (const auto &[key, bytes] : stored) {
    if (!key.ends_with("/model"))
      continue;
    OnnxModel model(folder.write("case.onnx", bytesOf(bytes)));
    Tensors inputs;
    for (const onnx::PortDef &input : model.inputs())
      inputs[input.name] = stored.at(key.substr(0, key.find('/')) + "/input/" + input.name);
    Function function = model.import("case", {.inputValues = inputs});
    Requests requests = randomRequests(random, function, 3);
    for (size_t index = 0; index < requests.size(); ++index)
      for (auto &[name, tensor] : requests[index])
        if (index == 1 || tensor.kind() == I64 || tensor.kind() == I32) // Indices must be in range.
          tensor = inputs.at(name);
    EXPECT_LE(batchError(function, requests, "Interpreter"), 1e-6) << key;
    ++cases;
  }
  EXPECT_GT(cases, 0);
}

TEST(Batch, EitherOperandOfAProductMayVaryAndNoWeightIsCopied) {
  Random random(2);
  Function function("f");
  Builder b(function);
  int names = 0;
  auto operand = [&](bool varies, const Shape &shape) {
    return varies ? b.input(std::to_string(names++), {F32, shape})
                  : b.constant(randomTensor(random, {F32, shape}));
  };
  for (auto [left, right] : {std::pair(true, false), {false, true}, {true, true}})
    for (Value result : {b.matmul(operand(left, {3, 4}), operand(right, {4, 5})),
                         b.matmul(operand(left, {2, 3, 4}), operand(right, {4, 5})),
                         b.matmul(operand(left, {2, 3, 4}), operand(right, {2, 4, 5})),
                         b.conv(operand(left, {2, 5, 4}), operand(right, {6, 3, 4})),
                         concat({operand(left, {2, 3}), operand(right, {2, 1})}, 1),
                         operand(left, {2, 3}) + operand(right, {2, 1})})
      b.output(std::to_string(names++), result);
  EXPECT_LE(batchError(function, randomRequests(random, function, 3), "CPU"), 1e-5);

  auto constantBytes = [](const Function &prepared) {
    int64_t bytes = 0;
    for (const Node &node : prepared.graph().nodes())
      bytes += node.as<Constant>() ? node.result().type().bytes() : 0;
    return bytes;
  };
  EXPECT_EQ(constantBytes(prepare(batched(function, 3), {})), constantBytes(function));
}

TEST(Batch, KeepsThePrecisionExactly) {
  Random random(3);
  Function function = Model("resnet18", "").build("f", {1, 3, 16, 16});
  Requests requests = randomRequests(random, function, 2);
  EXPECT_EQ(batchError(function, requests, "Interpreter", {.floatKind = F16}), 0);
  EXPECT_EQ(
      batchError(function, requests, "Interpreter", {.profile = profileOn(function, requests[0])}),
      0);
}

TEST(Batch, ResNetHasTheKernelsOfALargerBatchSize) {
  auto kernels = [](const Function &function) {
    std::vector<std::string> layers;
    for (Program program = lower(function, *makeBackend("CPU", {}), {});
         const auto &call : program.calls)
      layers.push_back(
          fmt::format("{} {}", call.group.members.size(), call.group.root().result().type()));
    return layers;
  };
  EXPECT_EQ(kernels(batched(prepare(resnet(1, 64), {}), 4)), kernels(resnet(4, 64)));
}

// With an odd number of pixels, a patch that ran on into the next image would show.
TEST(Batch, NoBitOfAnAnswerDependsOnTheNeighbours) {
  Random random(4);
  Function function("f");
  Builder b(function);
  Value x = b.input("x", {F32, {1, 27, 27, 256}});
  for (int64_t side : {1, 3})
    x = b.conv(x, b.constant(randomTensor(random, {F32, {256, side, side, 256}})));
  b.output("y", x);
  Requests requests = randomRequests(random, function, 3);
  auto middleAnswer = [&] {
    Tensor all = compileAndRun(batched(function, 3), *makeBackend("CPU", {}), stack(requests))
                     .outputs.at("y");
    return std::string(bytesOf(all).substr(x.type().bytes(), x.type().bytes()));
  };
  std::string before = middleAnswer();
  for (int neighbour : {0, 2})
    std::ranges::fill(requests[neighbour].at("x").elements<float>(), NAN);
  EXPECT_TRUE(middleAnswer() == before);
}

TEST(Batch, TheHostManagerRunsBatchesAndABadIndexFailsAlone) {
  Module module;
  Builder b(module.addFunction("f"));
  b.output("y", gather(constantVector(b, F32, {10, 11, 12, 13, 14, 15, 16}),
                       b.input("index", {I64, {}}), 0));
  std::ostringstream dump;
  HostManager host({{"CPU"}});
  host.addNetwork(std::move(module),
                  {.dump = {.graph = &dump}, .batching = {4, std::chrono::hours(1)}});
  EXPECT_EQ(dump.str().find("function"), dump.str().rfind("function"));

  std::array<std::promise<double>, 8> answers;
  for (int index = 0; index < 8; ++index) {
    auto context = std::make_unique<ExecutionContext>();
    context->inputs["index"] = Tensor::fromValues({I64, {}}, {static_cast<double>(index)});
    host.runNetwork("f", std::move(context), [&, index](RunId, const auto &error, auto done) {
      answers[index].set_value(error ? -1 : done->outputs.at("y").toValues()[0]);
    });
  }
  for (int index = 0; index < 8; ++index)
    EXPECT_EQ(answers[index].get_future().get(), index < 7 ? 10 + index : -1);
  EXPECT_EQ(host.statistics().networks.at("f").runs, 2U);
  host.shutDown();
}

} // namespace
} // namespace ingot
