// The tools on OpenCL, alone and beside the CPU.
#include "Formats/Npy.h"
#include "Tensor/Compare.h"
#include "Tensor/RandomTensor.h"
#include "ingot/Builder.h"
#include "tools/ToolTest.h"

namespace ingot {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class GpuFlags : public ToolTest {
protected:
  GpuFlags() : ToolTest("model-runner") {}

  /// Three layers with 262 kB of weights each, between tensors of 33 kB.
  void SetUp() override {
    Random random(1);
    Function function("layers");
    Builder b(function);
    Value x = b.input("x", {ElemKind::F32, {32, 256}});
    for (const char *name : {"first", "second", "third"})
      x = b.name(
          name, b.relu(b.matmul(x, b.constant(randomTensor(random, {ElemKind::F32, {256, 256}})))));
    b.output("y", x);
    Module module;
    module.addFunction(std::move(function));
    folder.write("layers.ingot", toText(module));
  }

  /// Runs the layers, and expects the Interpreter's answer.
  Result runLayers(const std::string &flags) {
    Result result = run(layers + flags + " -output-dir=actual");
    EXPECT_EQ(result.status, 0) << flags << '\n' << result.err;
    EXPECT_EQ(run(layers + "-backend=Interpreter -output-dir=expected").status, 0);
    EXPECT_LT(relativeError(readNpy(folder / "actual/output_0.npy"),
                            readNpy(folder / "expected/output_0.npy")),
              1e-5)
        << flags;
    return result;
  }

  Result runOther(const std::string &toolAndFlags) const {
    return shell("'" TOOL_FOLDER "'/" + toolAndFlags);
  }

  const std::string layers = "-m layers.ingot ";
};

TEST_F(GpuFlags, ListsEveryBackend) {
  nlohmann::json backends = runForJson("-list-devices");
  for (const char *name : {"CPU", "OpenCL", "Interpreter"})
    EXPECT_GT(backends[name]["devices"].at(0)["memory_bytes"], 0) << name;

  Result result = shell("mkdir none && CUDA_VISIBLE_DEVICES= OCL_ICD_VENDORS=none '" TOOL_FOLDER
                        "/resnet-bench' -list-devices");
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.out, ContainsRegex("CPU +0  "));
  EXPECT_THAT(result.out, ContainsRegex("CUDA +none  CUDA: "));
  EXPECT_THAT(result.out, ContainsRegex("OpenCL +none  OpenCL: there is no "));
}

TEST_F(GpuFlags, RefusesWhatIsForAnotherBackend) {
  for (auto [flags, text] : {
           std::pair("-gpu-kernels=plain", "-gpu-kernels is for -backend=CUDA or OpenCL, not CPU"),
           {"-gpu-memory=1", "-gpu-memory is for"},
           {"-device-id=0", "-device-id is for"},
           {"-dump-gpu-source -backend=Interpreter", "-dump-gpu-source is for"},
           {"-backend=OpenCL -gpu-arch=sm_90", "-gpu-arch is for -backend=CUDA, not OpenCL"},
           {"-backend=OpenCL,CPU -allow-tf32", "-allow-tf32 is for -backend=CUDA, not OpenCL,CPU"},
           {"-backend=OpenCL -tune", "-tune is for -backend=CPU or CUDA"},
           {"-backend=OpenCL -mcpu=x86-64", "-mcpu is for -backend=CPU, not OpenCL"},
           {"-backend=CUDA -cpu-memory=1", "-cpu-memory is for"},
           {"-backend=OpenCL,", "there is no backend \"\""},
           {"-backend=CPU,CPU", "names CPU twice"},
           {"-backend=OpenCL -device-id=99", "there is no OpenCL device 99"},
           {"-backend=OpenCL -num-devices=200", "there is no OpenCL device"},
           {"-backend=OpenCL -device-id=0 -num-devices=2", "contradicts -device-id"},
       })
    expectOneLineError(layers + flags, text);
}

TEST_F(GpuFlags, NothingMovesToTheCpuInSilence) {
  Result result =
      shell("CUDA_VISIBLE_DEVICES= '" TOOL_FOLDER "/model-runner' -backend=CUDA " + layers);
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, HasSubstr("error: CUDA: "));

  result = run(layers + "-backend=OpenCL -gpu-memory=500");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, HasSubstr("on OpenCL device 0, which has 500.0 kB free"));

  EXPECT_THAT(runLayers("-backend=OpenCL,CPU -gpu-memory=500").err,
              ContainsRegex("runs on CPU device 0, because it needs .* on OpenCL device 0"));
}

