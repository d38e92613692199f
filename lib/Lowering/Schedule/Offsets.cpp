#include "Lowering/Schedule/Passes.h"
#include "Support/Arithmetic.h"

#include <algorithm>
#include <cmath>

namespace ingot {
namespace {

/// Memory that one buffer holds, or several that replace each other.
struct Block {
  size_t first, end;
  int64_t bytes;
  std::vector<size_t> buffers;
  int64_t offset = 0;
};

std::vector<Block> blocksOf(const Schedule &schedule, Schedule::Buffer::Kind kind) {
  std::vector<Lifetime> lifetimes = lifetimesOf(schedule);
  std::vector<bool> isHeir(lifetimes.size());
  for (const Lifetime &lifetime : lifetimes)
    if (lifetime.heir)
      isHeir[*lifetime.heir] = true;

  std::vector<Block> blocks;
  for (size_t index = 0; index < lifetimes.size(); ++index) {
    if (schedule.buffers[index].kind != kind || isHeir[index])
      continue;
    Block block{lifetimes[index].first, 0, schedule.buffers[index].footprint()};
    for (std::optional<size_t> buffer = index; buffer; buffer = lifetimes[*buffer].heir) {
      block.buffers.push_back(*buffer);
      block.end = lifetimes[*buffer].end;
    }
    blocks.push_back(std::move(block));
  }
  return blocks;
}

/// Gives each block in turn the lowest offset that is free throughout its life. Returns the area.
int64_t placeInTurn(std::span<Block *const> blocks) {
  struct Placed {
    int64_t offset, top;
    size_t first, end;
  };
  std::vector<Placed> byOffset;
  int64_t area = 0;
  for (Block *block : blocks) {
    int64_t offset = 0;
    for (const Placed &other : byOffset) {
      if (other.offset >= offset + block->bytes)
        break;
      if (other.first < block->end && block->first < other.end)
        offset = std::max(offset, other.top);
    }
    block->offset = offset;
    area = std::max(area, checkedAdd(offset, block->bytes));
    byOffset.insert(std::ranges::upper_bound(byOffset, offset, {}, &Placed::offset),
                    {offset, offset + block->bytes, block->first, block->end});
  }
  return area;
}

/// Tries several orders, from the largest first to the longest-lived first, and keeps the best.
int64_t place(Schedule &schedule, Schedule::Buffer::Kind kind, int64_t leastPossible) {
  std::vector<Block> blocks = blocksOf(schedule, kind);
  std::vector<Block *> turns;
  turns.reserve(blocks.size());
  for (Block &block : blocks)
    turns.push_back(&block);

  std::optional<int64_t> smallest;
  for (double weightOfLife : {0.01, 0.5, 1.0, 2.0, 8.0}) {
    std::ranges::sort(turns, std::greater(), [&](const Block *block) {
      return static_cast<double>(block->bytes) * std::pow(block->end - block->first, weightOfLife);
    });
    int64_t area = placeInTurn(turns);
    if (smallest && area >= *smallest)
      continue;
    smallest = area;
    for (const Block &block : blocks)
      for (size_t buffer : block.buffers)
        schedule.buffers[buffer].location.position = block.offset;
    if (area <= leastPossible)
      break;
  }
  return *smallest;
}

} // namespace

void assignOffsets(Schedule &schedule) {
  using Kind = Schedule::Buffer::Kind;
  schedule.temporaryBytes = place(schedule, Kind::Temporary, peakLiveBytes(schedule));
  schedule.swapBytes = place(schedule, Kind::Swapped, INT64_MAX);
}

} // namespace ingot
