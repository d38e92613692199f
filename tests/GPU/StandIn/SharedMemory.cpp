// Loads, stores and asynchronous copies. What is asynchronous poisons its target at once, and
// arrives as late as PTX allows.
#include "GPU/StandIn/Faults.h"
#include "GPU/StandIn/Memory.h"
#include "GPU/StandIn/Threads.h"

#include <cstring>

namespace ingot::standin {
namespace {

Chunk chunkAt(const void *address) {
  Chunk chunk;
  std::memcpy(chunk.data(), address, sizeof(chunk));
  return chunk;
}

void write(Block &block, unsigned address, const Chunk &bytes) {
  size_t index = chunkIndex(block, address);
  block.dynamicMemory[index] = bytes;
  block.authors[index] = {&thisThread(), thisThread().publications};
}

void poisonChunk(Block &block, unsigned address) {
  block.dynamicMemory[chunkIndex(block, address)].fill(poison);
}

} // namespace

size_t chunkIndex(const Block &block, unsigned address) {
  auto offset = static_cast<int>(address - block.dynamicStart);
  if (address % sizeof(Chunk) != 0)
    fault("misaligned shared address, at offset {}", offset);
  if (offset < 0 || offset / sizeof(Chunk) >= block.dynamicMemory.size())
    fault("offset {} is outside the {} bytes of dynamic shared memory", offset,
          block.dynamicMemory.size() * sizeof(Chunk));
  return offset / sizeof(Chunk);
}

unsigned dynamicShared() { return thisThread().block->dynamicStart; }

void storeShared(unsigned to, const void *from) { write(*thisThread().block, to, chunkAt(from)); }

void loadShared(void *to, unsigned from) {
  const Block &block = *thisThread().block;
  std::memcpy(to, &block.dynamicMemory[chunkIndex(block, from)], sizeof(Chunk));
}

void publishToProducts() { ++thisThread().publications; }

void startCopy(unsigned to, const void *from, bool isInside) {
  Thread &thread = thisThread();
  if (isInside) {
    const Allocation *allocation = findAllocation(from, sizeof(Chunk));
    if (!allocation || allocation->gpu != thread.block->cluster->gpu)
      fault("cp.async reads outside the GPU's memory");
    if (reinterpret_cast<uintptr_t>(from) % sizeof(Chunk) != 0)
      fault("cp.async reads from a misaligned address");
  }
  poisonChunk(*thread.block, to);
  thread.copies.push_back(
      {thread.block, to, isInside ? chunkAt(from) : Chunk(), thread.copyGroups});
}

void commitCopies() { ++thisThread().copyGroups; }

void waitForCopies(int pending) {
  Thread &thread = thisThread();
  auto copy = thread.copies.begin();
  for (; copy != thread.copies.end() && copy->group < thread.copyGroups - pending; ++copy)
    write(*copy->block, copy->to, copy->bytes);
  thread.copies.erase(thread.copies.begin(), copy);
}

void storeToBlock(unsigned block, unsigned to, const void *from) {
  Cluster &cluster = *thisThread().block->cluster;
  if (block >= cluster.blocks.size())
    fault("it stores to block {} of a cluster of {}", block, cluster.blocks.size());
  Block &target = cluster.blocks[block];
  if (&target == thisThread().block)
    return storeShared(to, from);
  if (cluster.barrier.openings == 0)
    fault("it stores to another block before a cluster barrier, so that one may not have started");
  poisonChunk(target, to);
  cluster.stores.push_back({&target, to, chunkAt(from)});
}

void syncCluster(int line) {
  Cluster &cluster = *thisThread().block->cluster;
  arrive(cluster.barrier, "barrier.cluster", line, [&] {
    for (const Transfer &store : cluster.stores)
      write(*store.block, store.to, store.bytes);
    cluster.stores.clear();
  });
}

} // namespace ingot::standin
