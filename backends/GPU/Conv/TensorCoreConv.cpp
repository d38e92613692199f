#include "GPU/Conv/TensorCoreConv.h"

#include "GPU/Conv/PlainConv.h"
#include "GPU/Conv/SlabCopier.h"
#include "GPU/Conv/SlabProducts.h"
#include "GPU/Conv/TeamConv.h"
#include "GPU/Conv/TileEpilogue.h"

#include <algorithm>

namespace ingot::gpu {
namespace {

using fmt::format;

/// Integer sums are exact. Float ones differ by their order, and then by a rounding of the result.
double toleranceFor(ElemKind kind) {
  return kind == ElemKind::U8 ? 0 : kind == ElemKind::BF16 ? 1e-2 : 3e-3;
}

class Generator {
public:
  Generator(const ConvStep &step, const Tiling &tiling)
      : step_(step), kind_(step.problem().kind), grid_(step, tiling),
        k_(step.target, step.arguments) {}

  Launch generate(const LoopNest &nest) {
    k_.waitsByItself();
    k_.line("letNextKernelStart();");
    k_.line("const uint stages = dynamicShared(), firstSlab = {};",
            grid_.splits > 1 ? format("blockIdx.z * {}", grid_.slabsPerBlock) : "0");
    locateTile(k_, step_, grid_, "blockIdx.x");
    for (const ConvStep &product : step_.products())
      copiers_.emplace_back(k_, product, grid_);
    declareSums(k_, grid_, kind_);
    fillPipeline();
    TileEpilogue epilogue(k_, step_, grid_, nest);
    epilogue.loadEarly();
    for (size_t product = 0; product < copiers_.size(); ++product)
      multiply(product);
    finishProducts(k_, grid_);
    if (grid_.clusterBlocks() > 1)
      addUpSplits();
    epilogue.store();

    Launch launch =
        k_.finish({{grid_.tiles, 1, grid_.splits}, grid_.threads(), grid_.residentBlocks});
    launch.dynamicSharedBytes = grid_.sharedBytes();
    launch.clusterBlocks = grid_.clusterBlocks();
    return launch;
  }

private:
  Text stageOf(const Text &slab) const {
    return format("stages + ({}) % {} * {}", slab, grid_.stages, grid_.stageBytes());
  }

  using Copy = FunctionRef<void(SlabCopier &, const Text &slab, const Text &stage)>;

  /// Lets `copy` work on the block's slab of this number, if there is one.
  void withSlab(const Text &slab, Copy copy) {
    Text stage = k_.define("uint", "stage", stageOf(slab));
    for (size_t product = 0; SlabCopier & copier : copiers_) {
      int first = grid_.productStarts[product++];
      k_.block(
          format("{}if ({} < {})", first > 0 ? "else " : "", slab, grid_.productStarts[product]),
          [&] { copy(copier, format("firstSlab + {} - {}", slab, first), stage); });
    }
  }

  void forFirstSlabs(FunctionRef<void()> body) {
    k_.line("#pragma unroll");
    k_.block(format("for (uint slab = 0; slab < {}; ++slab)", grid_.slabsAhead), body);
  }

  /// Constant weights set out while the kernel before still runs.
  void fillPipeline() {
    auto copyWeights = [&] {
      forFirstSlabs([&] {
        withSlab("slab", [](SlabCopier &copier, const Text &slab, const Text &stage) {
          copier.copyWeights(slab, stage);
        });
      });
    };
    bool areWeightsReady = std::ranges::all_of(step_.products(), [](const ConvStep &product) {
      return constantOf(product.conv->operands[1]);
    });
    if (grid_.clusterBlocks() > 1) // A block's memory may be written only once it has started.
      k_.line("clusterBarrier();");
    if (areWeightsReady)
      copyWeights();
    k_.line("waitForPreviousKernel();");
    if (!areWeightsReady)
      copyWeights();
    forFirstSlabs([&] {
      withSlab("slab", [](SlabCopier &copier, const Text &slab, const Text &stage) {
        copier.copyX(slab, stage);
      });
      k_.line("commitCopies();");
    });
  }

