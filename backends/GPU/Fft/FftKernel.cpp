#include "GPU/Fft/Schedule.h"
#include "GPU/Fft/StoredLine.h"
#include "GPU/Formula.h"
#include "GPU/Generators.h"
#include "Support/Arithmetic.h"

#include <algorithm>

namespace ingot::gpu {
namespace {

using Work = Sweep::Work;

/// A block reads all of its lines before it writes any, so the result may lie where the operand
/// does.
class FftGenerator {
public:
  FftGenerator(const Target &target, const Group &group, std::span<const Type> arguments)
      : k_(target, arguments), group_(group), stage_(*group.root().as<fft::Stage>()),
        plan_(stage_.plan), lines_(fft::linesOf(group)), schedule_(plan_, lines_) {}

  Candidate generate() {
    if (schedule_.sweeps.size() > 1)
      k_.line("SHARED float2 tile[{}];", schedule_.sharedNumbers());
    for (const Sweep &sweep : schedule_.sweeps) {
      if (!isFirst(sweep))
        k_.line("BARRIER();");
      forEachTask(sweep, [&](const Task &task) { write(task, transform(task, read(task))); });
    }
    int64_t blocks = ceilDiv(product(lines_.extents), schedule_.linesPerBlock());
    return {.method = plan_.describe(),
            .launches = {k_.finish({.blocks = {blocks, 1, 1},
                                    .threads = schedule_.threads,
                                    .residentBlocks = residentBlocks()})}};
  }

private:
  /// The numbers of one butterfly.
  struct Task {
    const Sweep &sweep;
    int radix;
    /// Of its first number, on the schedule's axes.
    Positions first;
    /// Among all lines.
    Text line;

    int64_t stepIn(const Index &weights) const {
      return sweep.work == Work::Copy ? 0 : weights[sweep.pass];
    }
    Text at(const Index &weights, int number, int64_t offset = 0) const {
      return first.at({offset + number * stepIn(weights), weights});
    }
  };

  bool isFirst(const Sweep &sweep) const { return &sweep == &schedule_.sweeps.front(); }
  bool isLast(const Sweep &sweep) const { return &sweep == &schedule_.sweeps.back(); }

  size_t argument(fft::Stage::Argument which) const {
    return which == fft::Stage::Result ? group_.operands.size()
                                       : group_.argumentFor(group_.root().operands[which]);
  }

  /// Leaves a thread 80 registers, unless it has a large prime's butterfly to hold.
  int residentBlocks() const {
    constexpr int residentThreads = 768, mostBlocks = 8;
    bool hasLargePrime = std::ranges::any_of(
        plan_.passes, [](const auto &pass) { return pass.radix > fftLimits.largestRadix; });
    return hasLargePrime ? 1 : std::min(residentThreads / schedule_.threads, mostBlocks);
  }

  void forEachTask(const Sweep &sweep, FunctionRef<void(const Task &)> body) {
    Shape tasks = schedule_.tasksOf(sweep);
    int64_t count = product(tasks);
    int64_t lines = product(lines_.extents);
    auto isBelow = [](const Text &number, int64_t end, int64_t step) {
      return end % step == 0 ? Text() : fmt::format("{} < {}", number, end);
    };
    k_.unrolled("turn", ceilDiv(count, schedule_.threads), [&](const Text &turn) {
      Text number =
          k_.define("Index", "task", fmt::format("{} * {} + THREAD", turn, schedule_.threads));
      std::vector<Text> coordinates(schedule_.extents.size(), "0");
      for (size_t index = 0; const Text &coordinate : unflatten(k_, number, tasks))
        coordinates[sweep.axes[index++]] = coordinate;
      Text line = k_.define(
          "Index", "line",
          fmt::format("BLOCK_X * {} + {}", schedule_.linesPerBlock(), coordinates.back()));
      int radix = sweep.work == Work::Copy ? 1 : plan_.passes[sweep.pass].radix;
      k_.when(both(isBelow(number, count, schedule_.threads),
                   isBelow(line, lines, schedule_.linesPerBlock())),
              [&] { body({sweep, radix, {coordinates}, line}); });
    });
  }

  StoredLine lineOf(const Task &task, const fft::Side &side, fft::Stage::Argument which) {
    return {k_, side, unflatten(k_, task.line, lines_.extents), argument(which),
            argument(fft::Stage::Indices)};
  }

  /// A pass next to memory has the digit with the largest weight.
  std::vector<LinePosition> positionsOf(const Task &task, const Index &weights) {
    int64_t run = plan_.points / task.radix;
    std::vector<LinePosition> positions(task.radix);
    for (int q = 0; q < task.radix; ++q)
      positions[q] = {k_.define("Index", "position", task.at(weights, q)), q * run,
                      (q + 1) * run - 1};
    return positions;
  }

