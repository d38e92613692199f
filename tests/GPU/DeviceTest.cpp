// The GPU device, on OpenCL kernels that are written out here.
#include "Runtime/Device.h"
#include "Runtime/Gpu/Gpus.h"
#include "Support/Errors.h"
#include "Testing/Children.h"
#include "Testing/Expectations.h"
#include "Testing/FreshProcess.h"
#include "Testing/Warnings.h"

#include <thread>

namespace ingot::gpu {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Area = Location::Area;

Type floats(int64_t size) { return {ElemKind::F32, {size}}; }

Tensor filled(int64_t size, double value) {
  return Tensor::fromValues(floats(size), std::vector(size, value));
}

/// A thread for each `i` runs `body` on the floats `a`, `b` and `c`. It may call RAISE().
Launch launchOf(std::string_view body, int64_t size, std::vector<size_t> arguments = {0, 1, 2}) {
  constexpr int threads = 4;
  arguments.push_back(statusArgument);
  std::string source = fmt::format(R"(
      #define RAISE() *(global int *)(status + statusAt) = number
      kernel void work(global float *a, ulong aAt, global float *b, ulong bAt, global float *c,
                       ulong cAt, global char *status, ulong statusAt, int number) {{
        a += aAt / 4, b += bAt / 4, c += cAt / 4;
        size_t i = get_global_id(0);
        {};
      }})",
                                   body);
  return {.binary = std::make_shared<Binary>(Binary{"work", source}),
          .blocks = {size / threads, 1, 1},
          .threads = threads,
          .arguments = std::move(arguments)};
}

constexpr std::string_view add = "c[i] = a[i] + b[i]";

Candidate plain(std::string_view body, int64_t size) {
  return {.method = "plain", .launches = {launchOf(body, size)}};
}

Candidate fast(std::string method, std::string_view body, int64_t size, double tolerance = 1e-3) {
  return {.method = std::move(method), .launches = {launchOf(body, size)}, .tolerance = tolerance};
}

std::shared_ptr<GpuKernel> makeKernel(std::vector<Candidate> candidates, int64_t size) {
  auto kernel = std::make_shared<GpuKernel>();
  kernel->api = Api::OpenCl;
  kernel->arguments.assign(3, floats(size));
  kernel->candidates = std::move(candidates);
  return kernel;
}

/// y = second(first(x, weights), weights), by way of a temporary at an offset. With `inPlace`,
/// `first` runs once more in between.
std::shared_ptr<Artifact> chain(const Tensor &weights, const std::shared_ptr<GpuKernel> &first,
                                const std::shared_ptr<GpuKernel> &second, bool inPlace = false) {
  constexpr Location x{Area::Input, 0}, y{Area::Output, 0}, w{Area::Constant, 0};
  constexpr Location between{Area::Temporary, 64};
  auto artifact = std::make_shared<Artifact>(Artifact{
      {{"x", weights.type()}}, {{"y", weights.type()}}, {weights}, 64 + weights.type().bytes()});
  artifact->steps.push_back({"first", "Add", 7, ElemKind::F32, 11, {x, w, between}, first});
  if (inPlace)
    artifact->steps.push_back({"again", "Add", 0, ElemKind::F32, 0, {between, w, between}, first});
  artifact->steps.push_back({"second", "Add", 0, ElemKind::F32, 0, {between, w, y}, second});
  return artifact;
}

/// Both steps have these candidates.
std::shared_ptr<Artifact> twice(const Tensor &weights, std::vector<Candidate> candidates) {
  auto kernel = makeKernel(std::move(candidates), weights.size());
  return chain(weights, kernel, kernel);
}

std::shared_ptr<Artifact> addTwice(const Tensor &weights) {
  return twice(weights, {plain(add, weights.size())});
}

ExecutionContext run(ExecutionSlot &slot, const Tensor &x, bool recordKernelTimes = false) {
  ExecutionContext context{{{"x", x}}, {{"y", Tensor(x.type())}}, recordKernelTimes};
  slot.run(context);
  return context;
}

std::vector<double> resultOf(ExecutionSlot &slot, const Tensor &x) {
  return run(slot, x).outputs.at("y").toValues();
}

class GpuDeviceTest : public testing::Test {
protected:
  std::unique_ptr<ExecutionSlot> load(const std::shared_ptr<const Artifact> &artifact) {
    return std::move(device->load(artifact, 1)[0]);
  }

