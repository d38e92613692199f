// utils/gpu-check.sh, with scripts in place of the programs that need a GPU.
#include "tools/ToolTest.h"

namespace ingot {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class GpuCheck : public ToolTest {
protected:
  GpuCheck() : ToolTest("") {
    std::filesystem::copy("../utils/gpu-check.sh", folder.path());
    makeFolder(folder / "bin");
    pretend("model-runner", "echo 'CUDA           0  Some GPU'");
  }

  void pretend(const std::string &program, const std::string &commands) const {
    folder.write("bin/" + program, "#!/bin/sh\n" + commands + '\n');
  }

  Result check(const std::string &arguments) const {
    return shell("chmod +x bin/* && ./gpu-check.sh " + arguments);
  }
};

TEST_F(GpuCheck, AWarningFailsAsAnErrorDoes) {
  pretend("gpu-kernel-check", R"(case "$*" in
    *-list) echo right wrong rejected ;;
    *=wrong) exit 1 ;;
    *=rejected) echo 'W20260101 10:00:00.0 1 Chooser.cpp:1] wgmma is not used' >&2 ;;
  esac)");
  Result result = check("kernels");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.out, ContainsRegex("ok +right"));
  EXPECT_THAT(result.out, HasSubstr("FAILED wrong: exit status 1"));
  EXPECT_THAT(result.out, ContainsRegex("FAILED rejected: a warning\n.*wgmma is not used"));
}

TEST_F(GpuCheck, PrintsMediansBesideTheTargets) {
  pretend("resnet-bench", R"(case "$*" in *-tune*) ms=0.5 ;; *) ms=0.7 ;; esac
    echo "{\"images_per_second\": 30000.2, \"latency_ms\": {\"p50\": $ms}}")");
  pretend("cudnn-baseline", R"(echo >>calls
    echo "{\"images_per_second\": 3.5e4, \"latency_ms\": {\"p50\": $(wc -l <calls)}}")");
  Result result = check("speed");
  EXPECT_EQ(result.status, 0) << result.out << result.err;
  EXPECT_THAT(result.out, ContainsRegex("fp16 +1 ms +0.700 +0.500 +4.000 +0.600 +yes +yes\n"));
  EXPECT_THAT(result.out,
              ContainsRegex("int8 +256 images/s +30000 +30000 +35000 +45000 +NO +NO\n"));

  pretend("cudnn-baseline", "exit 1");
  result = check("-rounds=1 speed");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.out, ContainsRegex("0.500 +failed +0.600 +yes +unknown\n"));
}

TEST_F(GpuCheck, ChecksSmallTransformsAndTimesLargeOnes) {
  pretend("gpu-kernel-check", R"(case "$*" in *-families=fft) echo 'ok length 7' ;; esac)");
  pretend("gpu-fft-check", "echo 'ok 256x256x256'");
  Result result = check("fft");
  EXPECT_EQ(result.status, 0) << result.out << result.err;
  EXPECT_THAT(result.out, ContainsRegex("ok +fft .* 1 cases\nok 256x256x256\n"));

  pretend("gpu-fft-check", "exit 1");
  EXPECT_THAT(check("fft").err, HasSubstr("these checks failed: fft-speed"));
}

TEST_F(GpuCheck, NeedsAGpuAndKnownSections) {
  EXPECT_THAT(check("kernel").err, HasSubstr("unknown argument 'kernel'"));
  pretend("model-runner", "echo 'CUDA        none  there is no driver'");
  Result result = check("");
  EXPECT_EQ(result.status, 1);
  EXPECT_EQ(result.err, "error: there is no driver\n");
}

} // namespace
} // namespace ingot
