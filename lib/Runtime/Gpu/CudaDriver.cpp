#include "Runtime/Gpu/CudaApi.h"
#include "Runtime/Gpu/Driver.h"
#include "Runtime/Gpu/VendorLibrary.h"
#include "Support/Arithmetic.h"
#include "Support/Memory.h"

#include <algorithm>
#include <limits>
#include <map>
#include <mutex>
#include <utility>

namespace ingot::gpu {
namespace {

using namespace cuda;

struct Cuda : Functions {
  VendorLibrary library{"the driver", {libraryName}};

  Cuda() {
#define INGOT_FIND(name, suffix, parameters) name = library.find(#name #suffix);
    INGOT_CUDA_FUNCTIONS(INGOT_FIND)
#undef INGOT_FIND
  }
};

const Cuda &api() {
  static const auto *loaded = new Cuda();
  return *loaded;
}

std::string describe(Result result) {
  const char *name = nullptr;
  const char *text = nullptr;
  if (api().cuGetErrorName(result, &name) != success ||
      api().cuGetErrorString(result, &text) != success)
    return fmt::format("error {}", result);
  return fmt::format("{} ({})", text, name);
}

void check(Result result, std::string_view action) {
  if (result == success)
    return;
  fail(result == errorOutOfMemory                      ? ErrorCode::OutOfMemory
       : std::ranges::count(stickyErrors, result) != 0 ? ErrorCode::DeviceFailed
                                                       : ErrorCode::Internal,
       "cannot {}: {}", action, describe(result));
}

/// Makes a context the thread's current one, and then restores the caller's.
class Current {
public:
  explicit Current(ContextHandle context) {
    api().library.refuseIfInherited();
    check(api().cuCtxPushCurrent(context), "use the context");
  }
  Current(const Current &) = delete;
  Current &operator=(const Current &) = delete;
  ~Current() {
    ContextHandle popped = nullptr;
    api().cuCtxPopCurrent(&popped);
  }
};

/// Owns `handle`. Failures to release it are ignored: the device has failed, or the process exits.
template <typename Object, typename Release>
std::shared_ptr<Object> own(ContextHandle context, Object *handle, Release release) {
  return {handle, [context, release](Object *object) mutable {
            if (api().library.isInherited())
              return;
            bool isCurrent = api().cuCtxPushCurrent(context) == success;
            release(object);
            if (isCurrent)
              api().cuCtxPopCurrent(&context);
          }};
}

DevicePointer numberOf(Address address) {
  return reinterpret_cast<DevicePointer>(address.buffer) + address.offset;
}

/// The pinned host memory, which all devices can use.
class PinnedBlocks {
public:
  static PinnedBlocks &get() {
    static auto *blocks = new PinnedBlocks();
    return *blocks;
  }

  void add(const std::byte *data, int64_t bytes) {
    std::lock_guard lock(mutex_);
    ends_[data] = data + bytes;
  }

  void remove(const std::byte *data) {
    std::lock_guard lock(mutex_);
    ends_.erase(data);
  }

  bool contain(const std::byte *data, int64_t bytes) {
    std::lock_guard lock(mutex_);
    auto after = ends_.upper_bound(data);
    return after != ends_.begin() && std::less_equal()(data + bytes, std::prev(after)->second);
  }

private:
  std::mutex mutex_;
  std::map<const std::byte *, const std::byte *> ends_;
};

class CudaStream final : public Stream {
public:
  explicit CudaStream(ContextHandle context) : context_(context) {
    Current current(context_);
    StreamHandle stream = nullptr;
    check(api().cuStreamCreate(&stream, streamNonBlocking), "create a stream");
    stream_ = own(context_, stream, [](StreamHandle handle) {
      api().cuStreamSynchronize(handle);
      api().cuStreamDestroy(handle);
    });
  }

