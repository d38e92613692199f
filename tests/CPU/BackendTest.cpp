#include "CPU/CpuBackend.h"
#include "Compiler/Compile.h"
#include "Testing/Expectations.h"
#include "Testing/Networks.h"
#include "Testing/ScratchFolder.h"

#include <sstream>

namespace ingot::cpu {
namespace {

using enum ElemKind;
using testing::HasSubstr;

Function pointwise(ElemKind kind, int layers = 1) {
  Function function("f");
  Builder b(function);
  Random random(1);
  Value x = b.input("x", {kind, {48, 64}});
  for (int layer = 0; layer < layers; ++layer) {
    Value weights = b.constant(randomTensor(random, {kind == U8 ? I8 : kind, {64, 64}}));
    b.output(std::to_string(layer), b.matmul(x, weights));
  }
  return function;
}

/// Compiles and links, which needs no processor that can run the code.
std::string assemblyFor(const CpuConfig &config, const Function &function) {
  std::ostringstream assembly;
  compile(function,
          *makeCpuBackend(describeTarget(config), {.kernels = CpuKernels::Generated},
                          {.assembly = &assembly}),
          {});
  return assembly.str();
}

#if defined(__x86_64__)

TEST(Target, EachInstructionSetCompilesToItsInstructions) {
  auto uses = [](const char *instruction, const char *registers) {
    return testing::ContainsRegex(fmt::format("{}[^\n]*%{}", instruction, registers));
  };
  EXPECT_THAT(assemblyFor({"x86-64"}, pointwise(F32)), uses("\tmulps", "xmm"));
  EXPECT_THAT(assemblyFor({"x86-64-v3"}, pointwise(F32)), uses("vfmadd231ps", "ymm"));
  EXPECT_THAT(assemblyFor({"x86-64-v3"}, pointwise(F16)), uses("vcvtph2ps", "ymm"));
  EXPECT_THAT(assemblyFor({"x86-64-v3"}, pointwise(U8)), uses("vpmaddwd", "ymm"));
  EXPECT_THAT(assemblyFor({"alderlake"}, pointwise(U8)), uses("vpdpbusd", "ymm"));
  EXPECT_THAT(assemblyFor({"x86-64-v4"}, pointwise(F32)), uses("vfmadd231ps", "zmm"));
  EXPECT_THAT(assemblyFor({"x86-64-v4"}, pointwise(U8)), uses("vpmaddwd", "zmm"));
  EXPECT_THAT(assemblyFor({"cascadelake"}, pointwise(U8)), uses("vpdpbusd", "zmm"));
  EXPECT_THAT(assemblyFor({"cooperlake"}, pointwise(BF16)), uses("vdpbf16ps", "zmm"));
}

TEST(Target, FollowsTheFeatureBits) {
  EXPECT_EQ(describeTarget({"sapphirerapids"}).name, "AVX-512 VNNI bf16 + AMX int8 bf16 fp32");
  EXPECT_EQ(describeTarget({"sapphirerapids", "-amx-bf16"}).name, "AVX-512 VNNI bf16 + AMX int8");
  EXPECT_EQ(describeTarget({"sapphirerapids", "-amx-tile"}).name, "AVX-512 VNNI bf16");
  EXPECT_EQ(describeTarget({"sapphirerapids", "-amx-tile,-avx512bf16"}).name, "AVX-512 VNNI");
  EXPECT_EQ(describeTarget({"sapphirerapids", "-amx-tile,-avx512vnni"}).name, "AVX-512 bf16");
  EXPECT_EQ(describeTarget({"sapphirerapids", "-avx512f"}).name, "AVX2 VNNI");
  EXPECT_EQ(describeTarget({"x86-64", "AVX2, +fma"}).name, "AVX2");
  EXPECT_EQ(describeTarget({"", "-avx"}).name, "portable vectors");
  EXPECT_EQ(runnableTarget({}).vectorBytes >= 32, __builtin_cpu_supports("avx2") != 0);
}

TEST(Target, WhatCannotBeHadIsNamed) {
  EXPECT_ERROR(runnableTarget({"pentium9"}), "-mcpu: there is no processor \"pentium9\"");
  EXPECT_ERROR(runnableTarget({"", "+avx3"}), "-mattr: there is no processor feature \"avx3\"");
  EXPECT_ERROR(runnableTarget({"", "-sse2"}), "baseline");
  EXPECT_ERROR(runnableTarget({"i386"}), "baseline");
  if (!describeTarget({}).amx.int8) {
    EXPECT_ERROR(runnableTarget({"", "+amx-int8"}), "which this processor lacks");
  }
}

#endif

TEST(CpuBackend, EqualLayersAreCompiledOnce) {
  std::string assembly = assemblyFor({}, pointwise(F32, 3));
  EXPECT_THAT(assembly, HasSubstr(".globl"));
  EXPECT_EQ(assembly.find(".globl"), assembly.rfind(".globl"));
}

TEST(CpuBackend, FlushesDenormalsAndRestoresTheCallersMode) {
  Function square = parseFunction("%x = Input : f32[1]  %y = Mul(%x, %x)  output y = %y");
  Tensors inputs = {{"x", Tensor::fromValues({F32, {1}}, {1e-20})}};
  EXPECT_EQ(compileAndRun(square, *makeCpuBackend({}, {}), inputs).outputs.at("y").toValues()[0],
            0);
  volatile float small = 1e-20F;
  EXPECT_GT(small * small, 0);
}

TEST(CpuBackend, TheCacheIsReusedAndADamagedEntryIsRebuilt) {
  ScratchFolder folder;
  Function function = pointwise(U8);
  Random random(1);
  Tensors inputs = randomInputs(random, function);
  auto runAndFindEntry = [&] {
    auto backend = makeCpuBackend({.cacheDir = folder.path()}, {});
    EXPECT_EQ(worstError(compileAndRun(function, *backend, inputs).outputs,
                         evaluateDirectly(function, inputs)),
              0);
    return std::filesystem::directory_iterator(folder.path())->path();
  };
  std::string entry = runAndFindEntry();
  std::string content = readFile(entry);
  std::filesystem::last_write_time(entry, {});
  runAndFindEntry();
  EXPECT_EQ(std::filesystem::last_write_time(entry), std::filesystem::file_time_type());

  writeFileAtomically(entry, content.substr(0, content.size() / 2));
  runAndFindEntry();
  EXPECT_EQ(readFile(entry), content);
}

} // namespace
} // namespace ingot::cpu
