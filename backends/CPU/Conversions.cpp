#include "CPU/Conversions.h"

#include "CPU/Transposition.h"
#include "Tensor/Kinds.h"

#include <bit>
#include <cmath>

namespace ingot::cpu {
namespace {

using enum ElemKind;

// The f16 and bf16 conversions mirror Tensor/Half.h.
constexpr double exponentShift = (127 - 15) << 23;

Vec widenF16(Vec stored) {
  Emitter &k = *stored.emitter;
  if (k.target().convertsF16)
    return k.cast(k.bitcast(stored, F16), F32);
  Vec bits = k.cast(stored, I32);
  auto word = [&](double number) { return k.constantLike(bits, number); };
  Vec magnitude = bits & word(0x7fff);
  Vec denormal = k.bitcast(k.cast(magnitude, F32) * k.constant(F32, bits.lanes, 0x1p-24), I32);
  Vec normal = (magnitude << 13) + word(exponentShift);
  Vec special = (magnitude << 13) | word(0x7f800000);
  Vec large = k.select(magnitude < word(0x7c00), normal, special);
  Vec widened = k.select(magnitude < word(0x400), denormal, large);
  return k.bitcast(widened | ((bits & word(0x8000)) << 16), F32);
}

Vec narrowToF16(Vec value) {
  Emitter &k = *value.emitter;
  if (k.target().convertsF16)
    return k.bitcast(k.cast(value, F16), U16);
  Vec bits = k.bitcast(value, I32);
  auto word = [&](double number) { return k.constantLike(bits, number); };
  Vec magnitude = bits & word(0x7fffffff);
  Vec size = k.bitcast(magnitude, F32);
  Vec half = k.constantLike(value, 0.5);
  Vec denormal = k.bitcast(size + half, I32) - k.bitcast(half, I32);
  Vec normal = (magnitude + word(0xfff - exponentShift) + ((magnitude >> 13) & word(1))) >> 13;
  Vec special = k.select(k.isNaN(value), word(0x7e00), word(0x7c00));
  Vec large = k.select(size < k.constantLike(value, 0x1p16), normal, special);
  Vec narrowed = k.select(size < k.constantLike(value, 0x1p-14), denormal, large);
  return k.cast(narrowed | ((bits >> 16) & word(0x8000)), U16);
}

Vec narrowToBF16(Vec value) {
  Emitter &k = *value.emitter;
  Vec bits = k.bitcast(value, U32);
  auto word = [&](double number) { return k.constantLike(bits, number); };
  Vec rounded = (bits + word(0x7fff) + ((bits >> 16) & word(1))) >> 16;
  return k.cast(k.select(k.isNaN(value), word(0x7fc0), rounded), U16);
}

std::pair<double, double> rangeOf(ElemKind narrowInteger) {
  double span = std::ldexp(1, static_cast<int>(8 * byteSize(narrowInteger)));
  double lowest = isSignedInteger(narrowInteger) ? -span / 2 : 0;
  return {lowest, lowest + span - 1};
}

/// From i32 that `kind` can hold. Clamping once more lets LLVM use its packing instructions.
Vec pack(Vec integers, ElemKind kind) {
  Emitter &k = *integers.emitter;
  auto [lowest, highest] = rangeOf(kind);
  integers =
      k.intrinsic("llvm.smax", I32, integers.lanes, {integers, k.constantLike(integers, lowest)});
  return k.cast(
      k.intrinsic("llvm.smin", I32, integers.lanes, {integers, k.constantLike(integers, highest)}),
      kind);
}

/// Four instructions for each 64 lanes, where LLVM would narrow each register by itself.
Vec packWideBytes(Vec integers) {
  Emitter &k = *integers.emitter;
  auto packHalves = [&](int first) {
    return k.intrinsic("llvm.x86.avx512.packssdw.512", I16, 32,
                       {k.slice(integers, first, 16), k.slice(integers, first + 16, 16)});
  };
  std::vector<Vec> parts;
  for (int first = 0; first < integers.lanes; first += 64) {
    Vec bytes = k.intrinsic("llvm.x86.avx512.packuswb.512", U8, 64,
                            {packHalves(first), packHalves(first + 32)});
    // They work within each 128 bits.
    Vec words =
        k.shuffle(k.bitcast(bytes, I32), {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15});
    parts.push_back(k.bitcast(words, U8));
  }
  return concatenate(parts);
}

Vec saturate(Vec value, ElemKind kind) {
  Emitter &k = *value.emitter;
  if (byteSize(kind) > 2)
    return k.intrinsic(isSignedInteger(kind) ? "llvm.fptosi.sat" : "llvm.fptoui.sat", kind,
                       value.lanes, {value});
  return pack(k.cast(clampToRange(value, kind), I32), kind);
}

Vec isNonzero(Vec value) {
  Emitter &k = *value.emitter;
  Vec zero = k.constantLike(value, 0);
  Vec differs = (value < zero) | (zero < value);
  return k.cast(isFloat(value.kind) ? differs | k.isNaN(value) : differs, U8);
}

} // namespace

ElemKind registerKind(ElemKind kind) { return kind == Bool ? U8 : arithmeticKind(kind); }

ElemKind memoryKind(ElemKind kind) { return isHalf(kind) ? U16 : registerKind(kind); }

Vec fromMemory(Vec stored, ElemKind kind) {
  Emitter &k = *stored.emitter;
  if (kind == BF16)
    return k.bitcast(k.cast(stored, U32) << 16, F32);
  return kind == F16 ? widenF16(stored) : stored;
}

Vec toMemory(Vec value, ElemKind kind) {
  return kind == F16 ? narrowToF16(value) : kind == BF16 ? narrowToBF16(value) : value;
}

Vec clampToRange(Vec value, ElemKind kind) {
  Emitter &k = *value.emitter;
  auto [lowest, highest] = rangeOf(kind);
  Vec low = k.constantLike(value, lowest);
  Vec high = k.constantLike(value, highest);
  if (isSignedInteger(kind)) // Otherwise the clamp makes 0 of NaN.
    value = k.select(k.isNaN(value), k.constantLike(value, 0), value);
  value = k.select(low < value, value, low);
  return k.select(value < high, value, high);
}

Vec roundToBytes(Vec value) {
  Emitter &k = *value.emitter;
  auto limit = [&](const char *intrinsic, Vec integers, double bound) {
    return k.intrinsic(intrinsic, integers.kind, integers.lanes,
                       {integers, k.constantLike(integers, bound)});
  };
  if (k.target().isMicrocontroller) {
    // Beside this constant there is no fraction, so the sum's low bits are the rounded number.
    constexpr float shifter = 0x1.8p23;
    constexpr auto zero = std::bit_cast<int32_t>(shifter);
    Vec bits = k.bitcast(value + k.constantLike(value, shifter), I32);
    Vec bytes = k.cast(limit("llvm.smin", limit("llvm.smax", bits, zero), zero + UINT8_MAX), U8);
    return k.select(k.isNaN(value), k.constantLike(bytes, 0), bytes);
  }
  if (k.target().platform.architecture() == Architecture::AArch64) {
    // NEON's conversion saturates, and makes 0 of NaN.
    Vec rounded = k.intrinsic("llvm.roundeven", F32, value.lanes, {value});
    Vec integers = k.intrinsic("llvm.fptoui.sat", U32, value.lanes, {rounded});
    return k.cast(limit("llvm.umin", integers, UINT8_MAX), U8);
  }
  // x86 makes the lowest integer of NaN and of whatever is too low, which then packs to 0.
  Vec highest = k.constantLike(value, UINT8_MAX);
  Vec integers =
      k.intrinsic("llvm.lrint", I32, value.lanes, {k.select(highest < value, highest, value)});
  bool fillsWideRegister = uses(k.target(), Path::Avx512) && value.lanes % 64 == 0;
  return fillsWideRegister && !k.target().isEmulated ? packWideBytes(integers) : pack(integers, U8);
}

Vec convertValue(Vec value, ElemKind kind) {
  Emitter &k = *value.emitter;
  if (isHalf(kind))
    return fromMemory(toMemory(k.cast(value, F32), kind), kind);
  if (kind == Bool)
    return isNonzero(value);
  return isFloat(value.kind) && isInteger(kind) ? saturate(value, kind) : k.cast(value, kind);
}

} // namespace ingot::cpu