  void upload(Address to, const std::byte *from, int64_t bytes) override {
    Current current(context_);
    check(api().cuMemcpyHtoDAsync(numberOf(to), from, bytes, next()), "copy to the device");
  }

  void download(std::byte *to, Address from, int64_t bytes) override {
    Current current(context_);
    check(api().cuMemcpyDtoHAsync(to, numberOf(from), bytes, next()), "copy from the device");
  }

  void copy(Address to, Address from, int64_t bytes) override {
    Current current(context_);
    check(api().cuMemcpyDtoDAsync(numberOf(to), numberOf(from), bytes, next()),
          "copy on the device");
  }

  void launch(const Function &function, const Launch &launch,
              const StepAddresses &addresses) override {
    std::vector<DevicePointer> pointers(launch.arguments.size());
    int32_t number = addresses.number;
    std::vector<void *> parameters;
    for (size_t index = 0; index < pointers.size(); ++index) {
      pointers[index] = numberOf(addresses[launch.arguments[index]]);
      parameters.push_back(&pointers[index]);
      if (launch.arguments[index] == statusArgument)
        parameters.push_back(&number);
    }

    std::vector<LaunchAttribute> attributes;
    if (launch.clusterBlocks > 1)
      attributes.push_back({launchClusterDimension, {1, 1, narrow(launch.clusterBlocks)}});
    if (launch.startsEarly && endsWithKernel_)
      attributes.push_back({launchProgrammaticStreamSerialization, {1}});
    LaunchConfig config{
        .grid = {narrow(launch.blocks[0]), narrow(launch.blocks[1]), narrow(launch.blocks[2])},
        .block = {narrow(launch.threads), 1, 1},
        .sharedBytes = narrow(launch.dynamicSharedBytes),
        .stream = next(),
        .attributes = attributes.data(),
        .attributeCount = narrow(std::ssize(attributes))};
    Current current(context_);
    check(api().cuLaunchKernelEx(&config, static_cast<FunctionHandle>(function.get()),
                                 parameters.data(), nullptr),
          "launch the kernel");
    endsWithKernel_ = true;
  }

  void call(const LibraryRoutine &routine, const LibraryCall &call,
            const StepAddresses &addresses) override {
    auto find = [&](std::optional<size_t> argument) {
      return argument ? addresses[*argument].pointer() : nullptr;
    };
    Current current(context_);
    routine.run(
        {find(call.x), find(call.weights), find(call.result), find(call.bias), find(call.residual)},
        addresses.workspace.pointer(), next());
  }

  void lend(FunctionRef<void(void *)> work) override {
    Current current(context_);
    work(next());
  }

  Event signal() override {
    Current current(context_);
    std::shared_ptr<OpaqueEvent> event = makeEvent(eventWithoutTime);
    check(api().cuEventRecord(event.get(), next()), "record an event");
    return event;
  }

  void waitFor(const Event &event) override {
    Current current(context_);
    check(api().cuStreamWaitEvent(next(), static_cast<EventHandle>(event.get()), 0),
          "wait for an event");
  }

  std::function<void()> record(std::function<void()> work) override {
    Current current(context_);
    std::shared_ptr<OpaqueGraph> graph = capture(work);
    GraphExecHandle handle = nullptr;
    check(api().cuGraphInstantiateWithFlags(&handle, graph.get(), 0), "instantiate the graph");
    return [this, executable = own(context_, handle, api().cuGraphExecDestroy)] {
      Current whileLaunching(context_);
      check(api().cuGraphLaunch(executable.get(), next()), "launch the graph");
    };
  }

  void mark() override {
    Current current(context_);
    if (marks_ == events_.size())
      events_.push_back(makeEvent(0));
    check(api().cuEventRecord(events_[marks_].get(), next()), "record an event");
    ++marks_;
  }

  void flush() override {}

  bool isIdle() override {
    Current current(context_);
    Result result = api().cuStreamQuery(stream_.get());
    if (result != errorNotReady)
      check(result, "finish the kernels");
    return result == success;
  }

