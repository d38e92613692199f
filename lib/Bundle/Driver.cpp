#include "Bundle/Driver.h"

#include "CPU/AArch64Features.h"
#include "CPU/X86Features.h"
#include "Support/AsText.h"

#include <fmt/format.h>

#include <algorithm>

namespace ingot::bundle {
namespace {

#include "DriverText.inc"

/// The bases of addresses, in the order of `@runSteps`.
enum class Area : uint8_t { Constants, Mutables, Activations, InputError };

/// What the architecture's `@canRun` reads.
using FeatureWords = std::array<uint32_t, 8>;

FeatureWords featureWordsOf(const cpu::Target &target) {
  FeatureWords words{};
  std::set<std::string> features = featuresOf(target);
  if (target.platform.architecture() == cpu::Architecture::AArch64)
    for (const cpu::AArch64Feature &feature : cpu::aarch64Features)
      if (features.contains(std::string(feature.name)))
        words[2 * feature.idRegister + feature.firstBit / 32] |= 1U << (feature.firstBit % 32);
  if (target.platform.architecture() != cpu::Architecture::X86)
    return words;
  constexpr auto state = static_cast<size_t>(cpu::X86Word::Xcr0);
  bool usesTiles = target.amx.int8 || target.amx.bf16;
  for (const cpu::X86Feature &feature : cpu::x86Features)
    if (features.contains(std::string(feature.name)) &&
        (usesTiles || !feature.name.starts_with("amx"))) {
      words[static_cast<size_t>(feature.word)] |= 1U << feature.bit;
      words[state] |= feature.state;
    }
  words[state + 1] = usesTiles && target.platform.isLinux();
  return words;
}

std::string_view architectureText(const cpu::Target &target) {
  using enum cpu::Architecture;
  cpu::Architecture architecture = target.platform.architecture();
  if (architecture == Arm)
    return target.floatBytes > 0 ? driverArmFpu : driverArm;
  return architecture == X86 ? driverX86 : driverAArch64;
}

class Tables {
public:
  Tables(const Layout &layout, std::span<const Variant> variants) : layout_(layout) {
    std::vector<std::string> rows;
    std::set<std::string> kernels;
    for (const Variant &variant : variants) {
      rows.push_back(fmt::format("%Variant {{ ptr {}, %word {}, [8 x i32] [i32 {}] }}",
                                 addSteps(variant.manifest), variant.manifest.kernels.size(),
                                 fmt::join(featureWordsOf(variant.target), ", i32 ")));
      kernels.insert(variant.manifest.kernels.begin(), variant.manifest.kernels.end());
    }
    for (const std::string &kernel : kernels)
      text += fmt::format("declare void @{}(ptr, ptr, i64, i64)\n", kernel);
    addArray("@variants", "%Variant", rows);
    addConfig();
    addBytes("@stamp", asText(std::span(&layout.stamp, 1)));
    text += fmt::format("@variantCount = private constant i32 {}\n"
                        "@constantsSize = private constant %word {}\n"
                        "@scratchOffset = private constant %word {}\n"
                        "@scratchSize = private constant %word {}\n"
                        "%Arguments = type {{ [{} x ptr] }}\n",
                        variants.size(), layout.sizes.constants, layout.scratchOffset,
                        layout.sizes.scratch, mostArguments_);
  }

  std::string text = "%Address = type { %word, %word }\n"
                     "%Step = type { ptr, %word, ptr, %word }\n"
                     "%Variant = type { ptr, %word, [8 x i32] }\n"
                     "%Symbol = type { ptr, i64, i64, i8 }\n"
                     "%Config = type { i64, i64, i64, i64, i64, ptr, i64 }\n";

private:
  std::string newName() { return fmt::format("@table.{}", tables_++); }

  std::string addArray(const std::string &name, std::string_view type,
                       const std::vector<std::string> &elements) {
    text += fmt::format("{} = private constant [{} x {}] [{}]\n", name, elements.size(), type,
                        fmt::join(elements, ", "));
    return name;
  }

