#include "BundleTest.h"
#include "GPU/Nvrtc.h"
#include "Runtime/BundleLoader.h"
#include "Runtime/Gpu/GpuKernel.h"
#include "Runtime/Gpu/StoredKernels.h"
#include "Testing/Spectra.h"

namespace ingot {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class GpuBundle : public BundleTest {
protected:
  void write(Function function) const {
    compileBundle(std::move(function), {.backend = "OpenCL"}, {}).write(folder / "out");
  }

  std::string files() const { return shell("ls out | xargs").out; }
};

TEST_F(GpuBundle, RunsAsTheInterpreterDoes) {
  Function function = convolutional();
  save("net.ingot", function);
  nlohmann::json report = runForJson("-m net.ingot -backend=OpenCL -emit-bundle=out");
  EXPECT_THAT(report["files"],
              ElementsAre("net.kernels.bin", "net.manifest.json", "net.weights.bin"));

  HostManager host({{"CPU"}, {"OpenCL"}});
  host.addBundle("net", folder / "out", {.replicationCount = 2});
  ASSERT_EQ(shell("truncate -s 0 out/*").status, 0);
  Random random(1);
  ExecutionContext context{.inputs = randomInputs(random, function)};
  host.runNetworkBlocking("net", context);
  EXPECT_EQ(context.device, 1U);
  EXPECT_LT(worstError(context.outputs, evaluateDirectly(function, context.inputs)), 1e-4);
}

TEST_F(GpuBundle, HoldsAFourierTransform) {
  Function function("net");
  Builder b(function);
  b.output("y", b.fft(b.input("z", {ElemKind::Complex64, {3, 20}}), {1}));
  write(std::move(function));

  Random random(1);
  Tensor pairs = randomTensor(random, {ElemKind::F32, {3, 20, 2}});
  ExecutionContext context{.inputs = {{"z", Tensor({ElemKind::Complex64, {3, 20}}, pairs.data())}},
                           .recordKernelTimes = true};
  HostManager host({{"OpenCL"}});
  host.addBundle("net", folder / "out");
  host.runNetworkBlocking("net", context);
  Tensor spectrum(pairs.type(), context.outputs.at("y").data());
  EXPECT_LT(normOfError(spectrum, directSums(pairs, 1, false)), 1e-6);
  EXPECT_THAT(context.kernelTimes, ElementsAre(testing::Field(&KernelTime::method, "5x4")));
}

TEST_F(GpuBundle, HoldsEachArchitectureWithoutAGpu) {
  try {
    gpu::nvrtcVersion();
  } catch (const Error &error) {
    GTEST_SKIP() << error.what();
  }
  save("net.ingot", dense());
  nlohmann::json report =
      runForJson("-m net.ingot -backend=CUDA -gpu-arch=sm_80,sm_90 -emit-bundle=out");
  EXPECT_THAT(report["instruction_sets"], ElementsAre("sm_90", "sm_80"));
  LoadedBundle bundle = loadBundle(folder / "out/net.manifest.json");
  EXPECT_EQ(bundle.backendName, "CUDA");
  const auto &kernel = dynamic_cast<const gpu::GpuKernel &>(*bundle.artifact->steps.at(0).kernel);
  ASSERT_EQ(kernel.candidates.size(), 2U);
  const std::string &image = kernel.candidates[0].launches.at(0).binary->image;
  EXPECT_THAT(image, testing::StartsWith("\177ELF"));
  EXPECT_NE(image, kernel.candidates[1].launches.at(0).binary->image);
  EXPECT_ERROR(HostManager({{"OpenCL"}}).addBundle("net", folder / "out"), "was compiled for CUDA");
}

TEST_F(GpuBundle, RunsOnCudaWithoutNvrtcIfItHasTheArchitecture) {
  save("net.ingot", dense());
  auto onStandIn = [&](int architecture, std::string_view command) {
    return shell(fmt::format("LD_LIBRARY_PATH='" TOOL_FOLDER
                             "/../stand-in' INGOT_STAND_IN_GPUS={} '" TOOL_FOLDER
                             "'/{} -m net.ingot -backend=CUDA",
                             architecture, command));
  };
  ASSERT_EQ(onStandIn(90, "model-compiler -gpu-arch=sm_80 -emit-bundle=out").status, 0);
  Result result = onStandIn(86, "gpu-bundle-check -bundle=out");
  EXPECT_THAT(result.out, HasSubstr("Verification passed")) << result.err;
  result = onStandIn(90, "gpu-bundle-check -bundle=out");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, testing::ContainsRegex("was compiled for sm_80, and .* is sm_90"));
}

