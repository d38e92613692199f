#include "CPU/CortexM.h"

#include "Support/Errors.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/TargetParser/ARMTargetParser.h>
#include <llvm/TargetParser/Triple.h>

namespace ingot::cpu {
namespace {

using llvm::ARM::ArchKind;

/// Others would change the architecture, and LLVM aborts on many of those.
constexpr auto allowedChanges = std::to_array<llvm::StringRef>(
    {"+dsp", "-dsp", "+fp64", "-fp64", "-fpregs", "+vfp4d16sp", "+fp-armv8d16sp", "+fp-armv8d16",
     "-mve", "-mve.fp", "+strict-align", "+reserve-r9", "+long-calls"});

void checkChanges(const std::string &changes) {
  for (llvm::StringRef change : llvm::split(changes, ','))
    if (!change.empty() && !llvm::is_contained(allowedChanges, change))
      fail(ErrorCode::Unsupported, "-mattr: Cortex-M takes {}, but not {}",
           llvm::join(allowedChanges, ", "), change.str());
}

ArchKind architectureOf(const llvm::Triple &triple, const std::string &processor) {
  bool isBare = triple.getSubArch() == llvm::Triple::NoSubArch;
  ArchKind ofTriple = llvm::ARM::parseArch(triple.getArchName());
  ArchKind kind = processor.empty() ? ofTriple : llvm::ARM::parseCPUArch(processor);
  if (kind == ArchKind::INVALID && !processor.empty())
    fail(ErrorCode::InvalidArgument, "-mcpu: there is no processor {}", quote(processor));
  if (triple.getOS() != llvm::Triple::UnknownOS ||
      llvm::ARM::parseArchProfile(llvm::ARM::getArchName(kind)) != llvm::ARM::ProfileKind::M)
    fail(ErrorCode::Unsupported,
         "-target: of 32-bit Arm, only Cortex-M without an operating system "
         "is supported, such as -target=arm -mcpu=cortex-m4");
  if (!isBare && kind != ofTriple)
    fail(ErrorCode::InvalidArgument, "-mcpu: {} is no {}; -target=arm suits any Cortex-M",
         processor, triple.getArchName().str());
  return kind;
}

} // namespace

Target describeCortexM(const Platform &platform, std::string processor,
                       const std::string &changes) {
  llvm::Triple triple(platform.triple);
  ArchKind kind = architectureOf(triple, processor);
  checkChanges(changes);
  if (processor.empty())
    processor = llvm::ARM::getDefaultCPU(llvm::ARM::getArchName(kind));

  // Helium is left out: the kernels are scalar. Aligned words are atomic, which LLVM does not
  // assume of the smallest cores.
  Target target{.platform = platform,
                .processor = processor,
                .features = "+atomics-32" + changes + ",-mve",
                .vectorBytes = 4,
                .vectorRegisters = 8,
                .isMicrocontroller = true};
  std::string &abi = target.platform.floatAbi;
  if (abi.empty())
    abi = triple.getEnvironmentName().ends_with("hf") ? "hard" : "soft";
  target.platform.triple = fmt::format(
      "thumb{}-unknown-none-eabi{}", llvm::ARM::getSubArch(kind).str(), abi == "hard" ? "hf" : "");
  // As for GCC, because start-up code that was built so leaves the FPU off.
  if (abi == "soft")
    target.features += ",+soft-float,-fpregs,-fp16";

  std::set<std::string> features = featuresOf(target);
  bool hasDsp = features.contains("dsp");
  bool hasFpu = features.contains("vfp2sp");
  if (!features.contains("thumb2") && (hasDsp || features.contains("fpregs")))
    fail(ErrorCode::InvalidArgument, "-mattr: {} can have no DSP and no FPU", processor);
  if (abi != "soft" && !hasFpu)
    fail(ErrorCode::InvalidArgument, "-float-abi={} needs an FPU, which -mcpu={} lacks", abi,
         processor);
  target.channelsPerWord = hasDsp ? 4 : 1;
  target.dot = hasDsp ? Target::DotInstruction::Smlad : Target::DotInstruction::None;
  target.floatBytes = !hasFpu ? 0 : features.contains("fp64") ? 8 : 4;
  target.name = fmt::format("Thumb{}{}", hasDsp ? " DSP" : "", hasFpu ? " FPU" : "");
  return target;
}

} // namespace ingot::cpu
