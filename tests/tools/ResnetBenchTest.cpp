#include "Formats/Npy.h"
#include "ResnetBench/Sweep.h"
#include "ResnetBench/Verify.h"
#include "tools/ToolTest.h"

namespace ingot {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

const std::string small = "-model=resnet18 -baseSize=33 -numBatches=3 ";

class ResnetBench : public ToolTest {
protected:
  ResnetBench() : ToolTest("resnet-bench") {}
};

TEST_F(ResnetBench, TheDefaultNetworkPrintsGlowsLinesAndItsGraph) {
  Result result = run("-baseSize=32 -numBatches=2 -logEvery=2 -verify -dump-graph");
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.out, ContainsRegex("Total runtime: [0-9]+ms\n"
                                        "Avg requests/second: [0-9]+\\.[0-9][0-9]\n"
                                        "Avg images/second: [0-9]+\\.[0-9][0-9]\n"
                                        "Avg runtime per request [0-9]+\\.[0-9]ms\n"
                                        "numBins: 1\nbaseSize: 32x32\nbatchSize: 1\nstepSize: 10\n"
                                        "replicationCount: 1\nnumDevices: 1\nnumRequesters: 1\n"
                                        "compilation time: [0-9]+ms\nLatency p50"));
  EXPECT_THAT(result.out, ContainsRegex("Conv[^\n]*: f16.1,16,16,64. @conv1"));
  EXPECT_THAT(result.out, ContainsRegex("MaxPool[^\n]*: f16"));
  EXPECT_THAT(result.out, ContainsRegex("groups=32[^\n]*: i32[^\n]*@layer3.22.conv2"));
  EXPECT_THAT(result.out, ContainsRegex("ReduceSum[^\n]*: i32.1,1,1,2048. @avgpool"));
  EXPECT_THAT(result.out, HasSubstr("Verification passed"));
  EXPECT_THAT(result.err, HasSubstr("Finished 2 of 2 requests"));
  EXPECT_THAT(readFile(folder / "final_graph_resnext101_32x32.dot"), HasSubstr("digraph"));
}

TEST_F(ResnetBench, ThePoolFlagsDoWhatTheySay) {
  std::string flags = "-baseSize=8 -dump-graph -backend=Interpreter -numBatches=1 -avgPool=false ";
  EXPECT_THAT(run(flags + "-precision=fp32").out,
              testing::AllOf(HasSubstr("Total"), Not(HasSubstr("ReduceSum"))));
  EXPECT_THAT(run(flags + "-m resnet18 -avgPoolFP").out, ContainsRegex("ReduceSum[^\n]*: f32"));
}

TEST_F(ResnetBench, ABuiltInNetworkBringsItsOwnSizeAndStem) {
  Result result = run("-m inception_v3 -precision=int8 -numBatches=1 -dump-graph");
  EXPECT_THAT(result.out, HasSubstr("baseSize: 299x299"));
  EXPECT_THAT(result.out, ContainsRegex("Conv[^\n]*: f32[^\n]*@Conv2d_2b_3x3.conv"));
  EXPECT_THAT(result.out, ContainsRegex("Conv[^\n]*: i32[^\n]*@Conv2d_3b_1x1.conv"));
}

TEST_F(ResnetBench, OneProfileServesBinsWithAndWithoutAnAdaptivePool) {
  Result result = run("-m alexnet -precision=int8 -baseSize=223 -numBins=2 -stepSize=32");
  EXPECT_EQ(result.status, 0) << result.err;
}

TEST_F(ResnetBench, FlagsFixAnOnnxFilesOpenDimensions) {
  nlohmann::json json = runForJson("-m " + fixture("open_means.onnx") +
                                   "-batchSize=3 -baseSize=8 -numBins=2 -verify");
  EXPECT_EQ(json["config"]["inputShape"], nlohmann::json({3, 3, 8, 8}));
  EXPECT_EQ(json["verify"]["passed"], true);
}