  Text inSharedMemory(const Task &task, int number) {
    Text place = k_.define("int", "place", task.at(schedule_.places, number));
    return schedule_.swizzle == 0 ? fmt::format("tile[{}]", place)
                                  : fmt::format("tile[{0} ^ ({0} >> {1} & {2})]", place,
                                                schedule_.swizzle, FftSchedule::banks - 1);
  }

  ComplexFloat factor(const Text &index) {
    return complexFrom(k_, fmt::format("((GLOBAL float2 *){})[{}]",
                                       k_.argument(argument(fft::Stage::Factors)), index));
  }

  /// The filter follows the chirp, so a position beyond the length reads a harmless number.
  ComplexFloat chirped(const ComplexFloat &z, const LinePosition &position) {
    return plan_.convolves() ? z * factor(fmt::format("{} + {}", plan_.chirp, position.value)) : z;
  }

  ComplexFloats read(const Task &task) {
    ComplexFloats numbers;
    if (!isFirst(task.sweep)) {
      for (int q = 0; q < task.radix; ++q)
        numbers.push_back(complexFrom(k_, inSharedMemory(task, q)));
      return numbers;
    }
    StoredLine line = lineOf(task, lines_.from, fft::Stage::Source);
    std::vector<LinePosition> positions = positionsOf(task, schedule_.positions);
    numbers = line.load(positions);
    for (int q = 0; q < task.radix && line.mayHave(positions[q]); ++q)
      numbers[q] = chirped(numbers[q], positions[q]);
    return numbers;
  }

  void write(const Task &task, const ComplexFloats &numbers) {
    if (!isLast(task.sweep)) {
      for (int q = 0; q < task.radix; ++q)
        k_.line("{} = {};", inSharedMemory(task, q), pairOf(numbers[q]));
      return;
    }
    StoredLine line = lineOf(task, lines_.to, fft::Stage::Result);
    std::vector<LinePosition> positions = positionsOf(task, schedule_.slots);
    ComplexFloats results;
    for (int q = 0; q < task.radix && line.mayHave(positions[q]); ++q)
      results.push_back(scaled(chirped(numbers[q], positions[q])));
    for (size_t q = 0; q < results.size(); ++q)
      line.store(positions[q], results[q]);
  }

  ComplexFloat scaled(const ComplexFloat &z) const {
    Float scale = constantLike(z.re, stage_.scale);
    return stage_.scale == 1 ? z : ComplexFloat{z.re * scale, z.im * scale};
  }

  /// Neighbouring threads' twiddles lie apart, so most are the product of two that are loaded.
  ComplexFloats twiddled(const Task &task, ComplexFloats numbers, bool inverse) {
    constexpr int period = 4;
    if (task.sweep.pass == 0)
      return numbers;
    Index weights(schedule_.slots.size());
    for (size_t digit = 0; digit < task.sweep.pass; ++digit)
      weights[digit] = schedule_.slots[digit] * (task.radix - 1);
    ComplexFloats twiddles(task.radix);
    for (int q = 1; q < task.radix; ++q) {
      twiddles[q] =
          q > period && q % period != 0
              ? twiddles[q - q % period] * twiddles[q % period]
              : factor(task.first.at({plan_.passes[task.sweep.pass].twiddles + q - 1, weights}));
      numbers[q] = numbers[q] * (inverse ? twiddles[q].conjugate() : twiddles[q]);
    }
    return numbers;
  }

  ComplexFloats transform(const Task &task, ComplexFloats numbers) {
    bool inverse = plan_.inverse || plan_.convolves();
    if (task.sweep.work == Work::Copy)
      return numbers;
    if (task.sweep.work == Work::MirroredPass)
      return twiddled(task, fft::butterfly(numbers, false), false);
    if (task.sweep.work == Work::Filter) {
      numbers = fft::butterfly(numbers, false);
      for (int q = 0; q < task.radix; ++q)
        numbers[q] = numbers[q] * factor(task.at(schedule_.slots, q, plan_.filter));
    }
    return fft::butterfly(twiddled(task, std::move(numbers), inverse), inverse);
  }

  Writer k_;
  const Group &group_;
  const fft::Stage &stage_;
  const fft::Plan &plan_;
  fft::Lines lines_;
  FftSchedule schedule_;
};

} // namespace

Candidate generateFft(const Target &target, const Group &group, std::span<const Type> arguments) {
  return FftGenerator(target, group, arguments).generate();
}

} // namespace ingot::gpu
