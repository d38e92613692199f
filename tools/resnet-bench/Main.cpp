#include "Common/Flags.h"
#include "ResnetBench/Report.h"
#include "ResnetBench/Sweep.h"
#include "ResnetBench/Verify.h"
#include "Support/Files.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <cmath>

namespace ingot {
namespace {

constexpr const char *overview = R"(Times a network through the HostManager.

The default is ResNeXt101-32x4d up to its average pool, in int8 with an fp16 stem.

Example:
  resnet-bench -model=resnet50 -precision=fp32 -numBatches=50 -verify
)";

enum class Precision : uint8_t { Fp32, Fp16, Bf16, Int8 };

Flag<int> numReps("numReps", "Times to compile and run the benchmark (default 1)", cl::init(1));
Flag<int> batchSize("batchSize", "Images in a request (default 1)", cl::init(1));
Flag<int> baseSize("baseSize",
                   "Height and width of the first bin (default 224, or the model's own)",
                   cl::init(224));
Flag<int> numBins("numBins", "Input shapes, each its own network (default 1)", cl::init(1));
Flag<int> stepSize("stepSize", "Pixels that a bin adds to a side (default 10)", cl::init(10));
Flag<int> replicationCount("replicationCount",
                           "Runs of a network that a device takes at once (default 1)",
                           cl::init(1));
Flag<bool> saturateHost("saturateHost", "Copy each network to every device (default true)",
                        cl::init(true));
Flag<bool> fpEverywhere("fpEverywhere", "Quantize nothing");
Flag<bool> dumpDag("dumpDAG", "Write final_graph_<network>.dot here (default true)",
                   cl::init(true));
Flag<int> maxActiveRequests("maxActiveRequests", "Requests that may run at once (default 250)",
                            cl::init(250));
Flag<int> numBatches("numBatches", "Timed requests in all (default 10)", cl::init(10));
Flag<int> numRequesters("numRequesters", "Threads that send requests (default 1)", cl::init(1));
Flag<int> logEvery("logEvery", "Requests between log lines (default 1000)", cl::init(1000));
Flag<int> numCompileThreads("numCompileThreads", "Threads that add networks (default 1)",
                            cl::init(1));
Flag<bool> avgPool("avgPool", "Pool the quantized features (default true)", cl::init(true));
Flag<bool> avgPoolFp("avgPoolFP", "Pool in floating point; needs -avgPool=false");

Flag<Precision> precision("precision", "Short for -fpEverywhere and -convertToFP16",
                          cl::values(clEnumValN(Precision::Fp32, "fp32", "All in fp32"),
                                     clEnumValN(Precision::Fp16, "fp16", "All in fp16"),
                                     clEnumValN(Precision::Bf16, "bf16", "All in bfloat16"),
                                     clEnumValN(Precision::Int8, "int8",
                                                "int8, with an fp32 stem (fp16 on CUDA)")));
Flag<std::string> input("input",
                        "An image, a folder of images or an .npy file (default: seeded data)");
Flag<bool> verify("verify", "Check the answers against the Interpreter");
Flag<std::string> compare("compare", "Compare with what an earlier run printed with -json");

Flag<double> duration("duration", "Seconds to send requests for, in place of -numBatches");
Flag<double> qps("qps", "Send so many requests a second, at random times, without waiting");
Flag<bool> sweep("sweep",
                 "Find the capacity, then the latency at 8 rates, for -duration each (default 5)");
Flag<std::string> chart("chart", "Draw the sweep in this SVG file");
Flag<int> maxQueueSize("maxQueueSize", "Requests that may wait, with -qps or -sweep (default 100)",
                       cl::init(100));
Flag<int> maxBatchSize("maxBatchSize", "Waiting requests that may run as one batch (default 1)",
                       cl::init(1));
Flag<int> maxBatchWaitUs("maxBatchWaitUs",
                         "Microseconds that a request may wait for a fuller batch (default 0)");

void readLoad(BenchOptions &options) {
  constexpr Seconds sweepDuration(5);
  options.sweeps = *sweep;
  if (duration.isGiven())
    options.duration = Seconds(duration.within(1e-3, 1e6));
  else if (*sweep)
    options.duration = sweepDuration;
  if (qps.isGiven())
    options.qps = qps.within(1e-3, 1e6);
  requireFlags(!std::isnan(*duration), "-duration is not a number");
  requireFlags(!std::isnan(*qps), "-qps is not a number");
  options.maxQueueSize = maxQueueSize.within(0, 1'000'000);
  options.shared.context.batching = {
      static_cast<unsigned>(maxBatchSize.within(1, 1024)),
      std::chrono::microseconds(maxBatchWaitUs.within(0, 60'000'000))};

  requireFlags(!(*sweep && qps.isGiven()), "-qps contradicts -sweep, which chooses its rates");
  requireFlags(!*sweep || options.numReps == 1, "-numReps contradicts -sweep, which runs once");
  requireFlags(!(options.duration && numBatches.isGiven()),
               "-numBatches contradicts -duration and -sweep, which run for a time");
  requireFlags(!(options.isOpenLoop() && numRequesters.isGiven()),
               "-numRequesters contradicts -qps and -sweep, whose requests wait for no answer");
  requireFlags(options.isOpenLoop() || !maxQueueSize.isGiven(),
               "-maxQueueSize is for -qps or -sweep");
  requireFlags(*maxBatchSize > 1 || *maxBatchWaitUs == 0,
               "-maxBatchWaitUs needs a -maxBatchSize above 1");
  requireFlags(*sweep || !chart.isGiven(), "-chart is for -sweep");
  requireNotEmpty({&chart});
  if (chart.isGiven())
    withContext("-chart", [] { requireWritable(*chart); });
}

void readPrecision(BenchOptions &options) {
  ModelOptions &shared = options.shared;
  options.quantizes = precision.isGiven() ? *precision == Precision::Int8 : !*fpEverywhere;
  requireFlags(fpEverywhere.given() != options.quantizes, "-fpEverywhere contradicts -precision");
  requireFlags(options.quantizes || shared.profilePath.empty(),
               "-load-profile is for int8, which -precision or -fpEverywhere turns off");
  if (precision.isGiven() && !options.quantizes) {
    bool converts = *precision != Precision::Fp32;
    ElemKind format = *precision == Precision::Bf16 ? ElemKind::BF16 : ElemKind::F16;
    requireFlags(shared.convertToFp16 != !converts, "-convertToFP16 contradicts -precision");
    requireFlags(!shared.fp16Format || (converts && shared.fp16Format == format),
                 "-fp16-format contradicts -precision");
    shared.convertToFp16 = converts;
    if (converts)
      shared.fp16Format = format;
  }
  shared.context.precisionConfig.floatKind = shared.floatKind(
      !precision.isGiven() || shared.devices[0].backendName == "CUDA"); // Tensor cores skip fp32.
}

void readNetwork(BenchOptions &options) {
  requireFlags(!(*avgPool && *avgPoolFp),
               "-avgPool and -avgPoolFP are both true; add -avgPool=false");
  bool pools = *avgPool || *avgPoolFp;
  if (options.shared.model.empty()) {
    options.shared.model = "resnext101";
    options.head = pools ? Head::AveragePool : Head::Features;
  } else {
    requireFlags(pools, "-avgPool=false contradicts -model, whose classifier needs the pool");
    options.head = Head::Classifier;
  }
  if (*avgPoolFp)
    options.shared.context.precisionConfig.keepFloatingPoint.emplace_back("Mean");
}

BenchOptions readFlags() {
  constexpr int mostThreads = 1024;
  BenchOptions options{.shared = readSharedFlags(/*defaultDevices=*/1),
                       .input = *input,
                       .numReps = numReps.within(1, 10'000),
                       .batchSize = batchSize.within(1, 65'536),
                       .baseSize = baseSize.within(1, 16'384),
                       .numBins = numBins.within(1, 256),
                       .stepSize = stepSize.within(1, 16'384),
                       .maxActiveRequests = maxActiveRequests.within(1, 1'000'000),
                       .numBatches = numBatches.within(1, 10'000'000),
                       .numRequesters = numRequesters.within(1, mostThreads),
                       .logEvery = logEvery.within(1, std::numeric_limits<int>::max()),
                       .numCompileThreads = numCompileThreads.within(1, mostThreads),
                       .batchSizeIsGiven = batchSize.isGiven(),
                       .baseSizeIsGiven = baseSize.isGiven()};
  requireFlags(input.given() != "", "-input is empty");
  CompilationContext &context = options.shared.context;
  context.replicationCount = replicationCount.within(1, mostThreads);
  context.saturateHost = *saturateHost;
  context.dumpFinalGraph = *dumpDag;
  if (*dumpDag)
    withContext("-dumpDAG", [] { requireWritable("final_graph.dot"); });
  readLoad(options);
  readPrecision(options);
  readNetwork(options);
  return options;
}

bool run() {
  BenchOptions options = readFlags();
  const ModelOptions &shared = options.shared;
  Json earlier = compare.isGiven() ? readSummary(*compare) : Json();
  Workload workload(options);
  auto print = [&](const std::string &text) {
    if (!shared.json)
      std::fputs(text.c_str(), stdout);
    std::fflush(stdout);
  };

  KernelTimes kernelTimes;
  std::vector<Repetition> repetitions;
  for (int count = 0; count < options.numReps; ++count) {
    repetitions.push_back(runRepetition(workload, kernelTimes));
    print(reportLines(summarize(workload, {&repetitions.back(), 1})));
  }
  Json summary = summarize(workload, repetitions);
  if (options.sweeps)
    print(sweepTable(summary["sweep"] = summarizeSweep(repetitions[0].sweep)));
  if (chart.isGiven())
    writeFileAtomically(*chart, sweepChart(summary["sweep"]));
  if (compare.isGiven()) {
    const Json &result = summary["comparison"] = compareSummaries(summary, earlier);
    print(fmt::format("Against {}: {:.2f}x the images/second, {:.2f}x the median latency\n",
                      *compare, result["throughput_ratio"].get<double>(),
                      result["latency_ratio"].get<double>()));
    if (std::vector<std::string> names = result["different_settings"]; !names.empty())
      print(fmt::format("Settings that differ: {}\n", fmt::join(names, ", ")));
  }
  if (shared.profileLayers)
    print(layerTable(summary["layers"] = kernelTimes.layers(shared)));
  if (!shared.tracePath.empty())
    kernelTimes.writeTrace(shared.tracePath);

  Verdict verdict;
  if (*verify) {
    verdict = verifyAnswers(workload, repetitions);
    summary["verify"] = {{"relative_error", verdict.error},
                         {"tolerance", verdict.tolerance},
                         {"passed", verdict.passed()}};
    print(fmt::format("Verification {}: relative error {:.3g}, tolerance {:g}\n",
                      verdict.passed() ? "passed" : "FAILED", verdict.error, verdict.tolerance));
  }
  if (shared.json)
    std::fputs(jsonText(summary).c_str(), stdout);
  if (!verdict.passed())
    printError("-verify: the answers differ from the Interpreter's");
  return verdict.passed();
}

} // namespace
} // namespace ingot

int main(int argc, char **argv) {
  return ingot::runModelTool(argc, argv, ingot::overview, [] { return ingot::run(); });
}
