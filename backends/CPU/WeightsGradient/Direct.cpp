#include "CPU/Conversions.h"
#include "CPU/Expressions.h"
#include "CPU/WeightsGradient/BlockLoop.h"
#include "CPU/WeightsGradient/Methods.h"

namespace ingot::cpu {
namespace {

using enum ElemKind;

/// Whether the taps along the last axis are one run of so few channels that it pays to copy them
/// together.
bool joinsTaps(const ConvProblem &geometry, const Cut &channels) {
  constexpr int64_t mostChannels = 24;
  return channels.size == geometry.inputChannels() && channels.size <= mostChannels &&
         geometry.size.back() > 1 && geometry.window.dilations.back() == 1;
}

/// Whether the multiplier can read an operand where it lies, and do so quickly. Pixels that are far
/// apart compete for a few sets of the caches.
bool isReadInPlace(const ProductPlan &plan, const ConvProblem &geometry, const Cut &channels,
                   int64_t extent, int64_t mostPixelBytes) {
  const Multiplier::Format &format = plan.multiplier->format;
  return geometry.isPointwise() && geometry.kind == format.kind && format.positionsPerRow == 1 &&
         plan.grid.positions % format.multiples.positions == 0 && extent == channels.size &&
         channels.total % channels.size == 0 &&
         geometry.inputChannels() * plan.wordBytes() <= mostPixelBytes;
}

bool readsXInPlace(const ProductPlan &plan) {
  return isReadInPlace(plan, plan.x, plan.grid.inputs, plan.extents().columns, 256);
}

bool readsGradientInPlace(const ProductPlan &plan) {
  return isReadInPlace(plan, plan.gradient, plan.grid.outputs, plan.extents().outputs, 512);
}

double cyclesToStage(const ProductPlan &plan, const Target &target) {
  auto ofOperand = [&](const ConvProblem &geometry, const Cut &channels) {
    int64_t joined = joinsTaps(geometry, channels) ? geometry.size.back() : 1;
    int64_t vectors = ceilDiv(joined * channels.size, target.lanesOf(plan.wordBytes()));
    int64_t runs = geometry.taps() / joined;
    return static_cast<double>(runs * (4 + 2 * vectors));
  };
  return (readsXInPlace(plan) ? 0 : ofOperand(plan.x, plan.grid.inputs)) +
         (readsGradientInPlace(plan) ? 0 : ofOperand(plan.gradient, plan.grid.outputs));
}

/// Copies the task's channels of an operand's windows to the rows of a matrix, tap after tap.
class Unfolder {
public:
  Unfolder(Emitter &k, const ProductPlan &plan, const Windows &windows,
           const TaskChannels &channels)
      : k_(k), format_(plan.multiplier->format), wordBytes_(plan.wordBytes()), windows_(windows),
        geometry_(windows.geometry()), channels_(channels) {}

  void emit(Int firstPosition, Int positions, const Matrix &matrix) const {
    int64_t tapsPerLine = geometry_.size.back();
    int64_t lineBytes = tapsPerLine * channels_.cut.size * wordBytes_;
    k_.loop(positions / format_.positionsPerRow, [&](Int row) {
      Places places;
      for (int index = 0; index < format_.positionsPerRow; ++index)
        places.push_back(
            windows_.at(firstPosition + row * format_.positionsPerRow + index, channels_.first));
      k_.loop(geometry_.taps() / tapsPerLine, [&](Int line) {
        std::vector<Int> tap =
            unflatten(line, std::span(geometry_.size).first(geometry_.size.size() - 1));
        copyLine(places, tap, matrix.row(row) + line * lineBytes);
      });
    });
  }

private:
  /// Of the positions in one row.
  using Places = std::vector<Windows::Place>;

  void copyLine(const Places &places, const std::vector<Int> &line, Pointer target) const {
    if (!joinsTaps(geometry_, channels_.cut))
      return copyTaps(places, line, target);
    Condition isWhole = k_.always();
    std::vector<Pointer> sources;
    for (const Windows::Place &place : places) {
      isWhole =
          k_.both(isWhole, k_.both(windows_.isInside(place, line), windows_.isLineInside(place)));
      sources.push_back(place.first + windows_.offsetOf(line));
    }
    k_.when(
        isWhole, [&] { copy(sources, target, geometry_.size.back() * channels_.cut.size); },
        [&] { copyTaps(places, line, target); });
  }