  std::vector<std::string> methodsOf(const std::shared_ptr<const Artifact> &artifact) {
    std::vector<std::string> methods;
    for (const KernelTime &time :
         run(*load(artifact), Tensor(artifact->inputs[0].type), true).kernelTimes)
      methods.push_back(time.method);
    return methods;
  }

  std::unique_ptr<Device> device = makeDevice({"OpenCL"});
  Warnings warnings;
};

TEST_F(GpuDeviceTest, RunsStepsInOrder) {
  auto slot =
      load(chain(Tensor::fromValues(floats(4), {1, 2, 3, 4}), makeKernel({plain(add, 4)}, 4),
                 makeKernel({plain("c[i] = a[i] * b[i]", 4)}, 4)));
  EXPECT_THAT(resultOf(*slot, filled(4, 10)), ElementsAre(11, 24, 39, 56));
  EXPECT_THAT(resultOf(*slot, filled(4, 0)), ElementsAre(1, 4, 9, 16));
}

TEST_F(GpuDeviceTest, LaunchesShareScratchMemory) {
  Candidate inTwo{.launches = {launchOf(add, 4, {0, 1, scratchArgument}),
                               launchOf(add, 4, {scratchArgument, 1, 2})},
                  .scratchBytes = 16};
  EXPECT_THAT(resultOf(*load(twice(filled(4, 1), {inTwo})), filled(4, 10)), Each(14));
}

TEST_F(GpuDeviceTest, RunsEmptyTensorsAndEmptyPrograms) {
  EXPECT_THAT(methodsOf(twice(filled(0, 0), {fast("fast", add, 0), plain(add, 0)})),
              ElementsAre("fast", "fast"));
  ExecutionContext nothing{.recordKernelTimes = true};
  load(std::make_shared<Artifact>())->run(nothing);
  EXPECT_THAT(nothing.kernelTimes, IsEmpty());
}

TEST_F(GpuDeviceTest, SlotsRunAtOnce) {
  auto slots = device->load(addTwice(filled(1024, 1)), 4);
  std::vector<std::jthread> threads;
  for (size_t index = 0; index < slots.size(); ++index)
    threads.emplace_back([&, index] {
      for (size_t request = 0; request < 50; ++request) {
        auto value = static_cast<double>(100 * index + request);
        ASSERT_THAT(resultOf(*slots[index], filled(1024, value)), Each(value + 2));
      }
    });
}

TEST_F(GpuDeviceTest, CountsSharedConstantsOnce) {
  constexpr int64_t bytes = 4096;
  constexpr int64_t slotBytes = 3 * bytes + 64;
  Tensor weights = filled(1024, 1);
  auto two = device->load(addTwice(weights), 2);
  EXPECT_EQ(device->usedBytes(), bytes + 2 * slotBytes);
  auto other = load(addTwice(weights));
  EXPECT_EQ(device->usedBytes(), bytes + 3 * slotBytes);
  two.clear();
  EXPECT_EQ(device->usedBytes(), bytes + slotBytes);
  EXPECT_THAT(resultOf(*other, filled(1024, 5)), Each(7));
  other.reset();
  EXPECT_EQ(device->usedBytes(), 0);
}