TEST_F(ResnetBench, AFixedShapeHoldsUnlessAFlagDisagrees) {
  std::string model = "-m " + fixture("fixed_means.onnx");
  EXPECT_THAT(run(model + "-verify").out, HasSubstr("baseSize: 4x6\nbatchSize: 2\n"));
  nlohmann::json json = runForJson(model + "-precision=fp32");
  EXPECT_DOUBLE_EQ(json["images_per_second"], 2 * json["requests_per_second"].get<double>());
  expectOneLineError(model + "-batchSize=1", "takes f32[2,3,4,6], not f32[1,3,4,6]");
  expectOneLineError(model + "-baseSize=4", "takes f32[2,3,4,6], not f32[2,3,4,4]");
}

TEST_F(ResnetBench, EachPrecisionAndLibraryVerifies) {
  for (const char *flags :
       {"-precision=fp32", "-precision=fp16", "-precision=bf16", "-precision=int8",
        "-fpEverywhere -convertToFP16=false -cpu-kernels=onednn"}) {
    nlohmann::json json = runForJson(small + flags + " -verify -dumpDAG=false");
    EXPECT_LE(json["verify"]["relative_error"], json["verify"]["tolerance"]) << flags;
  }
  EXPECT_FALSE(std::filesystem::exists(folder / "final_graph_resnet18_33x33.dot"));
}

TEST_F(ResnetBench, BinsDevicesAndRequestersRunExactlyTheRequestsAskedFor) {
  nlohmann::json json = runForJson(
      "-m resnet18 -precision=fp32 -baseSize=17 -stepSize=3 -numBins=4 -batchSize=3 -numBatches=7 "
      "-numDevices=2 -replicationCount=2 -numRequesters=3 -numCompileThreads=2 -numThreads=3 "
      "-verify "
      "-profile-layers -trace-path=trace.json -dump-ir");
  EXPECT_EQ(json["requests"], 7);
  EXPECT_EQ(json["verify"]["passed"], true);
  EXPECT_EQ(json["config"]["numThreads"], 3);
  EXPECT_DOUBLE_EQ(json["images_per_second"], 3 * json["requests_per_second"].get<double>());
  EXPECT_LE(json["latency_ms"]["min"], json["latency_ms"]["p99"]);
  EXPECT_GT(json["layers"][1]["gflops"], 0);
  EXPECT_GT(json["layers"][1]["peak_gflops"], 0);
  EXPECT_TRUE(json["layers"][0]["peak_gflops"].is_null());

  std::map<std::string, int> requests;
  for (nlohmann::json trace = nlohmann::json::parse(readFile(folder / "trace.json"));
       const nlohmann::json &event : trace["traceEvents"])
    requests[event["args"]["network"]] += event["name"] == "fc";
  EXPECT_EQ(requests, (std::map<std::string, int>{{"resnet18_17x17", 2},
                                                  {"resnet18_17x20", 2},
                                                  {"resnet18_20x17", 2},
                                                  {"resnet18_17x23", 1}}));
}

TEST_F(ResnetBench, AnswersHoldOnTwoNumaNodesAndOneDeviceStaysTheDefault) {
  setenv("HWLOC_SYNTHETIC", "node:2 core:2 pu:2", 1);
  std::string flags = small + "-precision=fp32 -numRequesters=2 -verify -pin-threads -spin-us=0";
  nlohmann::json spanning = runForJson(flags);
  nlohmann::json split = runForJson(flags + " -numDevices=2");
  unsetenv("HWLOC_SYNTHETIC");
  EXPECT_EQ(spanning["config"]["numDevices"], 1);
  EXPECT_EQ(spanning["verify"]["passed"], true);
  EXPECT_EQ(split["verify"]["passed"], true);
}

TEST_F(ResnetBench, RepeatsAndCompares) {
  folder.write(
      "old.json",
      R"({"images_per_second": 1e9, "latency_ms": {"p50": 1}, "config": {"batchSize": 9}})");
  std::string out = run(small + "-precision=fp32 -numReps=2 -compare=old.json").out;
  EXPECT_THAT(out,
              ContainsRegex("Total runtime.*Total runtime.*0.00x the images.*differ: batchSize\n"));
}

