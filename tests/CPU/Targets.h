#pragma once

#include "CPU/CpuBackend.h"
#include "Testing/Networks.h"

#include <gtest/gtest.h>

namespace ingot::cpu {

/// The tiles and the packing of `processor`, in whatever instructions this one has.
inline Target emulated(const CpuConfig &processor, const Platform &platform = {}) {
  Target host = runnableTarget({});
  Target target = describeTarget(processor, platform);
  target.platform = host.platform;
  target.processor = host.processor;
  target.features = host.features;
  target.convertsF16 = host.convertsF16;
  target.roundsToEven = host.roundsToEven;
  target.isEmulated = true;
  return target;
}

/// Runs a test for each instruction set, and skips those that this processor lacks.
class OnEachTarget : public testing::TestWithParam<std::string> {
protected:
  void SetUp() override {
    const std::map<std::string, CpuConfig> configs = {
        {"portable", {"x86-64"}},
        {"avx2", {"x86-64-v3"}},
        {"avxVnni", {"x86-64-v3", "+avxvnni"}},
        {"avx512", {"x86-64-v4"}},
        {"avx512VnniBf16", {"x86-64-v4", "+avx512vnni,+avx512bf16"}},
        {"avx512Vnni", {"x86-64-v4", "+avx512vnni"}},
        {"amx", {"x86-64-v4", "+avx512vnni,+avx512bf16,+amx-int8,+amx-bf16"}}};
    const std::string &name = GetParam();
    if (name.starts_with("neon")) {
      target = emulated({.mattr = name == "neonEmulated" ? "" : "+dotprod"},
                        {"aarch64-unknown-linux-gnu"});
      return;
    }
    size_t suffix = name.find("Emulated");
    const CpuConfig &config = configs.at(name.substr(0, suffix));
    try {
      target = suffix == std::string::npos ? runnableTarget(config) : emulated(config);
    } catch (const Error &error) {
      GTEST_SKIP() << error.what();
    }
  }

  ExecutionContext run(const Function &function, const Tensors &inputs,
                       const PrecisionConfig &precision = {}) const {
    auto backend = makeCpuBackend(target, {.kernels = CpuKernels::Generated}, {});
    return compileAndRun(function, *backend, inputs, precision);
  }

  Target target;
};

#define INSTANTIATE_FOR_EACH_TARGET(Suite)                                                         \
  INSTANTIATE_TEST_SUITE_P(Cpu, Suite,                                                             \
                           testing::Values("portable", "avx2", "avxVnni", "avx512", "avx512Vnni",  \
                                           "avx512VnniBf16", "avxVnniEmulated", "avx512Emulated",  \
                                           "avx512VnniBf16Emulated", "neonEmulated",               \
                                           "neonDotEmulated"),                                     \
                           [](const auto &test) { return test.param; })

} // namespace ingot::cpu
