#pragma once

#include "Lowering/ConvProblem.h"

namespace ingot::cpu {

/// How a convolution is cut up for AMX.
///
/// The rows of a tile lie evenly spaced in memory. So the padded input of the whole batch is laid
/// out as one line of *positions*, on which each tap is at a fixed distance from its output. A
/// stride deals the input out to several such lines, the *phases*. The positions between the end of
/// one row of outputs and the start of the next are computed too, and dropped.
///
/// A *patch* is two tiles of positions by one *panel* of one or two tiles of output channels. It
/// advances in *steps* of up to 64 bytes of input channels. A task takes some panels over one
/// *block* of positions, which is staged as [phases][positions][groups][terms][channels].
struct AmxPlan {
  /// With `unfolds`, a position holds the channels of all taps along the last axis, so that narrow
  /// inputs fill a step.
  AmxPlan(const ConvProblem &problem, bool unfolds);

  ConvProblem problem;

  /// What tiles hold, U8 or BF16, and how many of those make up one element.
  ElemKind termKind;
  int terms;

  /// The taps that one position holds, and the window that is left.
  int64_t unfoldedTaps;
  Shape taps;
  int64_t stepBytes;
  int64_t stepsPerTap;
  /// The distances between the terms of a group, and between positions.
  int64_t termBytes;
  int64_t positionBytes;

  /// Along each axis.
  Shape phases, grid;
  /// How far a window reaches beyond its own position.
  int64_t halo = 0;
  /// The batch is one set, unless each image has its own weights.
  int64_t sets;
  /// Up to the last output of a set.
  int64_t positionsPerSet;

  int columns;
  int64_t panelsPerGroup;
  int64_t tileRows = 0;
  int64_t patchesPerBlock = 0;
  int64_t panelsPerTask;

  int64_t steps() const;
  /// The channels of one group at one position, and the same with the zeros that fill its steps.
  int64_t depth() const { return unfoldedTaps * problem.inputsPerGroup; }
  int64_t paddedDepth() const { return stepsPerTap * stepBytes / byteSize(termKind); }

  int64_t panelWidth() const { return int64_t{16} * columns; }
  int64_t panels() const { return problem.groups * panelsPerGroup; }
  /// A panel's weights are [steps][terms][words][width][word].
  int64_t weightBytesPerTerm() const { return stepBytes * panelWidth(); }
  int64_t panelBytes() const { return steps() * terms * weightBytesPerTerm(); }

  int64_t patchPositions() const { return 2 * tileRows; }
  int64_t blockPositions() const { return patchesPerBlock * patchPositions(); }
  int64_t blocksPerSet() const;
  int64_t phaseBytes() const;
  int64_t stagedBytes() const;

  /// An estimate for the whole layer.
  double cycles() const;

private:
  void layOutPositions();
  void chooseBlocks();
  double cyclesPerPatch(int64_t rows) const;
  double cyclesToStage(int64_t positions) const;
};

} // namespace ingot::cpu
