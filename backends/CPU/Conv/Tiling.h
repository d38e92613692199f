#pragma once

#include "CPU/Conv/Blocks.h"
#include "CPU/Target.h"

namespace ingot::cpu {

/// Zero stands for what suits the target.
struct TilingChoice {
  int vectors = 0;
  int channelsPerWord = 0;
};

/// How Ingot's own kernel cuts up a convolution. A register tile sums a few pixels by one panel of
/// output channels. It advances a word at a time: one float, or the integers that one instruction
/// sums.
struct Tiling {
  /// `packedKind` is the element kind of the packed weights.
  Tiling(const ConvProblem &problem, const Target &target, ElemKind packedKind,
         TilingChoice choice = {});

  BlockFormat format;
  ElemKind weightsKind;
  ElemKind sumKind;
  int64_t wordsPerGroup;

  int lanes;
  int vectors;
  int mostRows;
  /// Whether a tile loads a vector of words from each row, and multiplies by its lanes.
  bool isByLane;
  /// Whether one instruction multiplies pairs of 16 bits and adds them to the sums.
  bool fusesPairs;

  /// A panel lies within one group, unless groups are so narrow that several share its vector.
  int groupsPerPanel;
  /// The output channels are cut into sections, each padded to whole panels: the groups, or one
  /// section if panels span groups.
  int64_t sectionChannels;
  int64_t panelsPerSection;
  int64_t panels;

  /// Estimates: for one vector instruction of the usual tile, for the tiles that cover some pixels
  /// with one panel, and for a whole problem.
  double cyclesPerProduct() const;
  double cyclesOfPanel(int64_t pixels, int64_t steps, double perProduct) const;
  double cyclesFor(const ConvProblem &problem, double perProduct, int64_t panelBytes) const;

  /// The pixels and the channels of a tile, such as "6x16".
  std::string name() const { return fmt::format("{}x{}", mostRows, width()); }
  /// Holds one word of the input.
  ElemKind wordKind() const { return format.channelMultiple == 1 ? format.kind : sumKind; }
  int width() const { return lanes * vectors; }
  /// Of packed weights for one word.
  int64_t bytesPerStep() const { return width() * format.channelMultiple * byteSize(weightsKind); }
  int64_t bytesPerTap() const { return wordsPerGroup * bytesPerStep(); }
  /// Of the sums of one row.
  int64_t rowBytes() const { return width() * byteSize(sumKind); }
};

} // namespace ingot::cpu
