#include "CPU/Target.h"

#include "CPU/AArch64Features.h"
#include "CPU/CortexM.h"
#include "CPU/X86Features.h"
#include "Support/Errors.h"

#include <glog/logging.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/TargetParser/Host.h>

#if defined(__x86_64__)
#include <asm/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace ingot::cpu {
namespace {

using Features = std::set<std::string>;

std::unique_ptr<llvm::MCSubtargetInfo>
subtarget(const Platform &platform, const std::string &processor, const std::string &features) {
  return std::unique_ptr<llvm::MCSubtargetInfo>(
      platform.codeGenerator().createMCSubtargetInfo(platform.triple, processor, features));
}

std::string baselineProcessor(const Platform &platform) {
  return platform.architecture() == Architecture::X86 ? "x86-64" : "generic";
}

Features enabledIn(const llvm::MCSubtargetInfo &subtarget) {
  Features features;
  for (const auto &feature : subtarget.getAllProcessorFeatures())
    if (subtarget.getFeatureBits()[feature.Value])
      features.insert(feature.Key);
  return features;
}

std::string listOf(const Features &features) {
  std::string list;
  for (const std::string &feature : features)
    list += (list.empty() ? "+" : ",+") + feature;
  return list;
}

/// By feature bits, because a virtual machine's model number can be wrong.
llvm::StringMap<bool> hostFeatureBits() {
  llvm::StringMap<bool> bits = llvm::sys::getHostCPUFeatures();
#if defined(__aarch64__) // LLVM does not look for these.
  bits["dotprod"] = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
  bits["i8mm"] = (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0;
#endif
  return bits;
}

Features hostFeatures() {
  Features features;
  for (const auto &entry : hostFeatureBits())
    if (entry.second)
      features.insert(entry.first().str());
  return features;
}

/// `mattr` with a sign on each feature. LLVM would only warn of an unknown one.
std::string checkedChanges(const std::string &mattr, const llvm::MCSubtargetInfo &baseline) {
  std::string changes;
  for (llvm::StringRef item : llvm::split(mattr, ',')) {
    item = item.trim();
    if (item.empty())
      continue;
    std::string name = item.ltrim("+-").lower();
    if (llvm::none_of(baseline.getAllProcessorFeatures(),
                      [&](const auto &known) { return name == known.Key; }))
      fail(ErrorCode::InvalidArgument, "-mattr: there is no processor feature {}", quote(name));
    changes += (item.starts_with("-") ? ",-" : ",+") + name;
  }
  return changes;
}

/// With those that they imply.
Features requestedFeatures(const CpuConfig &config, const Platform &platform, bool isHost) {
  auto baseline = subtarget(platform, baselineProcessor(platform), "");
  std::string processor = isHost || config.mcpu.empty() ? baselineProcessor(platform) : config.mcpu;
  if (!baseline->isCPUStringValid(processor))
    fail(ErrorCode::InvalidArgument, "-mcpu: there is no processor {}", quote(config.mcpu));
  Features features = enabledIn(
      *subtarget(platform, processor,
                 (isHost ? listOf(hostFeatures()) : "") + checkedChanges(config.mattr, *baseline)));
  if (features.contains("64bit-mode") && !(features.contains("sse2") && features.contains("64bit")))
    fail(ErrorCode::Unsupported, "-mcpu and -mattr must keep x86-64's baseline, which has sse2");
  if (platform.architecture() == Architecture::AArch64 && !features.contains("neon"))
    fail(ErrorCode::Unsupported, "-mcpu and -mattr must keep AArch64's baseline, which has neon");
  return features;
}

/// Drops LLVM's tuning hints and the instructions that no kernel needs, so that a bundle does not
/// ask for them.
Features instructionsAmong(Features features, const Platform &platform) {
  std::erase_if(features, [&](const std::string &name) {
    if (platform.architecture() == Architecture::AArch64)
      return std::ranges::count(aarch64Features, name, &AArch64Feature::name) == 0 &&
             std::ranges::count(aarch64Basics, name) == 0;
    return std::ranges::count(x86Features, name, &X86Feature::name) == 0;
  });
  if (features.contains("avx512f"))
    features.insert("evex512");
  return features;
}

std::string nameOf(const Target &target) {
  using enum Target::DotInstruction;
  if (target.multipliesByLane)
    return target.dot == Usdot ? "NEON i8mm" : target.dot == Sdot ? "NEON dotprod" : "NEON";
  if (target.vectorBytes < 32)
    return "portable vectors";
  auto word = [&](Path path, const char *text) { return uses(target, path) ? text : ""; };
  std::string amx = fmt::format("{}{}{}", word(Path::AmxInt8, " int8"),
                                word(Path::AmxBf16, " bf16"), word(Path::AmxFp32, " fp32"));
  return fmt::format("{}{}{}{}{}{}", uses(target, Path::Avx512) ? "AVX-512" : "AVX2",
                     word(Path::Vnni, " VNNI"), word(Path::Avx512Bf16, " bf16"),
                     target.dot == Target::DotInstruction::None ? " with portable int8" : "",
                     amx.empty() ? "" : " + AMX", amx);
}

/// Linux ends a process that touches the tiles without having asked. The answer holds for all of
/// its threads.
bool mayUseAmx() {
#if defined(__x86_64__)
  static const bool isPermitted = [] {
    constexpr int tileDataState = 18;
    if (syscall(SYS_arch_prctl, ARCH_REQ_XCOMP_PERM, tileDataState) == 0)
      return true;
    PLOG(WARNING) << "AMX is not used, because the operating system refuses it";
    return false;
  }();
  return isPermitted;
#else
  return false;
#endif
}

Target targetWith(const Features &features, const Platform &platform) {
  auto has = [&](const char *feature) { return features.contains(feature); };
  Target target{.name = "portable vectors",
                .platform = platform,
                .processor = baselineProcessor(platform),
                .features = listOf(instructionsAmong(features, platform)),
                .vectorRegisters = has("neon") ? 32 : 16,
                .convertsF16 = has("f16c") || has("neon"),
                .roundsToEven = has("sse4.1") || has("neon")};
  if (has("neon")) {
    using enum Target::DotInstruction;
    target.dot = has("i8mm") ? Usdot : has("dotprod") ? Sdot : Smlal;
    target.channelsPerWord = target.dot == Smlal ? 1 : 4;
    target.multipliesByLane = true;
    target.name = nameOf(target);
  }
  if (!has("avx2") || !has("fma"))
    return target;
  bool isWide = has("avx512bw") && has("avx512vl");
  bool hasVnni = isWide ? has("avx512vnni") : has("avxvnni");
  target.vectorBytes = isWide ? 64 : 32;
  target.vectorRegisters = isWide ? 32 : 16;
  target.channelsPerWord = hasVnni ? 4 : 2;
  target.dot = hasVnni ? Target::DotInstruction::Vpdpbusd : Target::DotInstruction::Pmaddwd;
  target.multipliesBf16 = isWide && has("avx512bf16");
  // Narrower vectors could not stage the inputs and finish the sums as fast as tiles multiply.
  if (isWide)
    target.amx = {.int8 = has("amx-int8"), .bf16 = has("amx-bf16"), .splitFloats = has("amx-bf16")};
  target.name = nameOf(target);
  return target;
}

} // namespace

bool uses(const Target &target, Path path) {
  switch (path) {
  case Path::Avx512:
    return target.vectorBytes == 64;
  case Path::Vnni:
    return target.dot == Target::DotInstruction::Vpdpbusd;
  case Path::Int8WithoutVnni:
    return target.dot == Target::DotInstruction::Pmaddwd;
  case Path::Avx512Bf16:
    return target.multipliesBf16;
  case Path::NeonDot:
    return target.dot == Target::DotInstruction::Sdot ||
           target.dot == Target::DotInstruction::Usdot;
  case Path::AmxInt8:
    return target.amx.int8;
  case Path::AmxBf16:
    return target.amx.bf16;
  case Path::AmxFp32:
    return target.amx.splitFloats;
  }
  return false;
}

// Some features go too, because LLVM would find the same instructions for plain IR.
Target without(Target target, Path path) {
  switch (path) {
  case Path::Avx512:
    target.features += ",-avx512f";
    target.vectorBytes = 32;
    target.vectorRegisters = 16;
    target.multipliesBf16 = false;
    target.amx = {};
    if (uses(target, Path::Vnni) && target.features.find("+avxvnni") == std::string::npos)
      target = without(target, Path::Vnni);
    break;
  case Path::Vnni:
    target.features += ",-avx512vnni,-avxvnni";
    target.channelsPerWord = 2;
    target.dot = Target::DotInstruction::Pmaddwd;
    break;
  case Path::Int8WithoutVnni:
    target.dot = Target::DotInstruction::None;
    break;
  case Path::Avx512Bf16:
    target.multipliesBf16 = false;
    break;
  case Path::NeonDot:
    target.features += ",-dotprod,-i8mm";
    target.channelsPerWord = 1;
    target.dot = Target::DotInstruction::Smlal;
    break;
  case Path::AmxInt8:
    target.amx.int8 = false;
    break;
  case Path::AmxBf16:
    target.amx.bf16 = false;
    break;
  case Path::AmxFp32:
    target.amx.splitFloats = false;
    break;
  }
  target.isHost = false;
  target.name = nameOf(target);
  return target;
}

Target describeTarget(const CpuConfig &config, const std::optional<Platform> &platform) {
  Platform chosen = platform.value_or(Platform());
  bool isHost = config.mcpu.empty() ? !platform : config.mcpu == "native";
  if (isHost && chosen.architecture() != Platform().architecture())
    fail(ErrorCode::InvalidArgument, "-mcpu=native: this machine is no {}", chosen.triple);
  if (chosen.architecture() == Architecture::Arm)
    return describeCortexM(chosen, config.mcpu,
                           checkedChanges(config.mattr, *subtarget(chosen, "generic", "")));
  return targetWith(requestedFeatures(config, chosen, isHost), chosen);
}

Target baselineOf(const Target &target) {
  // A program for 32-bit Arm is built for one processor.
  if (target.platform.architecture() == Architecture::Arm)
    return target;
  if (target.platform.architecture() == Architecture::AArch64)
    return without(target, Path::NeonDot);
  return describeTarget({}, target.platform);
}

Features featuresOf(const Target &target) {
  return enabledIn(*subtarget(target.platform, target.processor, target.features));
}

Target runnableTarget(const CpuConfig &config) {
  Target target = describeTarget(config);
  llvm::StringMap<bool> host = hostFeatureBits();
  for (const std::string &name : featuresOf(target))
    if (host.contains(name) && !host.lookup(name))
      fail(ErrorCode::Unsupported, "-mcpu or -mattr asks for {}, which this processor lacks", name);
  for (Path path : {Path::AmxInt8, Path::AmxBf16, Path::AmxFp32})
    if (uses(target, path) && !mayUseAmx())
      target = without(target, path);
  target.isHost = config.mcpu.empty() && config.mattr.empty();
  return target;
}

} // namespace ingot::cpu