TEST_F(ResnetBench, BadInputGetsOneLine) {
  for (std::string flag : {"numReps", "batchSize", "baseSize", "numBins", "stepSize",
                           "replicationCount", "num-devices", "maxActiveRequests", "numBatches",
                           "numRequesters", "logEvery", "numCompileThreads", "num-threads"})
    for (const char *value : {"=0", "=-1", "=99999999999", "=many"})
      expectOneLineError("-" + flag + value, "-" + flag);
  folder.write("cut.safetensors", readFile("Ops/fixtures/pytorch.safetensors").substr(0, 3000));
  for (const auto &[flags, text] : std::initializer_list<std::pair<std::string, std::string>>{
           {"-m resnet18 -batchSize=60000 -baseSize=4000", "-batchSize=60000"},
           {"-numDevices=0", "-numDevices"},
           {"-spin-us=-1", "-spin-us must lie between 0 and"},
           {"-duration=0", "-duration must lie between"},
           {"-duration=nan", "-duration is not a number"},
           {"-qps=-1", "-qps must lie between"},
           {"-qps=nan", "-qps is not a number"},
           {"-duration=1 -numBatches=5", "-numBatches contradicts"},
           {"-qps=5 -numRequesters=2", "-numRequesters contradicts"},
           {"-qps=5 -sweep", "-qps contradicts"},
           {"-sweep -numReps=2", "-numReps contradicts"},
           {"-chart=c.svg", "-chart is for -sweep"},
           {"-sweep -chart=absent/c.svg", "cannot write"},
           {"-maxQueueSize=5", "is for -qps or -sweep"},
           {"-maxBatchSize=0", "-maxBatchSize must lie between"},
           {"-maxBatchWaitUs=5", "needs a -maxBatchSize"},
           {"-avgPoolFP", "both true"},
           {"-m resnet18 -avgPool=false", "contradicts -model"},
           {"-precision=int8 -fpEverywhere", "contradicts -precision"},
           {"-precision=fp32 -convertToFP16", "contradicts -precision"},
           {"-precision=fp16 -fp16-format=bfloat16", "contradicts -precision"},
           {"-precision=int4", "int4"},
           {"-threads=2", "-threads"},
           {"-model=resnet51", "\"resnet51\" is neither"},
           {"-model=overfeat -baseSize=224", "231 to 262 pixels a side, not 224x224"},
           {"-backend=TPU", "no backend \"TPU\""},
           {"-backend=Interpreter -cpu-kernels=xsmm", "is for -backend=CPU"},
           {"-weights=absent", "absent: cannot open"},
           {"-weights=cut.safetensors", "cut.safetensors: "},
           {"-trace-path=absent/trace.json", "cannot write"},
           {"-compare=cut.safetensors", "is not what resnet-bench -json prints"},
           {small + "-input=cut.safetensors", "is not a JPEG"},
           {small + "-precision=fp32 -cpu-memory=1000", "which has 1.0 MB free"}})
    expectOneLineError(flags, text);
}

class Load : public ResnetBench {
protected:
  std::string tiny = "-m " + fixture("open_means.onnx") + "-baseSize=8 -precision=fp32 -verify ";
};

TEST_F(Load, ADurationTakesThePlaceOfACount) {
  nlohmann::json json = runForJson(tiny + "-duration=0.2 -numRequesters=2");
  EXPECT_GE(json["total_ms"], 200);
  EXPECT_EQ(json["runs"], json["requests"]);
  EXPECT_EQ(json["refused"], 0);
}

TEST_F(Load, ArrivalsAreSeededAndHaveTheRate) {
  std::string flags = tiny + "-qps=5000 -duration=0.2 -numBins=2 -maxQueueSize=2000";
  nlohmann::json json = runForJson(flags);
  EXPECT_NEAR(json["requests"].get<double>(), 1000, 4 * std::sqrt(1000));
  EXPECT_EQ(json["refused"], 0);
  EXPECT_EQ(runForJson(flags)["requests"], json["requests"]);
}

TEST_F(Load, TheExcessIsRefusedAndCounted) {
  std::string flags = "-m resnet18 -baseSize=33 -precision=fp32 -backend=Interpreter -qps=1e6 "
                      "-numBatches=500 -maxQueueSize=1";
  nlohmann::json json = runForJson(flags);
  EXPECT_GT(json["refused"], 0);
  EXPECT_EQ(json["requests"].get<int>() + json["refused"].get<int>(), 500);
  EXPECT_THAT(run(flags).out, ContainsRegex("Refused: [0-9]+ of 500 requests"));
}

