#include "CPU/CpuBackend.h"
#include "Compiler/Compile.h"
#include "Formats/Safetensors.h"
#include "Interpreter/Interpreter.h"
#include "Onnx/OnnxModel.h"
#include "Ops/Conv.h"
#include "Ops/MatMul.h"
#include "Tensor/Elements.h"
#include "Testing/Expectations.h"
#include "Testing/Networks.h"
#include "Testing/ScratchFolder.h"

namespace ingot {
namespace {

using testing::ElementsAre;

const Tensors &stored() {
  static const Tensors tensors = readSafetensors("Onnx/cases/cases.safetensors");
  return tensors;
}

std::vector<std::string> caseNames() {
  std::vector<std::string> names;
  for (const auto &[key, tensor] : stored())
    if (key.ends_with("/model"))
      names.push_back(key.substr(0, key.find('/')));
  return names;
}

class Case : public testing::TestWithParam<std::string> {};

TEST_P(Case, GivesTheExpectedValuesOnBothBackends) {
  ScratchFolder folder;
  OnnxModel model(folder.write("case.onnx", bytesOf(stored().at(GetParam() + "/model"))));
  Tensors inputs;
  for (const onnx::PortDef &input : model.inputs())
    inputs[input.name] = stored().at(GetParam() + "/input/" + input.name);
  Function function = model.import("case", {.inputValues = inputs});

  for (const auto &backend : {makeInterpreter(), makeCpuBackend({}, {})}) {
    Tensors outputs = compileAndRun(function, *backend, inputs).outputs;
    for (size_t index = 0; const NamedValue &output : function.outputs()) {
      const Tensor &expected = stored().at(fmt::format("{}/output/{}", GetParam(), index++));
      ASSERT_EQ(output.value.type(), expected.type()) << output.name;
      double tolerance = isHalf(expected.kind()) ? 2e-3 : isFloat(expected.kind()) ? 1e-5 : 0;
      EXPECT_LE(relativeError(outputs.at(output.name), expected), tolerance) << output.name;
    }
  }
  for (Function prepared = prepare(function, {}); const Node &node : prepared.graph().nodes())
    if (GetParam().starts_with("quantized") && (node.as<Conv>() || node.as<MatMul>())) {
      EXPECT_EQ(node.result().kind(), ElemKind::I32) << node.describe();
    }
}

INSTANTIATE_TEST_SUITE_P(Onnx, Case, testing::ValuesIn(caseNames()),
                         [](const auto &test) { return test.param; });

class Import : public testing::Test {
protected:
  std::string write(const std::string &name) const {
    return folder.write(name + ".onnx", bytesOf(stored().at("models/" + name)));
  }
  Function import(const std::string &name, const ImportOptions &options = {}) const {
    return OnnxModel(write(name)).import("f", options);
  }

