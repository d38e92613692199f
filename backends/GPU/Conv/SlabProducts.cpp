#include "GPU/Conv/SlabProducts.h"

#include "GPU/Conv/Layout.h"
#include "GPU/Conv/SlabCopier.h"

namespace ingot::gpu {
namespace {

using fmt::format;

constexpr int groupRows = groupWarps * fragmentRows;

std::string_view suffixFor(ElemKind kind) {
  return kind == ElemKind::F16    ? "F16"
         : kind == ElemKind::BF16 ? "BF16"
         : kind == ElemKind::F32  ? "TF32"
                                  : "U8";
}

/// All of a matrix descriptor but its address: the swizzle, and the distance of eight lines.
uint64_t descriptorFlags(int slabBytes) {
  uint64_t swizzle = slabBytes == 128 ? 1 : 2;
  return swizzle << 62 | static_cast<uint64_t>(8 * slabBytes / chunkBytes) << 32 | 1 << 16;
}

void multiplyByGroups(Writer &k, const TileGrid &grid, ElemKind kind, const Text &stage,
                      int first) {
  auto describe = [&](const Text &line) {
    // In a cluster, the high bits of an address number the block.
    return k.define("unsigned long long", "descriptor",
                    format("{:#x}ull | ({} + {} * {}) % 0x40000 / {}",
                           descriptorFlags(grid.slabBytes), stage, line, grid.slabBytes,
                           chunkBytes));
  };
  Text rows = describe("groupRow");
  Text columns = describe(format("{}", grid.rows));
  k.line("beginProducts();");
  for (int depth = 0; depth < grid.slabBytes; depth += instructionBytes)
    for (int fragment = 0; fragment < grid.fragmentsPerWarp(); ++fragment)
      k.line("groupProduct{}<{}>(sums[{}], {} + {}, {} + {});", suffixFor(kind), grid.columns,
             first + fragment, rows, (fragment * groupRows * grid.slabBytes + depth) / chunkBytes,
             columns, depth / chunkBytes);
  k.line("commitProducts();");
}

void multiplyByWarps(Writer &k, const TileGrid &grid, ElemKind kind, const Text &stage, int first) {
  int pairs = grid.columnsPerWarp() / 16;
  k.line("#pragma unroll");
  k.block(format("for (uint step = 0; step < {}; ++step)", grid.slabBytes / instructionBytes), [&] {
    k.line("uint a[{}][4], b[{}][4];", grid.fragmentsPerWarp(), pairs);
    Text rows =
        k.define("uint", "rows",
                 format("{} + {}", stage,
                        swizzled("(warpRow + lane % 16)", "2 * step + lane / 16", grid.slabBytes)));
    Text columns =
        k.define("uint", "columns",
                 format("{} + {}", stage,
                        swizzled(format("({} + warpColumn + lane / 16 * 8 + lane % 8)", grid.rows),
                                 "2 * step + lane / 8 % 2", grid.slabBytes)));
    for (int fragment = 0; fragment < grid.fragmentsPerWarp(); ++fragment)
      k.line("loadMatrices(a[{}], {} + {});", fragment, rows,
             fragment * fragmentRows * grid.slabBytes);
    for (int pair = 0; pair < pairs; ++pair)
      k.line("loadMatrices(b[{}], {} + {});", pair, columns, pair * 16 * grid.slabBytes);
    for (int fragment = 0; fragment < grid.fragmentsPerWarp(); ++fragment)
      for (int eighth = 0; eighth < 2 * pairs; ++eighth)
        k.line("warpProduct{0}(sums[{5}] + {2}, a[{1}], b[{3}] + {4});", suffixFor(kind), fragment,
               4 * eighth, eighth / 2, eighth % 2 * 2, first + fragment);
  });
}

void pinSums(Writer &k, const TileGrid &grid) {
  k.line("#pragma unroll");
  k.line("for (int i = 0; i < {0}; ++i) pinSum(sums[i / {1}][i % {1}]);",
         grid.sumSets * grid.resultsPerThread(), grid.columnsPerWarp() / 2);
}

} // namespace

int fragmentPitch(const Tiling &tiling) { return tiling.usesWarpGroups ? groupRows : fragmentRows; }

void declareSums(Writer &k, const TileGrid &grid, ElemKind kind) {
  k.line("{} sums[{}][{}] = {{}};", kind == ElemKind::U8 ? "int" : "float",
         grid.sumSets * grid.fragmentsPerWarp(), grid.columnsPerWarp() / 2);
  k.line("const uint warp = (threadIdx.x - {1}) % {2} / {0}, lane = threadIdx.x % {0};",
         warpThreads, grid.teams ? grid.copyingThreads() : 0, grid.teamThreads());
  if (grid.usesWarpGroups) {
    k.line("const uint groupRow = warp / {} * {};", groupWarps,
           grid.fragmentsPerWarp() * groupRows);
    k.line("const uint warpRow = groupRow + warp % {} * {}, warpColumn = 0;", groupWarps,
           fragmentRows);
    pinSums(k, grid);
  } else {
    k.line("const uint warpRow = warp % {0} * {1}, warpColumn = warp / {0} * {2};", grid.rowWarps,
           grid.rows / grid.rowWarps, grid.columnsPerWarp());
  }
}

void multiplySlab(Writer &k, const TileGrid &grid, ElemKind kind, const Text &stage,
                  size_t product) {
  int first = static_cast<int>(product) % grid.sumSets * grid.fragmentsPerWarp();
  (grid.usesWarpGroups ? multiplyByGroups : multiplyByWarps)(k, grid, kind, stage, first);
}

void finishProducts(Writer &k, const TileGrid &grid) {
  if (!grid.usesWarpGroups)
    return;
  k.line("waitForProducts<0>();");
  pinSums(k, grid);
}

} // namespace ingot::gpu
