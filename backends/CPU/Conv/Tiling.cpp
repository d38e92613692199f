#include "CPU/Conv/Tiling.h"

#include "CPU/Conv/Layer.h"
#include "Support/Arithmetic.h"

#include <algorithm>

namespace ingot::cpu {
namespace {

using enum ElemKind;

/// Each row of a tile needs a general register for its address.
int mostAddresses(const Target &target) { return target.isMicrocontroller ? 3 : 8; }

/// A vector that spans groups picks its inputs with shuffles, which are unrolled over the group.
constexpr int64_t mostWordsShuffled = 16;

BlockFormat formatFor(const ConvProblem &problem, const Target &target, int channelsPerWord) {
  // Weights that pad a word would take up a microcontroller's memory.
  if (problem.isInteger() && target.isMicrocontroller)
    return {U8, problem.inputsPerGroup % channelsPerWord == 0 ? channelsPerWord : 1};
  if (problem.isInteger() && target.dot == Target::DotInstruction::Sdot)
    return {I8, channelsPerWord};
  if (problem.isInteger())
    return {channelsPerWord == 4 ? U8 : I16, channelsPerWord};
  // What pads a word is left undefined, and could be NaN.
  if (problem.kind == BF16 && target.prefersBf16Pairs() && problem.inputsPerGroup % 2 == 0)
    return {BF16, 2};
  return {problem.sumKind()};
}

} // namespace

Tiling::Tiling(const ConvProblem &problem, const Target &target, ElemKind packedKind,
               TilingChoice choice)
    : format(formatFor(problem, target,
                       choice.channelsPerWord ? choice.channelsPerWord : target.channelsPerWord)),
      weightsKind(packedKind), sumKind(problem.sumKind()),
      wordsPerGroup(ceilDiv(problem.inputsPerGroup, format.channelMultiple)),
      lanes(target.lanesOf(byteSize(problem.sumKind()))) {
  bool spansGroups = problem.groups > 1 && problem.outputsPerGroup < lanes &&
                     lanes % problem.outputsPerGroup == 0 && wordsPerGroup <= mostWordsShuffled;
  groupsPerPanel = spansGroups ? static_cast<int>(lanes / problem.outputsPerGroup) : 1;
  if (problem.groups % groupsPerPanel != 0)
    format.overreadBytes = groupsPerPanel * wordsPerGroup * byteSize(problem.sumKind());

  vectors = static_cast<int>(
      std::min<int64_t>(choice.vectors ? choice.vectors : target.vectorRegisters / 8,
                        ceilDiv(problem.outputsPerGroup, lanes)));
  // Beside the sums, a tile holds one step of weights, an input, and a product unless that is
  // fused.
  int others = vectors + 1 + (format.kind != F32);
  // By lane, it holds an input for each row, and two vectors of weights at a time.
  isByLane = target.multipliesByLane && !spansGroups;
  fusesPairs = uses(target, Path::Vnni);
  mostRows =
      std::min(mostAddresses(target), isByLane ? (target.vectorRegisters - 2) / (vectors + 1)
                                               : (target.vectorRegisters - others) / vectors);

  sectionChannels = spansGroups ? problem.outputChannels() : problem.outputsPerGroup;
  panelsPerSection = ceilDiv(sectionChannels, width());
  panels = problem.outputChannels() / sectionChannels * panelsPerSection;
}

double Tiling::cyclesPerProduct() const {
  // Most Arm cores have one pipe for widening products, and two for the others.
  double widened = format.channelMultiple == 1 ? 1 : 0.6;
  return (format.kind == I16 && !fusesPairs ? widened : 0.52) + (groupsPerPanel > 1 ? 0.6 : 0);
}

double Tiling::cyclesOfPanel(int64_t pixels, int64_t steps, double perProduct) const {
  constexpr double perLoad = 0.55;
  constexpr double perTile = 20;
  auto tiles = static_cast<double>(ceilDiv(pixels, mostRows));
  double rows = static_cast<double>(pixels) / tiles;
  double latency = sumKind == I32 ? 1 : 4;
  double rowLoads = isByLane ? rows / lanes : rows;
  // Loads that hide on an idle core cost time beside another hardware thread, and weights come from
  // further away than inputs.
  double perStep =
      std::max({rows * vectors * perProduct, (rowLoads + vectors) * perLoad, latency}) +
      0.015 * (rowLoads + 3 * vectors);
  return tiles * (static_cast<double>(steps) * perStep + rows * vectors + perTile);
}

double Tiling::cyclesFor(const ConvProblem &problem, double perProduct, int64_t panelBytes) const {
  double perPanel =
      cyclesOfPanel(problem.pixelsPerImage(), problem.taps() * wordsPerGroup, perProduct);
  return withWeightsFromMemory(perPanel * static_cast<double>(problem.images * panels),
                               panels * panelBytes);
}

} // namespace ingot::cpu
