// How a transform's threads use the two memories, which no result shows.
#include "GPU/Fft/Schedule.h"
#include "GPU/GpuBackend.h"
#include "Support/Arithmetic.h"
#include "Testing/Spectra.h"

#include <gmock/gmock.h>

#include <set>

namespace ingot::gpu {
namespace {

constexpr int64_t lineCount = 64;

/// Counts complex numbers, in [lines, length] or in [length, lines].
struct Layout {
  int64_t length, positionStep, lineStep;

  FftSchedule schedule() const {
    fft::Side side{
        .cuts = {0, length}, .step = 2 * positionStep, .strides = {2 * lineStep}, .growth = {0}};
    return {fft::Plan(length, false, fftLimits.largestRadix), {{lineCount}, side, side}};
  }
};

std::vector<Layout> layoutsOf(std::initializer_list<int64_t> lengths) {
  std::vector<Layout> layouts;
  for (int64_t length : lengths)
    layouts.insert(layouts.end(), {{length, 1, length}, {length, lineCount, 1}});
  return layouts;
}

/// The different values of `key` among a sweep's first threads, which are given their coordinates.
size_t countAmong(int threads, const FftSchedule &schedule, const Sweep &sweep,
                  FunctionRef<int64_t(const Index &)> key) {
  std::set<int64_t> keys;
  for (int thread = 0; thread < threads; ++thread) {
    Index coordinates(schedule.extents.size());
    for (size_t index = 0; int64_t coordinate : unflatten(thread, schedule.tasksOf(sweep)))
      coordinates[sweep.axes[index++]] = coordinate;
    keys.insert(key(coordinates));
  }
  return keys.size();
}

TEST(FftSchedule, AWarpUsesAllOfEachSectorThatItTouches) {
  constexpr int warp = 32, perSector = 4;
  for (const Layout &layout : layoutsOf({8, 16, 32, 64, 128, 256, 512, 1024})) {
    FftSchedule schedule = layout.schedule();
    auto sectorsOf = [&](const Sweep &sweep, const Index &weights) {
      return countAmong(warp, schedule, sweep, [&](const Index &at) {
        return (dot(at, weights) * layout.positionStep + at.back() * layout.lineStep) / perSector;
      });
    };
    SCOPED_TRACE(fmt::format("{} with the step {}", layout.length, layout.positionStep));
    EXPECT_EQ(sectorsOf(schedule.sweeps.front(), schedule.positions), warp / perSector);
    EXPECT_EQ(sectorsOf(schedule.sweeps.back(), schedule.slots), warp / perSector);
  }
}

TEST(FftSchedule, PowersOfTwoHaveNoConflictsBetweenBanks) {
  for (const Layout &layout : layoutsOf({16, 64, 128, 256, 512, 1024, 2048, 4096})) {
    FftSchedule schedule = layout.schedule();
    auto bankOf = [&](const Index &at) { return schedule.bankOf(dot(at, schedule.places)); };
    for (const Sweep &sweep : schedule.sweeps)
      EXPECT_EQ(countAmong(FftSchedule::banks, schedule, sweep, bankOf), FftSchedule::banks)
          << layout.length << " with the step " << layout.positionStep;
  }
}

TEST(FftSchedule, StaysWithinWhatOpenClPromises) {
  for (const Layout &layout : layoutsOf({1, 31, 240, 512, 961, 2039, 4095, 4096})) {
    FftSchedule schedule = layout.schedule();
    EXPECT_LE(schedule.sharedNumbers() * 8, 32 << 10) << layout.length;
    EXPECT_LE(schedule.threads, 256) << layout.length;
  }
}

TEST(FftSchedule, AddressesHugeTensorsIn64Bits) {
  std::unique_ptr<Backend> backend = makeGpuBackend(Api::OpenCl, {}, {});
  Function huge =
      functionOf({ElemKind::F32, {256, 1 << 23, 2}}, [](Value z) { return transform(z, 0); });
  Backend::Code code = backend->generate(backend->lower(std::move(huge)));
  const Launch &launch = static_cast<const GpuKernel &>(*code.kernels[0]).candidates[0].launches[0];
  EXPECT_THAT(launch.binary->image, testing::HasSubstr("typedef long Index;"));
  EXPECT_EQ(launch.blocks[0], (1 << 23) / 16);
}

} // namespace
} // namespace ingot::gpu