TEST_F(Load, RequestsRunInBatches) {
  std::string flags = tiny + "-qps=1000 -numBatches=8 -maxBatchSize=4 -maxBatchWaitUs=500000";
  EXPECT_THAT(run(flags).out,
              testing::AllOf(HasSubstr("Avg requests/run: 4.00"), HasSubstr("passed")));
}

TEST_F(Load, ASweepSurroundsTheCapacity) {
  nlohmann::json json = runForJson(tiny + "-sweep -duration=0.02 -chart=c.svg");
  double capacity = json["requests_per_second"];
  ASSERT_EQ(json["sweep"].size(), 8U);
  EXPECT_DOUBLE_EQ(json["sweep"].front()["qps"], 0.2 * capacity);
  EXPECT_DOUBLE_EQ(json["sweep"].back()["qps"], 2 * capacity);
  EXPECT_THAT(readFile(folder / "c.svg"), HasSubstr("<polyline"));
}

TEST_F(Load, TheInputMayBeAnArray) {
  writeNpy(folder / "x.npy", Tensor::fromValues({ElemKind::F32, {1, 3, 1, 1}}, {1, 2, 3}));
  EXPECT_EQ(run("-m " + fixture("open_means.onnx") + "-baseSize=1 -input=x.npy").status, 0);
  expectOneLineError(tiny + "-input=x.npy", "must hold f32[1,3,8,8], not f32[1,3,1,1]");
}

TEST(Sweep, TheTableAndTheChartShowThePoints) {
  std::vector<Measurement> points = {
      {.offeredRate = 40, .totalMs = 1000, .requests = 40, .latenciesMs = {1, 10}},
      {.offeredRate = 90, .totalMs = 2000, .requests = 140, .refused = 7, .latenciesMs = {10, 10}}};
  Json sweep = summarizeSweep(points);
  EXPECT_THAT(sweepTable(sweep), ContainsRegex("90.00 +70.00 +7 +10.000 +10.000\n"));
  // 80 requests a second span x from 60 to 610, and 1 to 100 ms span y from 350 to 35.
  EXPECT_THAT(sweepChart(sweep), HasSubstr("points=\"335.0,350.0 541.2,192.5 "));
}

TEST(Tally, KeepsAUniformSampleOfBoundedSize) {
  BenchOptions options{.shared = {.model = "resnet18"}, .logEvery = 1 << 30};
  Workload workload(options);
  HostManager host;
  KernelTimes times;
  Tally tally(workload, host, times);
  ExecutionContext context;
  constexpr int64_t count = 4 * Tally::mostLatencies;
  for (int64_t number = 0; number < count; ++number)
    tally.addAnswer(number, 0, std::chrono::milliseconds(number), context);
  Measurement result = tally.finish();
  EXPECT_EQ(result.requests, count);
  EXPECT_EQ(std::ssize(result.latenciesMs), Tally::mostLatencies);
  EXPECT_NEAR(percentile(result.latenciesMs, 50) / count, 0.5, 0.01);
}

TEST_F(ResnetBench, HelpShowsOnlyItsOwnFlags) {
  std::string help = run("-help").out;
  EXPECT_THAT(help, testing::AllOf(HasSubstr("Example"), HasSubstr("numRequesters")));
  EXPECT_LT(std::ranges::count(help, '\n'), 130);
}

TEST(Verify, FailsOnAWrongResult) {
  BenchOptions options{.shared = {.model = "resnet18"},
                       .baseSize = 16,
                       .numBins = 2,
                       .numBatches = 2,
                       .baseSizeIsGiven = true};
  Workload workload(options);
  KernelTimes times;
  std::vector<Repetition> repetitions = {runRepetition(workload, times)};
  EXPECT_TRUE(verifyAnswers(workload, repetitions).passed());

  float &element = repetitions[0].answers.back().outputs.at("output").elements<float>()[7];
  for (float wrong : {element + 0.1F, NAN}) {
    element = wrong;
    EXPECT_FALSE(verifyAnswers(workload, repetitions).passed());
  }
}

TEST(Percentile, IsTheNearestRank) {
  std::vector<double> samples = {9, 1, 8, 2, 7, 3, 6, 4, 5, 10};
  EXPECT_EQ(latencySummary(samples),
            Json({{"min", 1.0}, {"p50", 5.0}, {"p90", 9.0}, {"p99", 10.0}}));
}

} // namespace
} // namespace ingot
