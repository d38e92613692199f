#include "GPU/Conv/PlainConv.h"

#include "GPU/Generators.h"
#include "GPU/Nests.h"

#include <glog/logging.h>

#include <algorithm>

namespace ingot::gpu {
namespace {

/// The first product leaves its sums in the scratch memory, for the epilogue of the second.
Candidate generatePair(std::span<const ConvStep> products, LoopNest epilogue) {
  Type sums(products[0].problem().sumKind(), epilogue.extents);
  Term &first = *std::ranges::find_if(epilogue.result, isAccumulator);
  LoopNest keeping{.extents = epilogue.extents,
                   .parallelRank = epilogue.parallelRank,
                   .result = {{sums.kind(), Term::Accumulator{}}},
                   .resultArgument = scratchArgument};
  first = {sums.kind(), Term::Load{scratchArgument, resultAddressOf(keeping)}};
  return {.method = "tiles, twice",
          .launches = {generateUnsplitConv(products[0], keeping),
                       generateUnsplitConv(products[1], epilogue)},
          .scratchBytes = sums.bytes()};
}

} // namespace

// No load can pass a store, since the result may lie where an operand does. So all loads go first.
void storeSums(Writer &k, const LoopNest &epilogue, int count, int lanes,
               FunctionRef<SumVector(const Text &)> vectorAt) {
  size_t channelAxis = epilogue.parallelRank - 1;
  auto positionsOf = [&](const SumVector &vector) {
    Positions positions{unflatten(k, vector.pixel, std::span(epilogue.extents).first(channelAxis)),
                        channelAxis, lanes};
    positions.coordinates.push_back(vector.channel);
    return positions;
  };
  auto resultsAt = [&](const Text &number) {
    Lanes names;
    for (int lane = 0; lane < lanes; ++lane)
      names.push_back(fmt::format("results[{}][{}]", number, lane));
    return names;
  };
  k.line("{} results[{}][{}];", typeOf(epilogue.result.back().kind), count, lanes);
  k.unrolled("vector", count, [&](const Text &number) {
    SumVector vector = vectorAt(number);
    Lanes values = Formula(k, epilogue.result, positionsOf(vector)).evaluate(vector.sums);
    for (int lane = 0; const Text &result : resultsAt(number))
      k.line("{} = {};", result, values[lane++]);
  });
  LoopNest copy = storingOnly(epilogue);
  k.unrolled("vector", count, [&](const Text &number) {
    SumVector vector = vectorAt(number);
    Formula(k, copy.result, positionsOf(vector)).store(copy, resultsAt(number), vector.isValid);
  });
}

void declareSums(Writer &k, ElemKind kind, int rows, int columns) {
  k.line("{} sums[{}][{}];", typeOf(kind), rows, columns);
  k.unrolled("row", rows, [&](const Text &row) {
    k.unrolled("column", columns,
               [&](const Text &column) { k.line("sums[{}][{}] = 0;", row, column); });
  });
}

Text multiplyAdd(ElemKind sumKind, const Text &x, const Text &weight, const Text &sum) {
  if (sumKind == ElemKind::I32)
    return fmt::format("(int)((uint){} + (uint)({} * {}))", sum, x, weight);
  return fmt::format("{}({}, {}, {})", sumKind == ElemKind::F64 ? "fma" : "fmaf", x, weight, sum);
}

LoopNest epilogueOf(const ConvStep &step) {
  LoopNest epilogue = lowerToLoops(step.group);
  epilogue.resultAddress = resultAddressOf(epilogue);
  epilogue.coalesce(0, epilogue.parallelRank - 1);
  return epilogue;
}

Candidate generateSplitInMemory(const ConvStep &step, int64_t splits,
                                FunctionRef<Launch(const LoopNest &)> generateParts) {
  SplitNest split = splitReduction(epilogueOf(step), Opcode::Add, step.problem().sumKind(), splits);
  split.parts.coalesce(0, split.parts.parallelRank - 1);
  Candidate candidate = generateLoops(step.target, split.whole, step.arguments);
  CHECK_EQ(candidate.scratchBytes, 0);
  candidate.launches.insert(candidate.launches.begin(), generateParts(split.parts));
  candidate.scratchBytes = split.scratchBytes;
  return candidate;
}

Candidate generatePlainConv(const ConvStep &step) {
  LoopNest epilogue = epilogueOf(step);
  if (std::vector<ConvStep> products = step.products(); products.size() > 1)
    return generatePair(products, epilogue);
  constexpr int64_t narrowestTile = 16;
  if (step.problem().groups > 1 && step.problem().outputsPerGroup < narrowestTile)
    if (std::optional<Candidate> direct = generateDirectConv(step, epilogue))
      return *direct;
  return generateTiledConv(step, epilogue);
}

} // namespace ingot::gpu