TEST_F(GpuDeviceTest, KeepsToItsMemory) {
  device = makeDevice({.backendName = "OpenCL", .deviceMemory = 20'000});
  EXPECT_ERROR(device->load(addTwice(filled(1024, 1)), 2), "on OpenCL device 0, which has 20");
  Candidate greedy = plain(add, 1024);
  greedy.scratchBytes = 10'000;
  EXPECT_ERROR(load(twice(filled(1024, 1), {greedy})), "on OpenCL device 0, which has 20");
  EXPECT_EQ(device->usedBytes(), 0);
  EXPECT_THAT(resultOf(*load(addTwice(filled(1024, 1))), filled(1024, 1)), Each(3));
}

TEST_F(GpuDeviceTest, KeepsToTheRealCapacity) {
  auto artifact = addTwice(filled(4, 1));
  artifact->temporaryBytes = listGpus(Api::OpenCl)[0].memoryBytes;
  EXPECT_ERROR(load(artifact), "on OpenCL device 0, which has");
}

TEST_F(GpuDeviceTest, ReportsAKernelThatDoesNotBuild) {
  auto artifact = chain(filled(4, 1), makeKernel({plain(add, 4)}, 4),
                        makeKernel({plain("c[i] = nowhere", 4)}, 4));
  EXPECT_ERROR(load(artifact), "OpenCL device 0: Add \"second\": cannot build the kernel");
  EXPECT_ERROR(load(artifact), "nowhere");
  EXPECT_EQ(device->usedBytes(), 0);
}

TEST_F(GpuDeviceTest, ReportsAKernelThatDoesNotLaunch) {
  Candidate crowded = plain(add, 4);
  crowded.launches[0].threads = 1 << 20;
  EXPECT_ERROR(resultOf(*load(twice(filled(4, 1), {crowded})), filled(4, 1)),
               "OpenCL device 0: Add \"first\": cannot launch the kernel");
}

TEST_F(GpuDeviceTest, RaisesAStepsErrorAndRecovers) {
  auto checking = makeKernel({plain("if (a[i] < 0) RAISE(); c[i] = a[i]", 4)}, 4);
  checking->possibleError = "an index is out of range";
  auto slot = load(chain(filled(4, 1), makeKernel({plain(add, 4)}, 4), checking));
  EXPECT_ERROR(resultOf(*slot, filled(4, -5)), "Add \"second\": an index is out of range");
  EXPECT_THAT(resultOf(*slot, filled(4, 5)), Each(6));
}

TEST_F(GpuDeviceTest, RecordsKernelTimes) {
  auto slot = load(addTwice(filled(1024, 1)));
  auto before = std::chrono::steady_clock::now();
  ExecutionContext context = run(*slot, filled(1024, 1), true);
  auto after = std::chrono::steady_clock::now();
  EXPECT_THAT(context.outputs.at("y").toValues(), Each(3));
  ASSERT_EQ(context.kernelTimes.size(), 2);
  const KernelTime &first = context.kernelTimes[0];
  const KernelTime &second = context.kernelTimes[1];
  EXPECT_EQ(std::tie(first.layer, first.operators, first.provider, first.operations, first.bytes),
            std::tuple("first", "Add", "generated", 7, 11));
  EXPECT_GT(first.duration.count(), 0);
  EXPECT_LE(before, first.start);
  EXPECT_LE(first.start + first.duration, second.start);
  EXPECT_LE(second.start + second.duration, after);
}

TEST_F(GpuDeviceTest, UsesACandidateWithinItsTolerance) {
  Candidate close = fast("close", "c[i] = (a[i] + b[i]) * 1.0005f", 64);
  EXPECT_THAT(methodsOf(twice(filled(64, 1), {close, plain(add, 64)})), Each("close"));
  EXPECT_THAT(warnings.lines, IsEmpty());
}

TEST_F(GpuDeviceTest, ReportsAWrongCandidateOnceAndTakesTheNext) {
  auto artifact = twice(filled(64, 1), {fast("far", "c[i] = (a[i] + b[i]) * 1.002f", 64),
                                        fast("exact", add, 64, 0), plain(add, 64)});
  EXPECT_THAT(methodsOf(artifact), Each("exact"));
  EXPECT_THAT(methodsOf(artifact), Each("exact"));
  EXPECT_THAT(warnings.lines,
              ElementsAre(AllOf(HasSubstr("OpenCL device 0: Add \"first\": far is not used"),
                                HasSubstr("by 0.002,"))));
}

TEST_F(GpuDeviceTest, FindsOneBadElementOfMany) {
  constexpr int64_t size = 2'500'000;
  auto artifact = twice(filled(size, 1),
                        {fast("unwritten", "if (i != 2499999) c[i] = a[i] + b[i]", size),
                         fast("repeats", "c[i] = a[i % 2097152] + b[i]", size), plain(add, size)});
  EXPECT_THAT(methodsOf(artifact), Each("plain"));
  EXPECT_THAT(warnings.lines, ElementsAre(HasSubstr("by inf"), HasSubstr("repeats")));
}

TEST_F(GpuDeviceTest, AllowsNaNWhereThePlainKernelHasIt) {
  auto artifact = twice(filled(64, 1), {fast("finite", "c[i] = sqrt(fmax(a[i], 0))", 64),
                                        fast("close", "c[i] = sqrt(a[i]) * 1.0005f", 64),
                                        plain("c[i] = sqrt(a[i])", 64)});
  EXPECT_THAT(methodsOf(artifact), Each("close"));
}

TEST_F(GpuDeviceTest, ChecksInPlaceWhatRunsInPlace) {
  auto kernel = makeKernel({fast("clobbers", "c[i] = b[i]; c[i] += a[i]", 64), plain(add, 64)}, 64);
  EXPECT_THAT(methodsOf(chain(filled(64, 1), kernel, kernel, true)),
              ElementsAre("clobbers", "plain", "clobbers"));
}

TEST_F(GpuDeviceTest, ReportsAMissingLibrary) {
  Candidate library{.method = "library", .library = LibraryCall{}, .tolerance = 1};
  EXPECT_THAT(methodsOf(twice(filled(4, 1), {library, plain(add, 4)})), Each("plain"));
  EXPECT_THAT(warnings.lines, ElementsAre(HasSubstr("library is not used: OpenCL has no")));
}

TEST_F(GpuDeviceTest, ReportsACandidateThatNeedsTooMuchSharedMemory) {
  Candidate wide = fast("wide", add, 4);
  wide.launches[0].dynamicSharedBytes = 1 << 20;
  EXPECT_THAT(methodsOf(twice(filled(4, 1), {wide, plain(add, 4)})), Each("plain"));
  EXPECT_THAT(warnings.lines, ElementsAre(HasSubstr("wide is not used: it needs 1048576 bytes")));
}

TEST_F(GpuDeviceTest, RefusesAnotherArchitecture) {
  Candidate foreign = plain(add, 4);
  foreign.architecture = 90;
  EXPECT_ERROR(load(twice(filled(4, 1), {foreign})), "\"first\": was compiled for sm_90");
}

TEST_F(GpuDeviceTest, TimesEachCandidateOrSaysWhyNot) {
  Tensor weights = filled(64, 1);
  std::array<const Tensor *, 2> constants = {nullptr, &weights};
  auto timings =
      timeCandidates(0, *makeKernel({plain("c[i] = nowhere", 64), plain(add, 64)}, 64), constants);
  ASSERT_EQ(timings.size(), 2);
  EXPECT_THAT(timings[0].failure, HasSubstr("nowhere"));
  EXPECT_EQ(timings[1].failure, "");
  EXPECT_GT(timings[1].seconds, 0);
}

TEST_F(GpuDeviceTest, TheChildOfAForkGetsAnError) {
  auto slot = load(addTwice(filled(4, 1)));
  expectChildPasses([&] {
    EXPECT_ERROR(resultOf(*slot, filled(4, 1)), "OpenCL device 0: the driver was loaded before");
    EXPECT_ERROR(makeDevice({"OpenCL"}), "fork");
    slot.reset();
    device.reset();
  });
  EXPECT_THAT(resultOf(*slot, filled(4, 1)), Each(3));
}

TEST_F(GpuDeviceTest, ItsTensorsOutliveIt) {
  Tensor tensor = device->allocate(floats(100));
  device.reset();
  EXPECT_THAT(tensor.toValues(), Each(0));
  EXPECT_THAT(HostManager({{"OpenCL"}}).allocateTensor(floats(2)).toValues(), ElementsAre(0, 0));
}

TEST(ListDevices, GivesWhatSelectsEach) {
  for (const char *backend : {"CPU", "Interpreter", "OpenCL"}) {
    DeviceInfo last = listDevices(backend).back();
    EXPECT_EQ(last.config.backendName, backend);
    EXPECT_NE(last.name, "");
    EXPECT_EQ(makeDevice(last.config)->capacityBytes(), last.config.deviceMemory);
  }
  EXPECT_ERROR(listDevices("Metal"), "there is no backend \"Metal\"");
}

TEST(MakeDevice, RefusesWhatIsNotThere) {
  EXPECT_ERROR(makeDevice({"OpenCL", 99}), "there is no OpenCL device 99");
  EXPECT_ERROR(makeDevice({.backendName = "OpenCL", .numaNode = 0}), "only CPU devices");
}

TEST(MakeDevice, ItMayLastUntilTheProcessExits) {
  auto runAndExit = [] {
    // They are destroyed after the driver's own static objects.
    static std::unique_ptr<Device> device;
    static std::vector<std::unique_ptr<ExecutionSlot>> slots;
    device = makeDevice({"OpenCL"});
    slots = device->load(addTwice(filled(4, 1)), 1);
    std::exit(static_cast<int>(resultOf(*slots[0], filled(4, 5))[0]));
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(runAndExit(), testing::ExitedWithCode(7), "");
}

TEST(MakeDevice, ReportsAMissingDriver) {
  inFreshProcess([] {
    setenv("OCL_ICD_VENDORS", "/nonexistent", 1);
    EXPECT_ERROR(makeDevice({"OpenCL"}), "OpenCL: there is no driver");
  });
}

} // namespace
} // namespace ingot::gpu