  void wait() override {
    Current current(context_);
    check(api().cuStreamSynchronize(next()), "finish the kernels");
  }

  std::vector<double> finish() override {
    size_t marks = std::exchange(marks_, 0);
    wait();
    Current current(context_);
    std::vector<double> seconds;
    for (size_t mark = 1; mark < marks; ++mark) {
      float milliseconds = 0;
      check(api().cuEventElapsedTime(&milliseconds, events_[mark - 1].get(), events_[mark].get()),
            "read an event");
      seconds.push_back(milliseconds * 1e-3);
    }
    return seconds;
  }

private:
  /// What is too large stays so, for the driver to refuse.
  static unsigned narrow(int64_t count) {
    return std::min<uint64_t>(count, std::numeric_limits<unsigned>::max());
  }

  /// The stream, for one more piece of work.
  StreamHandle next() {
    endsWithKernel_ = false;
    return stream_.get();
  }

  std::shared_ptr<OpaqueEvent> makeEvent(unsigned flags) {
    EventHandle event = nullptr;
    check(api().cuEventCreate(&event, flags), "create an event");
    return own(context_, event, api().cuEventDestroy);
  }

  std::shared_ptr<OpaqueGraph> capture(const std::function<void()> &work) {
    check(api().cuStreamBeginCapture(next(), captureThreadLocal), "capture a graph");
    GraphHandle graph = nullptr;
    try {
      work();
    } catch (...) {
      if (api().cuStreamEndCapture(next(), &graph) == success)
        api().cuGraphDestroy(graph);
      throw;
    }
    check(api().cuStreamEndCapture(next(), &graph), "capture a graph");
    return own(context_, graph, api().cuGraphDestroy);
  }

  ContextHandle context_;
  std::vector<std::shared_ptr<OpaqueEvent>> events_;
  std::shared_ptr<OpaqueStream> stream_;
  size_t marks_ = 0;
  /// Only after a generated kernel may the next one start early.
  bool endsWithKernel_ = false;
};

class CudaDriver final : public Driver {
public:
  CudaDriver(unsigned device, GpuInfo info) : Driver(std::move(info)), device_(device) {
    check(api().cuDeviceGet(&handle_, static_cast<int>(device)), "find the device");
    check(api().cuDevicePrimaryCtxRetain(&context_, handle_), "create a context");
  }

  Buffer allocate(int64_t bytes) override {
    Current current(context_);
    DevicePointer address = 0;
    check(api().cuMemAlloc(&address, std::max<int64_t>(bytes, 1)),
          "allocate " + formatBytes(bytes));
    return bufferAt(address);
  }

  Buffer allocatePaged(int64_t bytes) override {
    int pages = 0;
    check(api().cuDeviceGetAttribute(&pages, devicePagesOnDemand, handle_), "inspect the device");
    if (pages == 0)
      fail(ErrorCode::Unsupported, "the driver does not page this GPU's memory on demand");
    requireMemory(std::max<int64_t>(bytes - info().memoryBytes, 0), "paging from the GPU");
    Current current(context_);
    DevicePointer address = 0;
    check(api().cuMemAllocManaged(&address, std::max<int64_t>(bytes, 1), managedForAllStreams),
          fmt::format("allocate {} of managed memory", formatBytes(bytes)));
    return bufferAt(address);
  }

  std::shared_ptr<std::byte> allocateOnHost(int64_t bytes) override {
    requireMemory(bytes, "pinned memory");
    Current current(context_);
    void *data = nullptr;
    check(api().cuMemHostAlloc(&data, std::max<int64_t>(bytes, 1), hostAllocPortable),
          fmt::format("pin {} of host memory", formatBytes(bytes)));
    auto memory = own(context_, static_cast<std::byte *>(data), [](std::byte *block) {
      PinnedBlocks::get().remove(block);
      api().cuMemFreeHost(block);
    });
    PinnedBlocks::get().add(memory.get(), bytes);
    return memory;
  }

