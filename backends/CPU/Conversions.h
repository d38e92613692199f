// Elements between memory and registers, and from kind to kind, by the rules of Tensor/Elements.h.
// In registers f16 and bf16 are f32, and bool is u8.
#pragma once

#include "CPU/Emitter.h"

namespace ingot::cpu {

ElemKind registerKind(ElemKind kind);

/// The integer kind, or the kind itself, in which elements are loaded and stored.
ElemKind memoryKind(ElemKind kind);

/// From `memoryKind(kind)` to `registerKind(kind)`, and back.
Vec fromMemory(Vec stored, ElemKind kind);
Vec toMemory(Vec value, ElemKind kind);

/// The value of a Cast to `kind`, as `registerKind(kind)`.
Vec convertValue(Vec value, ElemKind kind);

/// A float within the range of `kind`, an integer of 8 or 16 bits. NaN gives 0.
Vec clampToRange(Vec value, ElemKind kind);
/// A Round and then a Cast of f32 to u8, on a microcontroller or a target that `roundsToEven`.
Vec roundToBytes(Vec value);

inline Vec loadElements(Pointer address, ElemKind kind, int lanes) {
  return fromMemory(address.emitter->load(address, memoryKind(kind), lanes), kind);
}

} // namespace ingot::cpu
