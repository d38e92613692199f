#include "CPU/WeightsGradient/Direct.h"

#include "CPU/Conv/LibraryCall.h"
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
  constexpr int64_t mostLines = 32; // Each is code of its own.
  return channels.size == geometry.inputChannels() && channels.size <= mostChannels &&
         geometry.taps() / geometry.size.back() <= mostLines && geometry.size.back() > 1 &&
         geometry.window.dilations.back() == 1;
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
    k_.loop(positions / format_.positionsPerRow, [&](Int row) {
      Places places;
      Condition isInside = k_.always();
      for (int index = 0; index < format_.positionsPerRow; ++index) {
        Int position = firstPosition + row * format_.positionsPerRow + index;
        places.push_back(windows_.at(position, channels_.first));
        isInside = k_.both(isInside, windows_.isAllInside(places.back()));
      }
      if (!joinsTaps(geometry_, channels_.cut))
        return copyTaps(places, matrix.row(row));
      k_.when(
          isInside, [&] { copyLines(places, matrix.row(row)); },
          [&] { copyTaps(places, matrix.row(row)); });
    });
  }

private:
  /// Of the positions in one row.
  using Places = std::vector<Windows::Place>;

  void copyLines(const Places &places, Pointer target) const {
    int64_t length = geometry_.size.back() * channels_.cut.size;
    int64_t count = 0;
    forEachIndex({geometry_.size.begin(), geometry_.size.end() - 1}, [&](const Index &line) {
      Int offset = windows_.offsetOf(std::vector<Int>(line.begin(), line.end()));
      std::vector<Pointer> sources;
      for (const Windows::Place &place : places)
        sources.push_back(place.first + offset);
      copy(sources, target + count++ * length * wordBytes_, length);
    });
  }

  void copyTaps(const Places &places, Pointer target) const {
    windows_.forEachTap([&](const std::vector<Int> &tap, Int number) {
      std::vector<Pointer> sources;
      for (const Windows::Place &place : places)
        sources.push_back(windows_.source(place, tap));
      channels_.withCount(k_, [&](int64_t count) {
        copy(sources, target + number * (channels_.cut.size * wordBytes_), count);
      });
    });
  }

  void copy(const std::vector<Pointer> &sources, Pointer target, int64_t count) const {
    int width = k_.target().interleaved(4) * k_.target().lanesOf(wordBytes_);
    forEachVector(k_, count, width, [&](Int first, int lanes) {
      Int offset = first * byteSize(geometry_.kind);
      Pointer words = target + first * wordBytes_;
      if (sources.size() == 1)
        return k_.store(words, loadElements(sources[0] + offset, geometry_.kind, lanes));
      Vec lower = k_.cast(k_.load(sources[0] + offset, U16, lanes), U32);
      k_.store(words, lower | k_.cast(k_.load(sources[1] + offset, U16, lanes), U32) << 16);
    });
  }

  Emitter &k_;
  const Multiplier::Format &format_;
  int64_t wordBytes_;
  const Windows &windows_;
  const ConvProblem &geometry_;
  const TaskChannels &channels_;
};

Launch generate(Emitter &k, const Group &group, const DirectGradientPlan &plan) {
  BlockLoop loop(k, group, plan.grid, plan.x, plan.gradient);
  Multiplier::Extents extents = plan.extents();
  Matrix sums{loop.allocate(extents.outputs * plan.sumsPitch()), plan.sumsPitch()};
  Pointer scratch = loop.allocate(plan.multiplier->scratchBytes(extents));

  loop.forEachBlock([&](const BlockLoop::Block &block) {
    Int positions = plan.filledUp(block.count);
    auto prepare = [&](const Windows &windows, const TaskChannels &channels, int64_t pitch,
                       bool isInPlace) {
      if (isInPlace)
        return Matrix{windows.at(block.first, channels.first).first, pitch};
      Matrix staged{loop.allocate(plan.rowsPerBlock() * pitch), pitch};
      Unfolder(k, plan, windows, channels).emit(block.first, positions, staged);
      return staged;
    };
    Matrix gradient = prepare(loop.gradient(), loop.task().outputs, plan.gradientPitch(),
                              readsGradientInPlace(plan));
    Matrix x = prepare(loop.x(), loop.task().inputs, plan.xPitch(), readsXInPlace(plan));
    if (plan.routine)
      return callRoutine(k, group, {x.first, gradient.first, sums.first, scratch}, positions,
                         k.select(block.isFirst, 0, 1));
    loop.lookAhead(block);
    plan.multiplier->emit(k, extents,
                          {x, gradient, sums, positions, block.isFirst, scratch,
                           [&](Int round, int64_t rounds) { loop.prefetch(round, rounds); }});
  });
  loop.finish(plan.grid.inputs.size * plan.wordBytes(),
              [&](Int output) { return sums.row(output); });
  Launch launch = loop.launch();
  launch.routine = plan.routine;
  return launch;
}

} // namespace

DirectGradientPlan::DirectGradientPlan(const Layer &layer,
                                       std::shared_ptr<const Multiplier> multiplier)
    : ProductPlan{.x = layer.problem,
                  .gradient = gradientInPixels(layer.problem),
                  .multiplier = std::move(multiplier),
                  .columnsPerInput = layer.problem.taps()} {
  chooseGrid(layer.problem, layer.target, this->multiplier->format.usualPositions,
             [&](const ProductPlan &trial) { return cyclesToStage(trial, layer.target); });
}

int64_t DirectGradientPlan::xPitch() const {
  return readsXInPlace(*this) ? x.inputChannels() * wordBytes()
                              : pitchFor(rowsPerBlock(), extents().columns);
}

int64_t DirectGradientPlan::gradientPitch() const {
  return readsGradientInPlace(*this) ? gradient.inputChannels() * wordBytes()
                                     : pitchFor(rowsPerBlock(), extents().outputs);
}

Value DirectGradientPlan::lower(const Layer &layer) const {
  return appendGradient(layer, grid, [plan = *this](Emitter &k, const Group &group) {
    return generate(k, group, plan);
  });
}

Candidate DirectGradientPlan::asCandidate(std::string name) const {
  return {std::move(name), cycles,
          [plan = *this](const Layer &layer) { return plan.lower(layer); }};
}

void proposeDirectGradient(const Layer &layer, Candidates &candidates) {
  const Target &target = layer.target;
  bool takesPairs = layer.problem.kind == BF16 && target.prefersBf16Pairs();
  for (int vectors = 1; vectors <= target.vectorRegisters / 8 + 1; ++vectors) {
    auto tiles = std::make_shared<VectorMultiplier>(
        target, takesPairs ? BF16 : layer.problem.sumKind(), vectors);
    std::string name = fmt::format("direct {}{}", tiles->name(), takesPairs ? " in pairs" : "");
    candidates.push_back(DirectGradientPlan(layer, tiles).asCandidate(name));
  }
}

} // namespace ingot::cpu
