// Devices on machines that hwloc makes up.
#include "Runtime/Placement.h"
#include "Support/Machine.h"
#include "Support/ThreadPool.h"
#include "Testing/Expectations.h"
#include "Testing/FreshProcess.h"
#include "ingot/Threads.h"

#include <fmt/core.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/syscall.h>

namespace ingot {
namespace {

using testing::ElementsAre;

constexpr int wholeMachine = -1;

std::vector<int> nodesOf(const std::vector<DeviceConfig> &devices) {
  std::vector<int> nodes;
  nodes.reserve(devices.size());
  for (const DeviceConfig &device : devices)
    nodes.push_back(device.numaNode ? static_cast<int>(*device.numaNode) : wholeMachine);
  return nodes;
}

/// From the kernel, not from hwloc.
Processors affinity() {
  cpu_set_t mask{};
  sched_getaffinity(0, sizeof mask, &mask);
  Processors processors;
  for (unsigned processor = 0; processor < CPU_SETSIZE; ++processor)
    if (CPU_ISSET(processor, &mask))
      processors.push_back(processor);
  return processors;
}

/// The nodes that the kernel has been told to take a page from, as bits, if it lets us ask.
std::optional<uint64_t> nodesPreferredFor(const void *address) {
  std::array<uint64_t, 16> nodes{};
  if (syscall(SYS_get_mempolicy, nullptr, nodes.data(), 64 * nodes.size(), address, MPOL_F_ADDR))
    return std::nullopt;
  return nodes[0];
}

struct Sighting {
  const void *weight = nullptr;
  const void *temporary = nullptr;
  Processors processors;
};

/// Copies a weight to the output by way of a temporary, and notes where all that happened.
class SpyKernel final : public HostKernel {
public:
  void run(std::span<void *const> arguments, ThreadPool &) const override {
    *static_cast<int *>(arguments[1]) = *static_cast<int *>(arguments[0]);
    *static_cast<int *>(arguments[2]) = *static_cast<int *>(arguments[1]);
    last = {arguments[0], arguments[1], affinity()};
  }
  std::string_view provider() const override { return "test"; }

  mutable Sighting last;
};

/// Loads a network on all devices, and runs it on each.
struct SpiedNetwork {
  explicit SpiedNetwork(const Devices &devices) {
    using enum Location::Area;
    Type number(ElemKind::I32, {});
    auto spy = std::make_shared<SpyKernel>();
    auto artifact = std::make_shared<Artifact>(Artifact{
        .outputs = {{"y", number}},
        .constants = {Tensor::fromValues(number, {42})},
        .temporaryBytes = 64,
        .steps = {{.arguments = {{Constant, 0}, {Temporary, 0}, {Output, 0}}, .kernel = spy}}});
    network = placeNetwork("net", devices, {.saturateHost = true},
                           [&](const auto &, size_t) { return artifact; });
    EXPECT_EQ(artifact.use_count(), 1) << "the original weights are kept";
    artifact.reset();
    for (size_t slot = 0; slot < network.stages[0].slots.size(); ++slot) {
      ExecutionContext context;
      Job job{&context};
      network.run(0, slot, slot, std::array{&job}, false);
      EXPECT_THAT(context.outputs.at("y").toValues(), ElementsAre(42));
      onDevice[context.device] = spy->last;
    }
  }

  Network network;
  std::map<size_t, Sighting> onDevice;
};

TEST(Numa, DevicesGoRoundTheNodes) {
  if (!quotaAllows(4))
    GTEST_SKIP() << "the quota is less than four cores";
  inFreshProcess([] {
    setenv("HWLOC_SYNTHETIC", "node:2 core:2 pu:2", 1);
    EXPECT_THAT(nodesOf(cpuDevices()), ElementsAre(0, 1));
    EXPECT_THAT(nodesOf(cpuDevices(1)), ElementsAre(wholeMachine));
    EXPECT_THAT(nodesOf(cpuDevices(3)), ElementsAre(0, 1, 0));
    EXPECT_EQ(ThreadPool::global()->threads(), 4);
    EXPECT_EQ(ThreadPool::global(1)->threads(), 2);
    EXPECT_ERROR(makeDevice({.numaNode = 2}),
                 "CPU device 0: this process has no core on NUMA node");
    EXPECT_ERROR(makeDevice({.backendName = "Interpreter", .numaNode = 0}), "only CPU devices");
    setNumThreads(3);
    EXPECT_THAT(nodesOf(cpuDevices()), ElementsAre(wholeMachine));
  });
}

TEST(Numa, EachNodeRunsOnItsOwnCoresWithItsOwnWeights) {
  Processors real = affinity();
  if (real.size() < 2 || !quotaAllows(2))
    GTEST_SKIP() << "needs two processors";
  inFreshProcess([&] {
    // Two real processors stand for the nodes, so threads do move.
    std::string machine = fmt::format("node:2 core:1 pu:1(indexes={},{})", real[0], real[1]);
    setenv("HWLOC_SYNTHETIC", machine.c_str(), 1);
    setenv("HWLOC_THISSYSTEM", "1", 1);
    Devices devices;
    for (const DeviceConfig &config : cpuDevices(3))
      devices.push_back(makeDevice(config));

    SpiedNetwork first(devices);
    std::map<size_t, Sighting> &seen = first.onDevice;
    EXPECT_THAT(seen[0].processors, ElementsAre(real[0]));
    EXPECT_THAT(seen[1].processors, ElementsAre(real[1]));
    EXPECT_THAT(seen[2].processors, ElementsAre(real[0]));
    EXPECT_EQ(affinity(), real);

    EXPECT_NE(seen[0].weight, seen[1].weight);
    EXPECT_EQ(seen[0].weight, seen[2].weight);
    SpiedNetwork second(devices);
    EXPECT_EQ(second.onDevice[0].weight, seen[0].weight);
    EXPECT_EQ(second.onDevice[1].weight, seen[1].weight);

    // Only node 0 is sure to exist.
    for (auto buffer : {&Sighting::weight, &Sighting::temporary}) {
      if (std::optional<uint64_t> nodes = nodesPreferredFor(seen[0].*buffer)) {
        EXPECT_EQ(nodes, 1);
        EXPECT_NE(nodesPreferredFor(seen[1].*buffer), 1);
      }
    }
  });
}

} // namespace
} // namespace ingot
