#include "Runtime/Pager.h"

#include "Support/Arithmetic.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

namespace ingot {
namespace {

constexpr size_t never = SIZE_MAX;
/// The most that the system maps for one fault.
constexpr int64_t largestChunkBytes = 2 << 20;

int64_t chunkBytesFor(int64_t residentBytes) {
  constexpr uint64_t fewestChunks = 256;
  return std::clamp<int64_t>(std::bit_floor(residentBytes / fewestChunks), sysconf(_SC_PAGESIZE),
                             largestChunkBytes);
}

} // namespace

Pager::Pager(int64_t bytes, int64_t lastingBytes, int64_t residentBytes)
    : chunkBytes_(chunkBytesFor(residentBytes)), lastingBytes_(lastingBytes),
      limitChunks_(residentBytes / chunkBytes_), chunks_(ceilDiv(bytes, chunkBytes_)),
      file_(std::ssize(chunks_) * chunkBytes_, "paging"), mapping_(file_.map(largestChunkBytes)) {}

void Pager::addSequence(size_t steps, const std::vector<Use> &uses) {
  // For each chunk and each step that touches it: the uses that begin there, less those that end.
  std::vector<std::map<size_t, int>> changes(chunks_.size());
  for (const auto &[offset, bytes, touching] : uses) {
    if (bytes == 0 || touching.empty())
      continue;
    for (int64_t chunk = offset / chunkBytes_; chunk * chunkBytes_ < offset + bytes; ++chunk) {
      for (size_t step : touching)
        changes[chunk].try_emplace(step);
      ++changes[chunk][touching.front()];
      --changes[chunk][touching.back()];
    }
  }
  auto &touches = touches_.emplace_back(steps);
  for (size_t chunk = 0; chunk < chunks_.size(); ++chunk) {
    int open = static_cast<int64_t>(chunk) * chunkBytes_ < lastingBytes_;
    for (auto next = changes[chunk].begin(); next != changes[chunk].end();) {
      auto [step, change] = *next++;
      open += change;
      size_t nextStep = next == changes[chunk].end() ? never : next->first;
      touches[step].push_back({chunk, {true, open > 0, nextStep}});
    }
  }
}

void Pager::prepare(size_t sequence, size_t step) {
  const std::vector<Touch> &touches = touches_[sequence][step];
  for (const Touch &touch : touches) {
    if (!std::exchange(chunks_[touch.chunk].isResident, true))
      resident_.push_back(touch.chunk);
    chunks_[touch.chunk].nextStep = 0;
  }
  if (int64_t kept = std::max(limitChunks_, std::ssize(touches)); std::ssize(resident_) > kept) {
    std::ranges::nth_element(resident_, resident_.begin() + kept, {}, [&](size_t chunk) {
      return std::pair(chunks_[chunk].nextStep, chunk);
    });
    release({resident_.begin() + kept, resident_.end()});
    resident_.resize(kept);
  }
  peakChunks_ = std::max(peakChunks_, std::ssize(resident_));
  for (const Touch &touch : touches)
    chunks_[touch.chunk] = touch.after;
}

void Pager::releaseAll() {
  release(std::exchange(resident_, {}));
  madvise(data(), chunks_.size() * chunkBytes_, MADV_DONTNEED);
}

void Pager::release(std::vector<size_t> chunks) {
  std::ranges::sort(chunks);
  for (auto first = chunks.begin(); first != chunks.end();) {
    auto last = std::adjacent_find(first, chunks.end(), [&](size_t chunk, size_t next) {
      return next != chunk + 1 || chunks_[next].holdsData != chunks_[chunk].holdsData;
    });
    auto end = last == chunks.end() ? last : last + 1;
    int64_t offset = static_cast<int64_t>(*first) * chunkBytes_;
    int64_t bytes = (end - first) * chunkBytes_;
    // The pages of a shared mapping go to the system's cache, and from there to the file.
    madvise(data() + offset, bytes, MADV_DONTNEED);
    if (!chunks_[*first].holdsData)
      file_.discard(offset, bytes);
    for (; first != end; ++first)
      chunks_[*first].isResident = false;
  }
}

} // namespace ingot
