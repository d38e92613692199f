// The extensions of AArch64 that generated code may use, and how a program detects them.
#pragma once

#include <array>
#include <string_view>

namespace ingot::cpu {

struct AArch64Feature {
  /// LLVM's.
  std::string_view name;
  /// The feature is present if the four bits from `firstBit` of ID_AA64ISAR`idRegister`_EL1 are not
  /// all zero.
  int idRegister;
  int firstBit;
};

constexpr auto aarch64Features = std::to_array<AArch64Feature>({
    {"dotprod", 0, 44},
    {"i8mm", 1, 52},
});

/// What every processor has, and the restrictions that a system may put on code.
constexpr auto aarch64Basics =
    std::to_array<std::string_view>({"fp-armv8", "neon", "reserve-x18", "strict-align"});

} // namespace ingot::cpu