TEST_F(GpuBundle, KeepsLibraryCallsAndSharesBinaries) {
  auto binary = std::make_shared<gpu::Binary>(gpu::Binary{"entry", std::string(10000, '\xff')});
  auto kernel = std::make_shared<gpu::GpuKernel>();
  kernel->candidates = {{.library = gpu::LibraryCall{.residual = 3}, .tolerance = 0.5},
                        {.launches = {{binary}, {.binary = binary, .clusterBlocks = 4}}}};
  std::string saved = gpu::saveKernels(Backend::Kernels{kernel, kernel});
  EXPECT_LT(saved.size(), 2 * binary->image.size());

  Backend::Kernels restored = gpu::restoreKernels(saved);
  const auto &candidates = dynamic_cast<const gpu::GpuKernel &>(*restored.at(1)).candidates;
  EXPECT_EQ(candidates.at(0).tolerance, 0.5);
  EXPECT_EQ(candidates.at(0).library.value().residual, 3U);
  EXPECT_FALSE(candidates.at(0).library.value().bias);
  EXPECT_FALSE(candidates.at(1).library);
  EXPECT_EQ(candidates.at(1).launches.at(1).clusterBlocks, 4);
  EXPECT_EQ(candidates.at(1).launches.at(1).binary->image, binary->image);
}

TEST_F(GpuBundle, EachDamagedFileIsNamed) {
  write(convolutional());
  ASSERT_EQ(shell("mv out other").status, 0);
  HostManager host({{"OpenCL"}});
  for (auto [damage, text] : {
           std::pair("cp other/net.kernels.bin out",
                     "net.kernels.bin: is damaged, or from another"),
           {"truncate -s 100 out/net.kernels.bin", "net.kernels.bin: is damaged"},
           {"rm out/net.kernels.bin", "net.kernels.bin: cannot open"},
           {"cp other/net.weights.bin out", "net.weights.bin: is from another build"},
           {"printf x | dd of=out/net.weights.bin bs=1 seek=65 conv=notrunc",
            "net.weights.bin: is damaged"},
           {"sed -i s/OpenCL/CUDA/ out/net.manifest.json", "net.manifest.json: was changed"},
           {"sed -i 's/\"version\":1/&9/' out/net.manifest.json", "has bundle format version 19"},
       }) {
    write(dense());
    ASSERT_EQ(shell(damage).status, 0);
    EXPECT_ERROR(host.addBundle("net", folder / "out"), text);
  }
}

TEST_F(GpuBundle, ReplacesASharedBundleAndIsReplaced) {
  Bundle shared = compileBundle(dense(), {.emitsShared = true}, {});
  shared.write(folder / "out");
  write(dense());
  EXPECT_THAT(files(), testing::Not(HasSubstr("net.so")));
  shared.write(folder / "out");
  EXPECT_EQ(files(), "net.h net.manifest.json net.o net.so net.weights.bin\n");
}

TEST_F(GpuBundle, RefusesWhatIsForTheCpu) {
  save("net.ingot", dense());
  std::string command = "-m net.ingot -emit-bundle=out -backend=OpenCL";
  for (std::string flag : {"-emit-shared", "-emit-main", "-bundle-api=static", "-main-entry-name=f",
                           "-target=aarch64-linux-gnu", "-relocation-model=pic", "-mcpu=x86-64"})
    expectOneLineError(fmt::format("{} {}", command, flag),
                       flag.substr(0, flag.find('=')) + " is for -backend=CPU, not OpenCL");
  expectOneLineError(command + ",CPU", "a bundle is for one of");
  expectOneLineError(command + " -device-id=0", "Unknown command line argument");
  EXPECT_FALSE(std::filesystem::exists(folder / "out"));
}

} // namespace
} // namespace ingot