TEST_F(GpuFlags, ShowsTheSourceAndTheKernelTimes) {
  EXPECT_THAT(runLayers("-backend=OpenCL -dump-gpu-source").out, HasSubstr("get_local_id"));
  nlohmann::json rows = runForJson(layers + "-backend=OpenCL -profile-layers")["layers"];
  ASSERT_EQ(rows.size(), 3U);
  EXPECT_GT(rows[2]["ms"], 0);
  EXPECT_TRUE(rows[2]["peak_gflops"].is_null());
}

TEST_F(GpuFlags, SplitsANetworkBetweenGpuAndCpu) {
  std::string both = "-backend=OpenCL,CPU -dump-partition ";
  EXPECT_THAT(runLayers(both + "-partition-placement=first=0,second=1,third=0").out,
              ContainsRegex("0 +OpenCL device 0 .*\"first\"\n"
                            " +1 +CPU device 0 .*\"second\"\n"
                            " +2 +OpenCL device 0 .*\"third\"\n"));
  std::string plan = runLayers(both + "-gpu-memory=780 -cpu-memory=500").out;
  EXPECT_THAT(plan, ContainsRegex("OpenCL device 0 +2 "));
  EXPECT_THAT(plan, ContainsRegex("CPU device 0 +1 "));
}

// Two layers' weights and a temporary take 557 kB, their input and output 66 kB, and the kernels'
// scratch memory 131 kB.
TEST_F(GpuFlags, SplitsANetworkOverGpusByTheirMemory) {
  std::string gpus = "-backend=OpenCL -device-id=0,0,0 -dump-partition ";
  EXPECT_THAT(runLayers(gpus + "-gpu-memory=700").out, ContainsRegex("2 +OpenCL device 0 +1 "));
  EXPECT_THAT(runLayers(gpus + "-gpu-memory=780").out, Not(ContainsRegex("2 +OpenCL device")));
}

TEST_F(GpuFlags, ResnetBenchCalibratesAndNamesTheGpu) {
  Random random(1);
  Function function("tiny");
  Builder b(function);
  Value x = b.transpose(b.input("x", {ElemKind::F32, {1, 3, 8, 8}}), {0, 2, 3, 1});
  b.output("y", b.conv(x, b.constant(randomTensor(random, {ElemKind::F32, {8, 3, 3, 3}}))));
  Module module;
  module.addFunction(std::move(function));
  folder.write("tiny.ingot", toText(module));

  Result result =
      runOther("resnet-bench -m tiny.ingot -backend=OpenCL -precision=int8 -numBatches=4 "
               "-numRequesters=2 -replicationCount=2 -verify -json");
  ASSERT_EQ(result.status, 0) << result.err;
  auto report = nlohmann::json::parse(result.out);
  EXPECT_EQ(report["verify"]["passed"], true);
  EXPECT_EQ(report["machine"]["gpu"], runForJson("-list-devices")["OpenCL"]["devices"][0]["name"]);
  EXPECT_FALSE(report["machine"].contains("instruction_set"));
}

TEST_F(GpuFlags, TheKernelCheckRunsOneFamily) {
  Result result = runOther("gpu-kernel-check -backend=OpenCL -families=movement");
  EXPECT_EQ(result.status, 0) << result.out;
  EXPECT_THAT(result.out, ContainsRegex("ok +movement +concat i32"));
  EXPECT_THAT(runOther("gpu-kernel-check -backend=OpenCL -families=cudnn").err,
              HasSubstr("OpenCL has no family \"cudnn\""));
}

TEST_F(GpuFlags, TheFftCheckTimesEachAxis) {
  Result result = runOther("gpu-fft-check -backend=OpenCL -shapes=6x20,9999x9999x9999");
  EXPECT_EQ(result.status, 0) << result.out << result.err;
  EXPECT_THAT(result.out, ContainsRegex("ok +6x20: .*copy .*axis 1 .*% +5x4\n.*axis 0 .*% +6\n"
                                        "skipped +9999x"));
  EXPECT_THAT(runOther("gpu-fft-check -backend=OpenCL -shapes=6x0").err,
              HasSubstr("-shapes: \"6x0\" is not"));
}

} // namespace
} // namespace ingot
