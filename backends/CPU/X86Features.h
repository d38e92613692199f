// The extensions of x86-64 that generated code may use, and how a program detects them.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace ingot::cpu {

/// Registers that `cpuid` fills, and the state that the operating system saves.
enum class X86Word : uint8_t { Leaf1Ecx, Leaf7Ebx, Leaf7Ecx, Leaf7Edx, Leaf71Eax, Xcr0 };

struct X86Feature {
  /// LLVM's.
  std::string_view name;
  X86Word word;
  int bit;
  /// The bits of XCR0 that its registers need, beyond those of the features that it implies.
  uint32_t state = 0;
};

constexpr auto x86Features = std::to_array<X86Feature>({
    {"sse3", X86Word::Leaf1Ecx, 0},           {"ssse3", X86Word::Leaf1Ecx, 9},
    {"fma", X86Word::Leaf1Ecx, 12},           {"sse4.1", X86Word::Leaf1Ecx, 19},
    {"sse4.2", X86Word::Leaf1Ecx, 20},        {"avx", X86Word::Leaf1Ecx, 28, 0x6},
    {"f16c", X86Word::Leaf1Ecx, 29},          {"bmi", X86Word::Leaf7Ebx, 3},
    {"avx2", X86Word::Leaf7Ebx, 5},           {"bmi2", X86Word::Leaf7Ebx, 8},
    {"avx512f", X86Word::Leaf7Ebx, 16, 0xe0}, {"avx512dq", X86Word::Leaf7Ebx, 17},
    {"avx512bw", X86Word::Leaf7Ebx, 30},      {"avx512vl", X86Word::Leaf7Ebx, 31},
    {"avx512vbmi", X86Word::Leaf7Ecx, 1},     {"avx512vnni", X86Word::Leaf7Ecx, 11},
    {"amx-bf16", X86Word::Leaf7Edx, 22},      {"amx-tile", X86Word::Leaf7Edx, 24, 0x60000},
    {"amx-int8", X86Word::Leaf7Edx, 25},      {"avxvnni", X86Word::Leaf71Eax, 4},
    {"avx512bf16", X86Word::Leaf71Eax, 5},
});

} // namespace ingot::cpu