  std::string addBytes(const std::string &name, std::string_view bytes) {
    std::span numbers(reinterpret_cast<const unsigned char *>(bytes.data()), bytes.size());
    text += fmt::format("{} = private constant [{} x i8] c\"\\{:02X}\", align 8\n", name,
                        bytes.size(), fmt::join(numbers, "\\"));
    return name;
  }

  static std::string address(Area area, int64_t offset) {
    return fmt::format("%Address {{ %word {}, %word {} }}", static_cast<int>(area), offset);
  }

  std::string address(const BundleManifest::Variant &variant, Location location) const {
    if (location.area == Location::Area::Constant)
      return address(Area::Constants, variant.constants[location.position].offset);
    if (location.area == Location::Area::Temporary)
      return address(Area::Activations, location.position);
    size_t first = location.area == Location::Area::Input ? 0 : variant.artifact.inputs.size();
    return address(Area::Mutables, layout_.placeholders[first + location.position].offset);
  }

  std::string addSteps(const BundleManifest::Variant &variant) {
    std::vector<std::string> steps;
    for (size_t index = 0; index < variant.kernels.size(); ++index) {
      std::vector<std::string> addresses;
      for (Location location : variant.artifact.steps[index].arguments)
        addresses.push_back(address(variant, location));
      if (!variant.launches[index].possibleError.empty())
        addresses.push_back(address(Area::InputError, 0));
      mostArguments_ = std::max(mostArguments_, addresses.size());
      steps.push_back(fmt::format("%Step {{ ptr @{}, %word {}, ptr {}, %word {} }}",
                                  variant.kernels[index], variant.launches[index].tasks,
                                  addArray(newName(), "%Address", addresses), addresses.size()));
    }
    return addArray(newName(), "%Step", steps);
  }

  /// Glow's programs look for the identifiers. A name that is none follows, under its own entry.
  void addConfig() {
    std::vector<std::string> symbols;
    auto addSymbol = [&](const std::string &name, const Placeholder &placeholder) {
      symbols.push_back(fmt::format("%Symbol {{ ptr {}, i64 {}, i64 {}, i8 1 }}",
                                    addBytes(newName(), name + '\0'), placeholder.offset,
                                    placeholder.port.type.size()));
    };
    for (const Placeholder &placeholder : layout_.placeholders)
      addSymbol(placeholder.identifier, placeholder);
    for (const Placeholder &placeholder : layout_.placeholders)
      if (std::ranges::count(layout_.placeholders, placeholder.port.name,
                             &Placeholder::identifier) == 0)
        addSymbol(placeholder.port.name, placeholder);
    std::string table = addArray(newName(), "%Symbol", symbols);
    const BundleSizes &sizes = layout_.sizes;
    text += fmt::format(
        "@config = constant %Config {{ i64 {}, i64 {}, i64 {}, i64 {}, i64 {}, ptr {}, i64 {} }}\n",
        sizes.constants, sizes.mutables, sizes.activations, alignment, symbols.size(), table,
        sizes.scratch);
  }

  const Layout &layout_;
  size_t tables_ = 0;
  size_t mostArguments_ = 1;
};

} // namespace

std::string driverText(const Layout &layout, std::span<const Variant> variants) {
  const cpu::Platform &platform = variants[0].target.platform;
  return fmt::format("%word = type i{}\n{}{}{}", platform.pointerBits(),
                     Tables(layout, variants).text, driverCommon,
                     architectureText(variants[0].target));
}

std::map<std::string, std::string> exportsFor(const Layout &layout) {
  const std::string &entry = layout.manifest.entry;
  return {{"entry", entry},
          {"parallelEntry", entry + "_parallel"},
          {"config", layout.name + "_config"},
          {"loader", entry + std::string(loaderSuffix)}};
}

} // namespace ingot::bundle
