#include "CPU/Target.h"

#include "CPU/Native.h"
#include "Support/Errors.h"

#include <glog/logging.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/TargetParser/Host.h>

#include <set>

namespace ingot::cpu {
namespace {

using Features = std::set<std::string>;

std::unique_ptr<llvm::MCSubtargetInfo> subtarget(const std::string &processor,
                                                 const std::string &features) {
  return std::unique_ptr<llvm::MCSubtargetInfo>(
      nativeCodeGenerator().createMCSubtargetInfo(nativeTriple(), processor, features));
}

std::string baselineProcessor() {
  return nativeTriple().starts_with("x86_64") ? "x86-64" : "generic";
}

std::string listOf(const Features &features) {
  std::string list;
  for (const std::string &feature : features)
    list += (list.empty() ? "+" : ",+") + feature;
  return list;
}

/// By feature bits, because a virtual machine's model number can be wrong.
Features hostFeatures() {
  Features features;
  for (const auto &entry : llvm::sys::getHostCPUFeatures())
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
Features requestedFeatures(const CpuConfig &config) {
  auto baseline = subtarget(baselineProcessor(), "");
  bool isHost = config.mcpu.empty() || config.mcpu == "native";
  if (!isHost && !baseline->isCPUStringValid(config.mcpu))
    fail(ErrorCode::InvalidArgument, "-mcpu: there is no processor {}", quote(config.mcpu));
  auto chosen =
      subtarget(isHost ? baselineProcessor() : config.mcpu,
                (isHost ? listOf(hostFeatures()) : "") + checkedChanges(config.mattr, *baseline));
  Features features;
  for (const auto &feature : chosen->getAllProcessorFeatures())
    if (chosen->getFeatureBits()[feature.Value])
      features.insert(feature.Key);
  if (features.contains("64bit-mode") && !(features.contains("sse2") && features.contains("64bit")))
    fail(ErrorCode::Unsupported, "-mcpu and -mattr must keep x86-64's baseline, which has sse2");
  return features;
}

/// Keeps the instructions, and drops LLVM's tuning hints, which share their list.
Features instructionsAmong(Features features) {
  llvm::StringMap<bool> detectable = llvm::sys::getHostCPUFeatures();
  std::erase_if(features, [&](const std::string &name) { return !detectable.contains(name); });
  if (features.contains("avx512f"))
    features.insert("evex512");
  return features;
}

Target targetWith(const Features &features) {
  auto has = [&](const char *feature) { return features.contains(feature); };
  Target target{.name = "portable vectors",
                .processor = baselineProcessor(),
                .features = listOf(instructionsAmong(features)),
                .vectorRegisters = has("neon") ? 32 : 16,
                .convertsF16 = has("f16c") || has("neon"),
                .roundsToEven = has("sse4.1") || has("neon")};
  if (!has("avx2") || !has("fma"))
    return target;
  bool isWide = has("avx512bw") && has("avx512vl");
  bool hasVnni = isWide ? has("avx512vnni") : has("avxvnni");
  target.name = std::string(isWide ? "AVX-512" : "AVX2") + (hasVnni ? " VNNI" : "");
  target.vectorBytes = isWide ? 64 : 32;
  target.vectorRegisters = isWide ? 32 : 16;
  target.channelsPerWord = hasVnni ? 4 : 2;
  target.dot = hasVnni ? Target::DotInstruction::Vpdpbusd : Target::DotInstruction::Pmaddwd;
  return target;
}

} // namespace

std::string nativeTriple() { return llvm::sys::getProcessTriple(); }

const llvm::Target &nativeCodeGenerator() {
  static const llvm::Target *generator = [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    std::string problem;
    const llvm::Target *found = llvm::TargetRegistry::lookupTarget(nativeTriple(), problem);
    CHECK(found) << problem;
    return found;
  }();
  return *generator;
}

Target describeTarget(const CpuConfig &config) { return targetWith(requestedFeatures(config)); }

Target runnableTarget(const CpuConfig &config) {
  Features features = requestedFeatures(config);
  llvm::StringMap<bool> host = llvm::sys::getHostCPUFeatures();
  for (const std::string &name : instructionsAmong(features)) {
    if (host.lookup(name))
      continue;
    // A processor's name also brings system instructions, which virtual machines often hide.
    for (std::string_view family : {"sse", "ssse", "avx", "amx", "fma", "f16c", "bmi", "xop"})
      if (name.starts_with(family))
        fail(ErrorCode::Unsupported, "-mcpu or -mattr asks for {}, which this processor lacks",
             name);
    features.erase(name);
  }
  Target target = targetWith(features);
  target.isHost = config.mcpu.empty() && config.mattr.empty();
  return target;
}

} // namespace ingot::cpu