  bool copiesDirectly(const std::byte *data, int64_t bytes) const override {
    api().library.refuseIfInherited();
    return PinnedBlocks::get().contain(data, bytes);
  }

  Function build(const Launch &launch) override {
    constexpr int portableClusterBlocks = 8;
    Current current(context_);
    ModuleHandle handle = nullptr;
    check(api().cuModuleLoadData(&handle, launch.binary->image.c_str()), "load the kernel");
    auto module = own(context_, handle, api().cuModuleUnload);
    FunctionHandle function = nullptr;
    check(api().cuModuleGetFunction(&function, handle, launch.binary->entry.c_str()),
          "find the kernel");
    if (launch.dynamicSharedBytes > 0)
      check(api().cuFuncSetAttribute(function, functionMaxDynamicSharedBytes,
                                     launch.dynamicSharedBytes),
            fmt::format("give the kernel {} bytes of shared memory", launch.dynamicSharedBytes));
    if (launch.clusterBlocks > portableClusterBlocks)
      check(api().cuFuncSetAttribute(function, functionAllowsLargeClusters, 1),
            "allow the kernel's clusters");
    return {module, function};
  }

  std::vector<Routine> routinesFor(const LibraryCall &call) override {
    Current current(context_);
    std::vector<Routine> routines = proposeRoutines(call, device_);
    // So that they are also destroyed with the context current.
    for (Routine &routine : routines)
      routine = {own(context_, new Routine(routine), std::default_delete<Routine>()),
                 routine.get()};
    return routines;
  }

  std::unique_ptr<Stream> makeStream() override { return std::make_unique<CudaStream>(context_); }

private:
  Buffer bufferAt(DevicePointer address) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return own(context_, reinterpret_cast<void *>(address),
               [](void *buffer) { api().cuMemFree(numberOf({buffer})); });
  }

  unsigned device_;
  DeviceHandle handle_ = 0;
  ContextHandle context_ = nullptr;
};

GpuInfo inspect(int ordinal) {
  constexpr std::string_view action = "inspect a device";
  DeviceHandle device = 0;
  check(api().cuDeviceGet(&device, ordinal), action);
  auto attribute = [&](int which) {
    int value = 0;
    check(api().cuDeviceGetAttribute(&value, which, device), action);
    return value;
  };
  std::array<char, 256> name{};
  check(api().cuDeviceGetName(name.data(), name.size() - 1, device), action);
  size_t bytes = 0;
  check(api().cuDeviceTotalMem(&bytes, device), action);
  std::array<char, 16> uuid{};
  check(api().cuDeviceGetUuid(&uuid, device), action);
  return {.name = name.data(),
          .memoryBytes = static_cast<int64_t>(bytes),
          .capability = attribute(deviceCapabilityMajor) * 10 + attribute(deviceCapabilityMinor),
          .multiprocessors = attribute(deviceMultiprocessorCount),
          .sharedBytes = attribute(deviceMostSharedBytes),
          .uuid = uuid};
}

} // namespace

std::vector<GpuInfo> listCudaDevices() {
  api().library.refuseIfInherited();
  Result result = api().cuInit(0);
  if (result == errorNoDevice)
    return {};
  if (result != success)
    fail(ErrorCode::Unsupported, "cannot start the driver: {}", describe(result));
  int count = 0;
  check(api().cuDeviceGetCount(&count), "count the devices");
  std::vector<GpuInfo> gpus(count);
  for (int ordinal = 0; ordinal < count; ++ordinal)
    gpus[ordinal] = inspect(ordinal);
  return gpus;
}

std::unique_ptr<Driver> makeCudaDriver(unsigned device, GpuInfo info) {
  return std::make_unique<CudaDriver>(device, std::move(info));
}

} // namespace ingot::gpu
