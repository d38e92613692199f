#pragma once

#include "Runtime/TemporaryFile.h"

#include <vector>

namespace ingot {

/// Memory in a file's mapping, of which only so much stays resident. Pages come on demand. Since
/// all uses are known, those that go are the ones that are needed last.
class Pager {
public:
  struct Use {
    int64_t offset, bytes;
    /// In order.
    std::vector<size_t> steps;
  };

  /// The first `lastingBytes` keep their contents. The rest keeps them from the first step of a use
  /// to its last.
  Pager(int64_t bytes, int64_t lastingBytes, int64_t residentBytes);

  std::byte *data() const { return mapping_.get(); }

  /// Describes the next sequence of steps. They are numbered from 0.
  void addSequence(size_t steps, const std::vector<Use> &uses);

  /// Makes room for a step's arguments. Only if they alone are more does it pass the limit.
  void prepare(size_t sequence, size_t step);
  /// Lets all pages go, such as around a use outside the sequences.
  void releaseAll();

  int64_t peakBytes() const { return peakChunks_ * chunkBytes_; }

private:
  /// The unit that comes and goes.
  struct Chunk {
    bool isResident = false;
    bool holdsData = true;
    size_t nextStep = 0;
  };
  /// A step's use of a chunk, and the state that it leaves it in.
  struct Touch {
    size_t chunk;
    Chunk after;
  };

  void release(std::vector<size_t> chunks);

  int64_t chunkBytes_, lastingBytes_, limitChunks_;
  int64_t peakChunks_ = 0;
  std::vector<Chunk> chunks_;
  std::vector<size_t> resident_;
  /// By sequence and step.
  std::vector<std::vector<std::vector<Touch>>> touches_;
  TemporaryFile file_;
  std::shared_ptr<std::byte> mapping_;
};

} // namespace ingot
