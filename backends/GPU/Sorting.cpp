// A merge sort with a thread for each element, whose new place is the number of those that precede
// it in the runs that are merged. A binary search in each run counts them.

#include "GPU/Sorting.h"

#include "GPU/Grids.h"

namespace ingot::gpu {
namespace {

constexpr int64_t firstRunLength = 64;
constexpr int64_t runsPerMerge = 8;

struct Merge {
  int64_t runLength, runs;
  /// Unset for the original order.
  std::optional<IndexArray> from;
  IndexArray to;
};

Text isBelow(ElemKind kind, const Text &a, const Text &b) {
  return isFloat(kind) ? fmt::format("({0} < {1} || ({0} == {0} && {1} != {1}))", a, b)
                       : fmt::format("({} < {})", a, b);
}

Launch generateMerge(Writer &k, const Sort &sort, const Merge &merge,
                     FunctionRef<Text(Writer &, const Text &)> keyAt) {
  return forEachPosition(k, {sort.rows, sort.length}, [&](const std::vector<Text> &at) {
    Text row = k.define("Index", "row", fmt::format("{} * {}", at[0], sort.length));
    auto indexAt = [&](const Text &position) {
      return merge.from ? merge.from->load(k, fmt::format("{} + {}", row, position)) : position;
    };
    Text index = indexAt(at[1]);
    Text key = keyAt(k, fmt::format("{} + {}", row, index));
    int64_t span = std::min(merge.runLength * merge.runs, sort.length);
    Text first = k.define("Index", "first", fmt::format("{0} / {1} * {1}", at[1], span));
    Text end = k.define("Index", "end",
                        fmt::format("{1} - {0} < {2} ? {1} : {0} + {2}", first, sort.length, span));
    k.line("Index place = {};", first);
    k.block(fmt::format("for (Index run = {}; run < {}; run += {})", first, end, merge.runLength),
            [&] {
              k.line("Index low = run, high = {0} - run < {1} ? {0} : run + {1};", end,
                     merge.runLength);
              k.block("while (low < high)", [&] {
                k.line("const Index middle = low + (high - low) / 2;");
                Text otherIndex = indexAt("middle");
                Text other = keyAt(k, fmt::format("{} + {}", row, otherIndex));
                const Text &a = sort.descending ? key : other;
                const Text &b = sort.descending ? other : key;
                k.line("if ({} || (!{} && {} < {})) low = middle + 1; else high = middle;",
                       isBelow(sort.kind, a, b), isBelow(sort.kind, b, a), otherIndex, index);
              });
              k.line("place += low - run;");
            });
    merge.to.store(k, row + " + place", index);
  });
}

} // namespace

Text IndexArray::load(Writer &k, const Text &position) const {
  return k.define("Index", "index",
                  loadElement(k, argument, ElemKind::I64, fmt::format("{} + {}", first, position)));
}

void IndexArray::store(Writer &k, const Text &position, const Text &index) const {
  storeElement(k, argument, ElemKind::I64, fmt::format("{} + {}", first, position), index);
}

bool Sort::needsSpare() const { return length > firstRunLength; }

std::vector<Launch> Sort::generate(const Target &target, std::span<const Type> arguments,
                                   FunctionRef<Text(Writer &, const Text &)> keyAt) const {
  int merges = 1;
  for (int64_t sorted = firstRunLength; sorted < length; sorted *= runsPerMerge)
    ++merges;
  std::vector<Launch> launches;
  for (Merge merge{1, firstRunLength, std::nullopt, {}}; merges-- > 0;) {
    merge.to = merges % 2 == 0 ? result : spare;
    Writer k(target, arguments);
    launches.push_back(generateMerge(k, *this, merge, keyAt));
    merge = {merge.runLength * merge.runs, runsPerMerge, merge.to, {}};
  }
  return launches;
}

} // namespace ingot::gpu