  ScratchFolder folder;
};

TEST_F(Import, ExternalDataMayLieBehindALink) {
  ScratchFolder blobs;
  Tensor numbers = Tensor::fromValues({ElemKind::F32, {3}}, {1, 2, 3});
  EXPECT_ERROR(import("external"), "weights.bin: cannot open");
  std::filesystem::create_symlink(blobs.write("blob", bytesOf(numbers)), folder / "weights.bin");
  Tensors outputs = evaluateDirectly(import("external"), {{"x", Tensor({ElemKind::F32, {2}})}});
  EXPECT_THAT(outputs.at("y").toValues(), ElementsAre(2, 3));
  blobs.write("blob", "too short");
  EXPECT_ERROR(import("external"), "weights.bin: is cut short");
  EXPECT_ERROR(import("climbing"), "not inside the model's folder");
  EXPECT_ERROR(import("absolute"), "not inside the model's folder");
}

TEST_F(Import, ALargeInitializerArrivesWhole) {
  auto varint = [](size_t number) {
    std::string bytes;
    for (; number >= 128; number >>= 7)
      bytes += static_cast<char>(number | 128);
    return bytes + static_cast<char>(number);
  };
  auto integer = [&](int field, size_t value) { return varint(field << 3) + varint(value); };
  auto nested = [&](int field, const std::string &content) {
    return varint(field << 3 | 2) + varint(content.size()) + content;
  };
  Random random(1);
  Tensor bytes = randomTensor(random, {ElemKind::U8, {5'000'001}});
  // The raw data comes before the name, which protobuf allows though no exporter does it.
  std::string tensor = integer(1, bytes.size()) + integer(2, 2) +
                       nested(9, std::string(bytesOf(bytes))) + nested(8, "w");
  std::string model =
      nested(7, nested(5, tensor) + nested(12, nested(1, "w"))) + nested(8, integer(2, 13));
  Function function = OnnxModel(folder.write("m.onnx", model)).import("f", {});
  EXPECT_TRUE(bytesOf(evaluateDirectly(function, {}).at("w")) == bytesOf(bytes));
}

TEST_F(Import, OpenDimensionsAndChosenOutputs) {
  EXPECT_ERROR(import("open"), "set it with -onnx-define-symbol=batch,1");
  EXPECT_ERROR(import("open", {.symbols = {{"btach", 5}}}), "no input has the open dimension");
  Function cut = import("open", {.symbols = {{"batch", 5}}, .outputs = {"a"}});
  EXPECT_EQ(operatorsIn(cut), "Neg");
  EXPECT_EQ(cut.outputs()[0].value.shape(), Shape({5, 2}));
  EXPECT_ERROR(import("open", {.inputTypes = {{"x", {ElemKind::F32, {5, 3}}}}}),
               "must be f32[batch,2], not f32[5,3]");
}

TEST_F(Import, AFaultyGraphGetsItsCause) {
  EXPECT_ERROR(
      import("unknown"),
      "2 operators are not supported: NonZero (2 nodes, first \"a\"), Unique (node \"y\")");
  EXPECT_ERROR(import("cycle"), "depends on a cycle");
  EXPECT_ERROR(import("undefined"), "the value \"ghost\" is not defined");
  EXPECT_ERROR(import("mismatched"), "Add node \"y\": Add(f32[2], f32[3])");
  EXPECT_ERROR(import("attribute"), "the attribute \"twice\" is not supported");
  EXPECT_ERROR(import("dynamic"), "depends on the elements of the input \"s\"");
  EXPECT_ERROR(import("recursive"), "nest more than 64 deep");
}

TEST_F(Import, AFaultyTransformGetsItsCause) {
  EXPECT_ERROR(import("dft_in_f64"), "a Fourier transform in f64 is not supported");
  EXPECT_ERROR(import("dft_of_triples"), "hold 1 or 2 parts");
  EXPECT_ERROR(import("dft_of_parts"), "axis -1 holds the parts");
  EXPECT_ERROR(import("dft_of_nothing"), "dft_length must be one positive number");
  EXPECT_ERROR(import("stft_in_place"), "frame_step must be one positive number");
  EXPECT_ERROR(import("stft_too_long"), "a frame of 5 samples is longer than the signal's 4");
  EXPECT_ERROR(import("stft_of_two_lengths"), "window has the shape [3], and needs [2]");
  EXPECT_ERROR(import("mel_too_high"), "half the sample rate of 8");
}

TEST_F(Import, AFaultyFileGetsItsCause) {
  EXPECT_ERROR(OnnxModel(folder.write("m.onnx", "")), "m.onnx: is empty");
  EXPECT_ERROR(OnnxModel(folder.write("m.onnx", "version https://git-lfs.github.com/spec/v1\n")),
               "Git LFS pointer");
  std::string whole = readFile(write("open"));
  EXPECT_ERROR(OnnxModel(folder.write("m.onnx", whole.substr(0, whole.size() / 2))), "cut short");
}

// To update the list, paste the text that this test prints when it fails.
TEST(Manual, ListsEveryOperator) {
  std::map<char, std::string> byLetter;
  for (const std::string &name : supportedOnnxOperators())
    byLetter[name[0]] += " " + name;
  std::string table = "| | operators |\n|---|---|\n";
  for (const auto &[letter, names] : byLetter)
    table += fmt::format("| {} |{} |\n", letter, names);
  EXPECT_TRUE(readFile("../docs/onnx.md").ends_with(table)) << table;
}

} // namespace
} // namespace ingot