  void refill() {
    if (grid_.slabsAhead < grid_.slabsPerBlock)
      withSlab(k_.define("uint", "next", format("slab + {}", grid_.slabsAhead)),
               [](SlabCopier &copier, const Text &slab, const Text &stage) {
                 copier.copyX(slab, stage);
                 copier.copyWeights(slab, stage);
               });
    k_.line("commitCopies();");
  }

  void multiply(size_t product) {
    k_.line("#pragma unroll 1");
    k_.block(format("for (uint slab = {}; slab < {}; ++slab)", grid_.productStarts[product],
                    grid_.productStarts[product + 1]),
             [&] {
               k_.line("waitForCopies<{}>();", grid_.slabsAhead - 1);
               if (grid_.usesWarpGroups)
                 k_.line("publishToProducts();");
               k_.line(
                   "__syncthreads();"); // This slab has arrived, and the stage to refill is free.
               if (!grid_.usesWarpGroups)
                 refill();
               multiplySlab(k_, grid_, kind_, k_.define("uint", "stage", stageOf("slab")), product);
               if (grid_.usesWarpGroups) {
                 refill();
                 k_.line("waitForProducts<{}>();", grid_.overlapsProducts ? 1 : 0);
               }
             });
  }

  /// The cluster's first block adds the others' sums, always in the same order.
  void addUpSplits() {
    bool isInteger = step_.problem().isInteger();
    int perFragment = grid_.columnsPerWarp() / 2;
    auto forQuadruples = [&](const Text &split, auto body) {
      for (int first = 0; first < grid_.resultsPerThread(); first += 4)
        body(format("stages + {} + (({} - 1) * {} + {}) * {} + threadIdx.x * 16",
                    grid_.stages * grid_.stageBytes(), split, grid_.resultsPerThread(), first,
                    4 * grid_.threads()),
             [&](int index) {
               return format("sums[{}][{}]", first / perFragment, first % perFragment + index);
             });
    };
    k_.block("if (blockIdx.z != 0)", [&] {
      forQuadruples("blockIdx.z", [&](const Text &address, auto sum) {
        k_.line("storeToBlock(0, {0}, {1}({2}), {1}({3}), {1}({4}), {1}({5}));", address,
                isInteger ? "uint" : "__float_as_uint", sum(0), sum(1), sum(2), sum(3));
      });
    });
    k_.line("clusterBarrier();");
    k_.line("if (blockIdx.z != 0) return;");
    k_.line("#pragma unroll");
    k_.block(format("for (uint split = 1; split < {}; ++split)", grid_.splits), [&] {
      forQuadruples("split", [&](const Text &address, auto sum) {
        Text part = k_.define("uint4", "part", format("loadShared({})", address));
        for (int index = 0; index < 4; ++index)
          k_.line("{} += {}({}.{});", sum(index), isInteger ? "int" : "__uint_as_float", part,
                  "xyzw"[index]);
      });
    });
  }

  const ConvStep &step_;
  ElemKind kind_;
  TileGrid grid_;
  Writer k_;
  std::vector<SlabCopier> copiers_;
};

} // namespace

Candidate generateTensorCoreConv(const ConvStep &step, const Tiling &tiling) {
  auto generate = [&](const LoopNest &epilogue) {
    return Generator(step, tiling).generate(epilogue);
  };
  Candidate candidate;
  if (tiling.splitsInMemory)
    candidate = generateSplitInMemory(step, tiling.splits, generate);
  else if (tiling.teams)
    candidate.launches = {generateTeamConv(step, tiling)};
  else
    candidate.launches = {generate(lowerToLoops(step.group))};
  candidate.method = tiling.name();
  candidate.architecture = step.target.architecture;
  candidate.tolerance = toleranceFor(step.problem().kind);
  return candidate;
}

} // namespace ingot::gpu
