// Exact int8 with the byte instruction of AVX2, which multiplies twice as many numbers as the
// 16-bit one but sums them in 16 bits. A "chain" is a few words whose products are added up before
// they are widened. The weights are known, so the compiler can tell where some input could overflow
// a chain. It deals each panel's words out so that few can, and takes the largest weights out of
// those. They are applied apart.
#pragma once

#include "CPU/Conv/Tiling.h"
#include "Support/Arithmetic.h"
#include "ingot/Tensor.h"

namespace ingot::cpu {

constexpr int64_t wordBytes = 4;

/// How a panel's words form chains. A panel holds the sums' starting values, and then for each
/// chain its centres, if any, and its words.
struct ChainLayout {
  ConvProblem problem;
  Tiling tiling;
  /// Of all the chains but the last, which may be shorter.
  int64_t chainWords;
  /// Starting from the centre of its range takes a chain one more addition, and lets it be longer.
  bool isCentred;

  int64_t words() const { return problem.taps() * tiling.wordsPerGroup; }
  int64_t chains() const { return ceilDiv(words(), chainWords); }
  int64_t chainBytes() const { return (chainWords + isCentred) * tiling.rowBytes(); }
  int64_t panelBytes() const { return (1 + words() + chains() * isCentred) * tiling.rowBytes(); }
};

/// A weight that was taken out of its chain.
struct Outlier {
  /// Within the panel.
  int32_t channel;
  /// The byte of the window that it multiplies, if all its words were in a row.
  int32_t input;
  int32_t weight;
};

struct ChainWeights {
  Tensor panels;
  /// i32 [panels][words]: which word of the window each of a panel's words multiplies.
  Tensor order;
  /// For each panel, in the order of their channels.
  std::vector<std::vector<Outlier>> outliers;
};

/// `weights` are canonical.
ChainWeights packChains(const ChainLayout &layout, const Tensor &weights);

/// An estimate from some of the panels.
double outliersPerPanel(const ChainLayout &layout, const Tensor &weights);

} // namespace ingot::cpu
