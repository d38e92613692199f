#pragma once

#include "Lowering/Program.h"
#include "Runtime/StatefulSlot.h"

namespace ingot {

/// The way between a device and the memory that it swaps to.
struct SwapLink {
  double latency = 0, bytesPerSecond = 1;
  /// Recomputing is preferred until it takes so many times as long as a swap out and back.
  double reluctance = 1;

  double secondsFor(int64_t bytes) const {
    return latency + static_cast<double>(bytes) / bytesPerSecond;
  }
};

/// A program's calls and the transfers between them, in the order in which they run. A call may run
/// more than once. It refers to the program, which must outlive it.
struct Schedule {
  /// Holds one value. Several steps write it only if they write the parts of a concatenation.
  struct Buffer {
    enum class Kind : uint8_t {
      /// A constant, an input or an output, at `location`.
      Given,
      /// On the device and beyond it. The position of `location` is planned last.
      Temporary,
      Swapped,
      /// A temporary that lies in the output at `location`.
      Borrowed,
    };

    Kind kind;
    Value value;
    Location location{Location::Area::Temporary, 0};
    /// For a variable's old value: the buffer of its new one, which is the same memory.
    std::optional<size_t> successor;

    bool isTemporary() const { return kind == Kind::Temporary; }
    /// Rounded up to the alignment.
    int64_t footprint() const;
  };

  /// A result that may lie where an operand does, by their positions among the arguments.
  struct Replacement {
    size_t operand, result;
  };

  struct Step {
    /// In the program. Copies and swaps have none.
    std::optional<size_t> call;
    std::optional<Transfer> transfer;
    /// Buffers: the operands, and then the results.
    std::vector<size_t> arguments;
    size_t operandCount = 0;
    std::vector<Replacement> replacements;
    /// Nothing for a transfer.
    double seconds = 0;
    bool isRepeat = false;

    std::span<const size_t> operands() const { return std::span(arguments).first(operandCount); }
    std::span<const size_t> results() const { return std::span(arguments).subspan(operandCount); }
    bool is(Transfer::Kind kind) const { return transfer && transfer->kind == kind; }
    bool isSwap() const { return is(Transfer::Kind::SwapOut) || is(Transfer::Kind::SwapIn); }
    bool inBackground() const { return transfer && transfer->inBackground; }
    bool movesChunk() const { return is(Transfer::Kind::Exchange) && inBackground(); }
    size_t stepsAlongside() const { return transfer ? transfer->stepsAlongside : 0; }
  };

  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  int64_t temporaryBytes = 0, swapBytes = 0;

  /// Adds a buffer for the same value as `like`.
  size_t addBuffer(Buffer::Kind kind, size_t like);
  /// Makes the new value of the variable at `old` a temporary, which a last step copies there.
  void updateByCopy(size_t old);
  /// What a copy or a swap moves.
  int64_t bytesMovedBy(const Step &step) const { return buffers[step.arguments[0]].footprint(); }
  /// A copy or a swap.
  Step transferBetween(Transfer::Kind kind, size_t from, size_t to) const;
};

/// The calls in their given order. An input and an output of one name and type, as those of
/// `variables` must be, become each other's old and new value. `order` then lets them share memory.
Schedule scheduleOf(const Program &program, std::span<const Port> variables);

/// For each buffer, the steps that take it, in order and each once.
std::vector<std::vector<size_t>> usersOf(const Schedule &schedule);

/// The time between two successive uses of a temporary, by those steps.
struct Gap {
  size_t buffer, from, to;
};
std::vector<Gap> gapsOf(const Schedule &schedule);

/// Whether each of these steps sends a chunk, and its counterpart later receives one in its rows.
bool landInVacatedRows(const Schedule &schedule, std::span<const size_t> departures,
                       std::span<const size_t> landings);

/// The steps from `first` to before `end`, during which a buffer holds memory of its own.
struct Lifetime {
  size_t first = 0, end = 0;
  /// The result that takes the memory over, in the step `end`.
  std::optional<size_t> heir;
};
/// By buffer. A transfer's buffers live for as long as it may run.
std::vector<Lifetime> lifetimesOf(const Schedule &schedule);

/// For each step, the bytes of the temporaries that are alive during it.
std::vector<int64_t> liveBytes(const Schedule &schedule);
int64_t peakLiveBytes(const Schedule &schedule);

std::string toText(const Schedule &schedule, const Program &program);

/// `kernels` has one for each of the program's calls, and null for a transfer.
Artifact assemble(const Schedule &schedule, const Program &program,
                  std::span<const std::shared_ptr<const Kernel>> kernels);

std::vector<BufferUse> bufferUsesOf(const Schedule &schedule);

} // namespace ingot
