#include "Testing/Ranks.h"
#include "ToolTest.h"

namespace ingot {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using Json = nlohmann::json;

class FftBench : public ToolTest {
protected:
  FftBench() : ToolTest("fft-bench") {}
};

TEST_F(FftBench, ReportsARoundTripOnSlabs) {
  Json json = runForJson("--cube_size=12 --batch_size=2 --mesh_shape=b1:2 --layout=nx:b1,tny:b1 "
                         "--iterations=3 --verify");
  EXPECT_THAT(json["max_error"].get<double>(), testing::AllOf(testing::Gt(0), testing::Lt(1e-5)));
  EXPECT_THAT(json["spectrum_error"].get<double>(),
              testing::AllOf(testing::Gt(0), testing::Lt(1e-6)));
  EXPECT_EQ(json["all_to_alls"], 2);
  // Half of the complex field, each way.
  EXPECT_EQ(json["bytes_exchanged"], 2 * 12 * 12 * 12 * 8);
  double operations = 2 * 10 * 1728 * std::log2(1728);
  EXPECT_NEAR(json["gflops"].get<double>() * json["latency_ms"]["p50"].get<double>(),
              operations / 1e6, 1e-6);
  for (const char *key : {"arithmetic_ms", "exchange_ms", "peak_rss_bytes"})
    EXPECT_GT(json[key], 0) << key;
}

TEST_F(FftBench, PrintsTextAndCompletesALayout) {
  Result result = run("--volume=5,7,37 --complex_field --mesh_shape=a:2 --layout=NY=a --verify "
                      "--backend=Interpreter -profile-layers");
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_THAT(result.out, ContainsRegex("5x7x37 of complex64.*layout ny:a,tnz:a\n.*Exchange.*"
                                        "Max error.*spectrum.*in exchange.*in 2 all-to-alls"));
}

TEST_F(FftBench, ABatchThatIsTooLargeRunsInChunks) {
  const std::string flags =
      "--cube_size=32 --batch_size=23 --mesh_shape=b1:2 --device_memory=1 --iterations=1 ";
  Json json = runForJson(flags);
  EXPECT_GT(json["config"]["batch_chunks"], 3);
  EXPECT_LT(json["max_error"], 1e-5);
  EXPECT_EQ(json["bytes_exchanged"], 23 * 32 * 32 * 32 * 8);
  Json plan = runForJson(flags + "--plan-only");
  EXPECT_EQ(plan["bytes_exchanged"], json["bytes_exchanged"]);
  EXPECT_LE(plan["devices"][0]["memory_bytes"], 1 << 20);
}

TEST_F(FftBench, PlansTheReferenceSize) {
  Result result = run("--cube_size=512 --batch_size=128 --mesh_shape=b1:32 --plan-only");
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_THAT(result.out,
              ContainsRegex("\n +31 +[0-9.]+ GB +8.3 GB\nExchanged: 266287972352 bytes"));
}

TEST_F(FftBench, WarnsOfALayoutThatGathers) {
  const std::string flags = "--cube_size=8 --plan-only ";
  EXPECT_THAT(run(flags + "--mesh_shape=a:2,b:2,c:2 --layout=nx:a,ny:b,nz:c").err,
              HasSubstr("devices gather"));
  EXPECT_EQ(run(flags + "--mesh_shape=a:2,b:1,c:2 --batch_size=2").err, "");
}

TEST_F(FftBench, BadFlagsGetOneLine) {
  expectOneLineError("--cube_size=0", "-cube_size must lie between");
  expectOneLineError("--volume=4,4", "--volume needs three sizes");
  expectOneLineError("--cube_size=4 --volume=4,4,4", "not both");
  expectOneLineError("--layout=", "-layout is empty");
  expectOneLineError("--mesh_shape=b1:2 --layout=batch:b1",
                     "\"batch\" of \"field\" has the size 1");
  expectOneLineError("--mesh_shape=b1:4 --device_num=2", "does not fit 1 rank with --device_num=2");
  expectOneLineError("--cube_size=16000000", "does not fit in any memory");
  expectOneLineError("--model=resnet50", "Unknown command line argument");
}

class FftBenchOnRanks : public FftBench {
protected:
  void SetUp() override {
    if (shell("command -v mpirun").status != 0)
      GTEST_SKIP() << "mpirun is not installed";
  }

  Result runOn(int ranks, const std::string &flags) const {
    return shell(
        fmt::format("{} '{}/fft-bench' {} </dev/null", mpirunFor(ranks), TOOL_FOLDER, flags));
  }
};

TEST_F(FftBenchOnRanks, PencilsMoveWhatThePlanSays) {
  const std::string flags = "--volume=13,10,9 --mesh_shape=b1:3,b2:2 --exchange_chunks=2 ";
  Result result = runOn(6, flags + "--backend=Interpreter --verify -json");
  ASSERT_EQ(result.status, 0) << result.err;
  Json json = Json::parse(result.out);
  EXPECT_LT(json["spectrum_error"], 1e-6);
  EXPECT_EQ(json["all_to_alls"], 4);
  EXPECT_EQ(json["bytes_exchanged"], runForJson(flags + "--plan-only")["bytes_exchanged"]);
}

TEST_F(FftBenchOnRanks, AMistakeIsReportedOnce) {
  for (auto [flags, text] : {std::pair("--layout=nw:b1", "no dimension \"nw\""),
                             {"--layout=nx:b2", "no mesh axis \"b2\""},
                             {"--layout=nx:b1,ny:b1", "two dimensions of \"field\""},
                             {"--mesh_shape=b1:2", "does not fit 3 ranks"},
                             {"--cube_size=16384", "does not fit in memory"},
                             {"--cube=8", "Unknown command line argument"}}) {
    Result result = runOn(3, flags);
    EXPECT_EQ(result.status, 1) << flags;
    EXPECT_THAT(result.err, HasSubstr(text));
    EXPECT_EQ(result.err.find("error: "), result.err.rfind("error: ")) << result.err;
  }
}

} // namespace
} // namespace ingot
