#pragma once

#include "CPU/Platform.h"
#include "ingot/Compilation.h"

#include <algorithm>
#include <optional>
#include <set>

namespace ingot::cpu {

/// The instruction set that kernels are generated for.
struct Target {
  /// The instruction that multiplies the integers in each word and adds them up.
  enum class DotInstruction : uint8_t { None, Pmaddwd, Vpdpbusd, Smlal, Sdot, Usdot, Smlad };

  /// Such as "AVX2" or "AVX-512 VNNI bf16 + AMX int8 bf16 fp32".
  std::string name;
  /// For LLVM.
  Platform platform;
  std::string processor;
  std::string features;

  /// False if flags have narrowed or changed what this machine offers. Libraries ignore those.
  bool isHost = false;

  int vectorBytes = 16;
  int vectorRegisters = 16;
  /// Integer channels in a word: 4 as bytes, 2 widened to 16 bits, or 1. Each way is exact.
  int channelsPerWord = 2;
  DotInstruction dot = DotInstruction::None;
  /// Whether a product can take one factor from any lane of a register.
  bool multipliesByLane = false;
  /// Whether pairs of bf16 can be multiplied and added into f32.
  bool multipliesBf16 = false;
  bool convertsF16 = false;
  bool roundsToEven = false;
  /// Of the widest float that there are instructions for, or 0.
  int floatBytes = 8;
  /// It has no vectors, no cache to plan for, and little room for code and data.
  bool isMicrocontroller = false;
  /// What AMX's tiles multiply. They take f32 and f16 as sums of bf16 terms.
  struct Amx {
    bool int8 = false, bf16 = false, splitFloats = false;
  } amx;

  /// Writes the special instructions out in plain IR, so that any processor can test their kernels.
  bool isEmulated = false;
  /// Admits only the convolution methods whose name starts with this, for tests and benchmarks.
  std::string onlyMethod;

  /// On the processors that have AMX, the instruction for pairs is slower than two in f32.
  bool prefersBf16Pairs() const { return multipliesBf16 && !amx.bf16; }
  /// The elements of `bytes` in a register, or one if they need several.
  int lanesOf(int64_t bytes) const { return std::max(1, static_cast<int>(vectorBytes / bytes)); }
  /// The registers to work on at once, where `wanted` would hide the latency.
  int interleaved(int wanted) const { return isMicrocontroller ? 1 : wanted; }
};

/// A use of special instructions that a target can do without. None builds on a later one.
enum class Path : uint8_t {
  Avx512,
  Vnni,
  Int8WithoutVnni,
  Avx512Bf16,
  NeonDot,
  AmxInt8,
  AmxBf16,
  AmxFp32
};

bool uses(const Target &target, Path path);

/// The next narrower target: without `path`, and without those that build on it.
Target without(Target target, Path path);

/// What `config` asks for, whether or not this machine can run it. Without a processor, that is
/// this machine's features, or the baseline of a `platform`.
Target describeTarget(const CpuConfig &config, const std::optional<Platform> &platform = {});

/// Runs on every processor of the target's platform.
Target baselineOf(const Target &target);

/// The features that are on, of those that `target.features` lists.
std::set<std::string> featuresOf(const Target &target);

/// The same, but it throws if this machine lacks one of the features. It asks the operating system
/// for AMX, and if that refuses, warns and leaves AMX out.
Target runnableTarget(const CpuConfig &config);

} // namespace ingot::cpu
