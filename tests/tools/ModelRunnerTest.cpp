#include "Formats/Npy.h"
#include "tools/ToolTest.h"

namespace ingot {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class ModelRunner : public ToolTest {
protected:
  ModelRunner() : ToolTest("model-runner") {
    write("a.npy", {ElemKind::F32, {3, 2}}, {1, 2, 3, 4, 5, 6});
    write("b.npy", {ElemKind::F32, {2}}, {1, 4});
  }

  void write(const std::string &name, const Type &type, const std::vector<double> &values) {
    writeNpy(folder / name, Tensor::fromValues(type, values));
  }

  Tensor outputOf(const std::string &flags, int index = 0) {
    std::filesystem::remove_all(folder / "new");
    Result result = run(flags + " -output-dir=new/out");
    EXPECT_EQ(result.status, 0) << result.err;
    return readNpy(folder / ("new/out/output_" + std::to_string(index) + ".npy"));
  }

  /// It gives (a - b) * scale and -a. The scale has the initializer 10, and a has `rows` rows.
  const std::string difference = "-m " + fixture("difference.onnx");
  const std::string withInputs = difference + "-input=a.npy -input=b.npy ";
};

TEST_F(ModelRunner, TakesInputsByOrderAndByName) {
  std::filesystem::copy(folder / "b.npy", folder / "x=y.npy");
  for (const std::string &inputs : std::vector<std::string>{
           "-input=a.npy -input=b.npy", "-input=b=b.npy -input=a=a.npy",
           "-input=b.npy -input=a=a.npy", "-input=a.npy -input=x=y.npy -backend=Interpreter",
           "-model-input-name=b -input=b.npy -input=a.npy",
           "-input=" + fixture("a.pb") + "-input=b.npy"})
    EXPECT_THAT(outputOf(difference + inputs).toValues(), ElementsAre(0, -20, 20, 0, 40, 20))
        << inputs;
  Tensor second = outputOf(withInputs, 1);
  EXPECT_EQ(second.type(), Type(ElemKind::F32, {3, 2}));
  EXPECT_THAT(second.toValues(), ElementsAre(-1, -2, -3, -4, -5, -6));
}

TEST_F(ModelRunner, SplitsANetworkAndShowsThePlan) {
  std::string twoDevices = withInputs + "-num-devices=2 ";
  EXPECT_THAT(outputOf(twoDevices + "-partition-parts=2").toValues(),
              ElementsAre(0, -20, 20, 0, 40, 20));
  EXPECT_THAT(run(twoDevices + "-dump-partition").out, HasSubstr("100.0%"));
  EXPECT_THAT(run(twoDevices + "-dump-partition -partition-placement=Sub=1,Neg=0").out,
              HasSubstr("CPU device 1"));
  EXPECT_THAT(readFile(folder / "partition.dot"), HasSubstr("part1 -> out"));
  expectOneLineError(twoDevices + "-partition-placement=Neg", "NAME=DEVICE");
  expectOneLineError(twoDevices + "-partition-parts=3", "3 parts need");
}

TEST_F(ModelRunner, ANamedInputReplacesItsInitializer) {
  write("half.npy", {ElemKind::F32, {}}, {0.5});
  EXPECT_THAT(outputOf(withInputs + "-input=scale=half.npy").toValues(),
              ElementsAre(0, -1, 1, 0, 2, 1));
}

TEST_F(ModelRunner, AnInputMayDecideAShape) {
  write("shape.npy", {ElemKind::I64, {2}}, {-1, 6});
  EXPECT_THAT(outputOf("-m " + fixture("reshape.onnx") + "-input=a.npy -input=shape.npy").shape(),
              ElementsAre(1, 6));
}

TEST_F(ModelRunner, Bf16ComesAndGoesAsF32) {
  Tensor doubled = outputOf("-m " + fixture("double_bf16.onnx") + "-input=a.npy");
  EXPECT_EQ(doubled.kind(), ElemKind::F32);
  EXPECT_THAT(doubled.toValues(), ElementsAre(2, 4, 6, 8, 10, 12));
}

TEST_F(ModelRunner, PrintsASummaryAndWritesNothing) {
  EXPECT_EQ(run(withInputs).out, "scaled: f32[3,2]  min -20  max 40  mean 10\n"
                                 "negated: f32[3,2]  min -6  max -1  mean -3.5\n");
  EXPECT_FALSE(std::filesystem::exists(folder / "output_0.npy"));
  write("b.npy", {ElemKind::F32, {2}}, {1, NAN});
  EXPECT_THAT(run(withInputs).out, HasSubstr("min 0  max 40  mean 20  not finite: 3\n"));
}

TEST_F(ModelRunner, FlagsFixTheShapesOfSeededData) {
  Tensor bySymbol = outputOf(difference + "-onnx-define-symbol=rows,5", 1);
  EXPECT_THAT(bySymbol.shape(), ElementsAre(5, 2));
  EXPECT_THAT(bySymbol.toValues(), testing::Each(testing::Ne(0)));
  EXPECT_EQ(outputOf(difference + "'-model-input=a,float,[5, 2]'", 1).toValues(),
            bySymbol.toValues());
}

TEST_F(ModelRunner, SeededIndicesFitTheSmallestTable) {
  EXPECT_THAT(outputOf("-m " + fixture("lookup.onnx")).toValues(), testing::Each(7));
}

TEST_F(ModelRunner, CutsEachKindOfModel) {
  EXPECT_THAT(outputOf(withInputs + "-outputs=negated,difference", 1).toValues(),
              ElementsAre(0, -2, 2, 0, 4, 2));
  EXPECT_THAT(outputOf(difference + "-input=a.npy -outputs=negated").toValues(),
              ElementsAre(-1, -2, -3, -4, -5, -6));
  EXPECT_THAT(outputOf("-m resnet18 '-model-input=input,f32,[2,3,16,8]' -outputs=conv1").shape(),
              ElementsAre(2, 8, 4, 64));
  folder.write("net.ingot", "ingot 1\nfunction net {\n%a = Input : f32[3,2]\n%b = Input : f32[2]\n"
                            "%sum = Add(%a, %b)\n%y = Neg(%sum)\noutput y = %y\n}");
  EXPECT_THAT(outputOf("-m net.ingot -input=a.npy -input=b.npy -outputs=sum").toValues(),
              ElementsAre(2, 6, 4, 8, 6, 10));
}

TEST_F(ModelRunner, KnowsAnOnnxFileWithoutItsExtension) {
  std::filesystem::copy("tools/fixtures/lookup.onnx", folder / "blob");
  EXPECT_THAT(run("-m blob").out, HasSubstr("y: f32[50]"));
}

TEST_F(ModelRunner, PrecisionFlagsKeepTheTypesOfInputsAndOutputs) {
  write("b.npy", {ElemKind::F32, {2}}, {0, 0});
  write("a.npy", {ElemKind::F32, {1, 2}}, {1, 257}); // bf16 has 8 significant bits.
  Tensor negated = outputOf(withInputs + "-convert-to-fp16 -fp16-format=bfloat16", 1);
  EXPECT_EQ(negated.kind(), ElemKind::F32);
  EXPECT_THAT(negated.toValues(), ElementsAre(-1, -256));
}

TEST_F(ModelRunner, TimesTheRunsAfterTheWarmUp) {
  nlohmann::json json = runForJson(withInputs + "-iterations=3 -profile-layers -trace-path=t.json");
  EXPECT_GT(json["latency_ms"]["min"], 0);
  EXPECT_LE(json["latency_ms"]["p50"], json["latency_ms"]["p99"]);
  EXPECT_GT(json["compile_ms"], 0);
  EXPECT_GT(json["peak_rss_bytes"], 0);
  EXPECT_EQ(json["outputs"][1]["name"], "negated");
  ASSERT_GT(json["layers"].size(), 0U);
  EXPECT_EQ(nlohmann::json::parse(readFile(folder / "t.json"))["traceEvents"].size(),
            3 * json["layers"].size());
  EXPECT_THAT(run(withInputs + "-iterations=2").out, HasSubstr("Latency: min"));
}

TEST_F(ModelRunner, BadInputGetsOneLine) {
  write("ints.npy", {ElemKind::I64, {2}}, {1, 4});
  expectOneLineError("-input=a.npy", "name a model");
  expectOneLineError("-m resnet18 -outputs=absent", "no tensor \"absent\"");
  expectOneLineError("-m resnet18 -input=x=a.npy", "no input \"x\"; it has \"input\"");
  expectOneLineError("-m resnet18 -onnx-define-symbol=N,2", "is for ONNX files");
  for (const auto &[flags, text] : std::initializer_list<std::pair<std::string, std::string>>{
           {"", "-onnx-define-symbol"},
           {"-input=a.npy", "no -input for the model's input \"b\""},
           {"-input=a.npy -input=b.npy -input=c.npy", "c.npy is one too many"},
           {"-input=a=a.npy -input=a=b.npy", "names \"a\" twice"},
           {"-input=a=", "names no file"},
           {"-input=a.npy -input=c=b.npy", "\"c\""},
           {"-input=a.npy -input=absent.npy", "absent.npy: cannot open"},
           {"-input=a.npy -input=ints.npy", "takes f32[2], not i64[2], as its input \"b\""},
           {"-input=b.npy -input=b.npy", "takes f32[rows,2], not f32[2]"},
           {"-input=a.npy -input=b.npy -onnx-define-symbol=rows,4", "takes f32[4,2], not f32[3,2]"},
           {"'-model-input=a,float,[3,3]'", "-model-input: "},
           {"'-model-input=a,real,[3,2]'", "\"real\" is not a type"},
           {"'-model-input=a,float,[-1,2]'", "\"-1\" is not a whole number"},
           {"-model-input=a,3,2", "must be name,type,[dims]"},
           {"-model-input-name=c", "no input \"c\""},
           {"-onnx-define-symbol=rows=3", "must be name,N"},
           {"-onnx-define-symbol=rows,100000000000000", "this machine has"},
           {"-outputs=negated,negated", "twice"},
           {"-iterations=0", "-iterations"},
           {"-output-dir=a.npy", "-output-dir"}})
    expectOneLineError(difference + flags, text);
}

} // namespace
} // namespace ingot