  void copyTaps(const Places &places, const std::vector<Int> &line, Pointer target) const {
    k_.loop(geometry_.size.back(), [&](Int inLine) {
      std::vector<Int> tap = line;
      tap.push_back(inLine);
      std::vector<Pointer> sources;
      for (const Windows::Place &place : places)
        sources.push_back(windows_.source(place, tap));
      channels_.withCount(k_, [&](int64_t count) {
        copy(sources, target + inLine * (channels_.cut.size * wordBytes_), count);
      });
    });
  }

  void copy(const std::vector<Pointer> &sources, Pointer target, int64_t count) const {
    int width = k_.target().interleaved(4) * k_.target().lanesOf(wordBytes_);
    forEachVector(k_, count, width, [&](Int first, int lanes) {
      Int offset = first * byteSize(geometry_.kind);
      auto half = [&](int index) {
        return k_.cast(k_.load(sources[index] + offset, U16, lanes), U32);
      };
      k_.store(target + first * wordBytes_,
               sources.size() == 2 ? half(0) | half(1) << 16
                                   : loadElements(sources[0] + offset, geometry_.kind, lanes));
    });
  }

  Emitter &k_;
  const Multiplier::Format &format_;
  int64_t wordBytes_;
  const Windows &windows_;
  const ConvProblem &geometry_;
  const TaskChannels &channels_;
};

Launch generate(Emitter &k, const Group &group, const ProductPlan &plan) {
  BlockLoop loop(k, group, plan.grid, plan.x, plan.gradient);
  Multiplier::Extents extents = plan.extents();
  auto allocate = [&](int64_t rows, int64_t words) {
    int64_t pitch = plan.pitchFor(rows, words);
    return Matrix{loop.allocate(rows * pitch), pitch};
  };
  Matrix sums = allocate(extents.outputs, extents.columns);
  Pointer scratch = loop.allocate(plan.multiplier->scratchBytes(extents));

  loop.forEachBlock([&](const BlockLoop::Block &block) {
    int64_t multiple = plan.multiplier->format.multiples.positions;
    Int positions = (block.count + (multiple - 1)) / multiple * multiple;
    auto prepare = [&](const Windows &windows, const TaskChannels &channels, int64_t words,
                       bool isInPlace) {
      if (isInPlace)
        return Matrix{windows.at(block.first, channels.first).first, windows.pixelBytes()};
      Matrix staged = allocate(plan.rowsPerBlock(), words);
      Unfolder(k, plan, windows, channels).emit(block.first, positions, staged);
      return staged;
    };
    Matrix gradient =
        prepare(loop.gradient(), loop.task().outputs, extents.outputs, readsGradientInPlace(plan));
    Matrix x = prepare(loop.x(), loop.task().inputs, extents.columns, readsXInPlace(plan));
    loop.lookAhead(block);
    plan.multiplier->emit(k, extents,
                          {x, gradient, sums, positions, block.isFirst, scratch,
                           [&](Int round, int64_t rounds) { loop.prefetch(round, rounds); }});
  });
  loop.finish(plan.grid.inputs.size * plan.wordBytes(),
              [&](Int output) { return sums.row(output); });
  return loop.launch();
}

} // namespace

Candidate directGradient(const Layer &layer, std::string name,
                         std::shared_ptr<const Multiplier> multiplier) {
  const ConvProblem &problem = layer.problem;
  ProductPlan plan{.x = problem,
                   .gradient = gradientInPixels(problem),
                   .multiplier = std::move(multiplier),
                   .columnsPerInput = problem.taps()};
  plan.chooseGrid(problem, layer.target, plan.multiplier->format.usualPositions,
                  [&](const ProductPlan &trial) { return cyclesToStage(trial, layer.target); });
  return {std::move(name), plan.cycles, [=](const Layer &chosen) {
            return appendGradient(chosen, plan.grid, [=](Emitter &k, const Group &group) {
              return generate(k, group, plan);
            });
          }};
}

void proposeDirectGradient(const Layer &layer, Candidates &candidates) {
  const Target &target = layer.target;
  bool takesPairs = layer.problem.kind == BF16 && target.prefersBf16Pairs();
  for (int vectors = 1; vectors <= target.vectorRegisters / 8 + 1; ++vectors) {
    auto tiles = std::make_shared<VectorMultiplier>(
        target, takesPairs ? BF16 : layer.problem.sumKind(), vectors);
    candidates.push_back(directGradient(
        layer, fmt::format("direct {}{}", tiles->name(), takesPairs ? " in pairs" : ""), tiles));
  }
}

} // namespace ingot::cpu
