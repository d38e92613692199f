#pragma once

#include "GPU/Fft/Numbers.h"
#include "Lowering/Fft/Stage.h"

namespace ingot::gpu {

/// A position in a line, and the bounds that are known for it.
struct LinePosition {
  Text value;
  int64_t least, most;
};

/// One line of a transform's operand or result, in the device's memory.
class StoredLine {
public:
  /// `argument` holds the side, and `indices` its cuts.
  StoredLine(Writer &k, const fft::Side &side, const std::vector<Text> &coordinates,
             size_t argument, size_t indices);

  /// Whether the position may be one that memory has.
  bool mayHave(const LinePosition &position) const { return position.least < side_.cuts.back(); }

  /// All addresses are found before the first load, so that the loads are under way together.
  ComplexFloats load(std::span<const LinePosition> positions);
  void store(const LinePosition &position, const ComplexFloat &z);

private:
  struct Piece {
    Text first, count;
  };

  Piece pieceOf(const Text &position);
  Text addressOf(const Text &position);
  /// Empty if it always does.
  Text has(const LinePosition &position) const;
  /// Of the real part, or of both.
  std::vector<Text> loadParts(const Text &address);

  Writer &k_;
  const fft::Side &side_;
  size_t argument_, indices_;
  /// 2 if both parts are aligned for one access.
  int partsPerAccess_;
  /// The line's address in a piece of `count` positions has the terms `start_ + count * growth_`.
  Text start_, growth_;
};

} // namespace ingot::gpu
