// Elements as they lie in memory, which threads move up to 16 bytes at a time.
#pragma once

#include "GPU/Scalars.h"

namespace ingot::gpu {

constexpr int widestAccess = 16;

/// One scalar for each position, in the kind's arithmetic type: f16 and bf16 are floats.
using Lanes = std::vector<Text>;

/// Neighbouring elements, several to a uint if they are small. One of 8 bytes is its own word.
struct Packed {
  ElemKind kind;
  /// So many elements move at once: a power of two, which their address is a multiple of.
  int perAccess = 1;
  std::vector<Text> words;

  /// For elements that are aligned to `alignedLanes` of them.
  Packed(ElemKind kind, int64_t alignedLanes);

  int perWord() const;
  std::string_view wordType() const;
  /// The value of one element. The words repeat, so a single element stands for all lanes.
  Text lane(int index) const;
  const Text &wordOf(int lane) const { return words[lane / perWord() % words.size()]; }

  /// Appends the words of one access.
  void load(Writer &k, const Text &pointer);
  /// Appends the words that hold `lanes`.
  void pack(const Lanes &lanes);
  /// Stores the words of access number `access`.
  void store(Writer &k, const Text &pointer, int access = 0) const;
};

/// A word whose elements are all `number`.
Text filledWord(ElemKind kind, double number);

/// A pointer to element number `index` of an argument.
Text pointerTo(Writer &k, size_t argument, ElemKind kind, const Text &index);

Text loadElement(Writer &k, size_t argument, ElemKind kind, const Text &index);
void storeElement(Writer &k, size_t argument, ElemKind kind, const Text &index, const Text &value);

/// The unsigned type, or the vector of uints, with so many bytes.
std::string_view bitsType(int64_t bytes);

/// The largest power of two, up to `most`, that divides `count`.
int largestPowerDividing(int64_t count, int64_t most);

} // namespace ingot::gpu
