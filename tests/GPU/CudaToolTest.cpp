// A tool on the stand-ins, which it finds as it would find the real libraries.
#include "tools/ToolTest.h"

namespace ingot {
namespace {

class CudaTool : public ToolTest {
protected:
  CudaTool() : ToolTest("resnet-bench") {}

  Result runOn(const std::string &gpus) {
    folder.write("net.ingot", "ingot 1\nfunction net { %x = Input : f32[1,3,16,16]  "
                              "%y = MatMul(%x, %x)  output y = %y }");
    return shell("INGOT_STAND_IN_GPUS=" + gpus +
                 " LD_LIBRARY_PATH='" STAND_IN_FOLDER "' '" TOOL_FOLDER "/resnet-bench' "
                 "-backend=CUDA -model=net.ingot -precision=fp16 -verify -profile-layers");
  }
};

TEST_F(CudaTool, RunsAndVerifiesOnTensorCores) {
  Result result = runOn("80");
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_THAT(result.out, testing::ContainsRegex("Stand-in sm_80.* mma .*Verification passed"));
}

TEST_F(CudaTool, FailsWithoutADevice) {
  Result result = runOn("");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, testing::HasSubstr("CUDA: there is no device"));
}

} // namespace
} // namespace ingot
