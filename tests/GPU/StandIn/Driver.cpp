// The stand-in for libcuda: the functions of CudaApi.h, and the rules that they enforce.
#include "GPU/StandIn/Control.h"
#include "GPU/StandIn/Faults.h"
#include "GPU/StandIn/Memory.h"
#include "GPU/StandIn/Module.h"
#include "GPU/StandIn/WorkQueue.h"
#include "Runtime/Gpu/CudaApi.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <sstream>
#include <utility>

using namespace ingot::gpu::cuda;

// So that the compiler checks the definitions against the runtime's declarations.
#define DECLARE(name, suffix, parameters) extern "C" Result name##suffix parameters;
INGOT_CUDA_FUNCTIONS(DECLARE)

namespace ingot::standin {
namespace {

constexpr int multiprocessors = 4;
constexpr int64_t defaultSharedBytes = 48 << 10;
constexpr int captureGlobal = 0, captureRelaxed = 2;

struct Object {
  const char *kind = "";
  int gpu = 0;
  virtual ~Object() = default;
};

/// It is its one function too.
struct Module : Object {
  const KernelInfo *kernel = nullptr;
  int64_t mostDynamicBytes = 0;
  bool allowsLargeClusters = false;

  int64_t staticBytes() const { return kernel->sharedEnd - kernel->sharedBegin; }
};

struct Stream : Object, WorkQueue {};

struct Event : Object {
  bool isRecorded = false;
  std::optional<std::chrono::steady_clock::time_point> time;
};

struct Graph : Object {
  std::vector<Work> work;
};

struct ExecutableGraph : Object {
  std::vector<Work> work;
};

Settings settingsFromEnvironment() {
  const char *list = std::getenv("INGOT_STAND_IN_GPUS");
  if (!list)
    return {};
  std::vector<int> capabilities;
  std::istringstream words(list);
  for (std::string word; std::getline(words, word, ',');)
    capabilities.push_back(std::stoi(word));
  return {capabilities};
}

// Never destroyed, since objects may be released at exit.
struct State {
  std::mutex mutex;
  Settings settings = settingsFromEnvironment();
  Activity activity;
  bool isInitialized = false;
  Result stickyError = success;
  /// By handle. No handle is used twice, and memory goes by its address.
  std::map<uintptr_t, std::shared_ptr<Object>> objects;
  uintptr_t lastHandle = 0;
} &state = *new State();

/// The numbers of the GPUs whose contexts this thread has pushed.
thread_local struct {
  std::array<int, 16> gpus;
  size_t depth;
} contexts;

/// Whether a call has its effect, even if it is made to fail.
enum class OnFailure : bool { DoesNothing, StillActs };

Result call(std::string_view symbol, FunctionRef<void()> body,
            OnFailure onFailure = OnFailure::DoesNothing) {
  std::lock_guard lock(state.mutex);
  std::string name(symbol.substr(0, symbol.find('_')));
  const Failure &failure = state.settings.failure;
  bool isChosen = ++state.activity.calls[name] == failure.call && name == failure.function;
  if (isChosen && std::ranges::count(stickyErrors, failure.result) != 0)
    state.stickyError = failure.result;
  Result result = isChosen                    ? failure.result
                  : name.starts_with("cuCtx") ? success
                                              : state.stickyError;
  try {
    require(state.isInitialized || name == "cuInit", notInitialized, "cuInit has not succeeded");
    if (result == success || onFailure == OnFailure::StillActs)
      body();
  } catch (const Refusal &refusal) {
    if (!refusal.violation.empty()) {
      state.activity.violations.push_back(fmt::format("{}: {}", name, refusal.violation));
      fmt::print(stderr, "stand-in GPU: {}\n", state.activity.violations.back());
    }
    return refusal.result;
  }
  return result;
}

Result callAnyway(std::string_view symbol, FunctionRef<void()> body) {
  return call(symbol, body, OnFailure::StillActs);
}

int capabilityOf(int gpu) {
  require(gpu >= 0 && gpu < std::ssize(state.settings.capabilities), invalidDevice,
          "there is no such device");
  return state.settings.capabilities[gpu];
}

int64_t mostSharedBytes(int gpu) {
  int capability = capabilityOf(gpu);
  return (capability == 90 ? 227 : capability == 80 ? 163 : 99) << 10;
}

int currentGpu() {
  require(contexts.depth > 0, invalidContext, "no context is current");
  return contexts.gpus[contexts.depth - 1];
}

template <typename Kind, typename Handle>
Kind &create(Handle *handle, const char *kind, int gpu) {
  auto object = std::make_shared<Kind>();
  object->kind = kind;
  object->gpu = gpu;
  state.objects[++state.lastHandle] = object;
  *handle = reinterpret_cast<Handle>(state.lastHandle);
  return *object;
}

template <typename Kind>
std::shared_ptr<Kind> find(const void *handle) {
  auto entry = state.objects.find(reinterpret_cast<uintptr_t>(handle));
  auto object = entry == state.objects.end() ? nullptr : dynamic_pointer_cast<Kind>(entry->second);
  require(object != nullptr, invalidHandle, "the handle is wrong, or was released");
  return object;
}

template <typename Kind>
std::shared_ptr<Kind> findInContext(const void *handle) {
  std::shared_ptr<Kind> object = find<Kind>(handle);
  require(object->gpu == currentGpu(), invalidContext, "the handle is another context's");
  return object;
}

template <typename Kind>
void destroy(const void *handle) {
  find<Kind>(handle);
  state.objects.erase(reinterpret_cast<uintptr_t>(handle));
}

void forEachStream(FunctionRef<void(Stream &)> visit) {
  for (const auto &[handle, object] : state.objects)
    if (auto *stream = dynamic_cast<Stream *>(object.get()))
      visit(*stream);
}

/// For the calls that allocate, free or wait.
void refuseDuringCapture() {
  forEachStream([](Stream &stream) {
    std::optional<Stream::Capture> &capture = stream.capture;
    if (capture && capture->mode != captureRelaxed &&
        (capture->mode == captureGlobal || capture->thread == std::this_thread::get_id())) {
      capture->isInvalid = true;
      throw Refusal{captureUnsupported, "a graph is being captured"};
    }
  });
}

void drain(Stream &stream) { stream.drain(state.settings.corruptsTensorCores); }

std::byte *allocateListed(size_t bytes, int gpu, const char *kind) {
  refuseDuringCapture();
  require(bytes > 0, invalidValue, "the size is 0");
  std::byte *data = allocate(bytes, gpu);
  (state.objects[reinterpret_cast<uintptr_t>(data)] = std::make_shared<Object>())->kind = kind;
  return data;
}

/// Like the real driver, it first waits for the streams.
void releaseListed(const void *data, int gpu) {
  refuseDuringCapture();
  const Allocation *allocation = findAllocation(data, 1);
  require(allocation && allocation->data == data && allocation->gpu == gpu, invalidValue,
          "this was not allocated");
  forEachStream([](Stream &stream) { drain(stream); });
  release(*allocation);
  destroy<Object>(data);
}

bool isPinned(const void *data, size_t bytes) {
  const Allocation *allocation = findAllocation(data, 1);
  require(!allocation || (allocation->gpu == pinnedOnHost && findAllocation(data, bytes)),
          invalidValue, "the host's side is on a device, or overruns pinned memory");
  return allocation != nullptr;
}

void *deviceBytes(DevicePointer address, size_t bytes) {
  auto *data = reinterpret_cast<void *>(address);
  const Allocation *allocation = findAllocation(data, bytes);
  require(allocation && allocation->gpu == currentGpu(), invalidValue,
          "the bytes are not within an allocation on this device");
  return data;
}

void requireLimits(const KernelLaunch &launch, const Module &module) {
  auto [blocksX, blocksY, blocksZ] = launch.blocks;
  auto [clusterX, clusterY, clusterZ] = launch.cluster;
  int64_t threads = int64_t{launch.threads.x} * launch.threads.y * launch.threads.z;
  int64_t clusterBlocks = int64_t{clusterX} * clusterY * clusterZ;
  require(blocksX > 0 && blocksY > 0 && blocksZ > 0 && threads > 0, invalidValue,
          "the grid is empty");
  require(blocksX <= INT32_MAX && blocksY <= 65'535 && blocksZ <= 65'535, invalidValue,
          "the grid is too large");
  require(threads <= 1024 && launch.threads.z <= 64 && threads <= launch.kernel->mostThreads,
          invalidValue, "the block is too large");
  require(launch.sharedBytes <= module.mostDynamicBytes, invalidValue,
          "the function has not been allowed so much shared memory");
  require(clusterBlocks > 0 && clusterBlocks <= (module.allowsLargeClusters ? 16 : 8) &&
              blocksX % clusterX == 0 && blocksY % clusterY == 0 && blocksZ % clusterZ == 0,
          invalidClusterSize, "the cluster is too large, or does not divide the grid");
}

KernelLaunch readLaunch(const LaunchConfig &config, const Module &module, void **parameters) {
  KernelLaunch launch{.kernel = module.kernel,
                      .gpu = module.gpu,
                      .blocks = {config.grid[0], config.grid[1], config.grid[2]},
                      .threads = {config.block[0], config.block[1], config.block[2]},
                      .sharedBytes = config.sharedBytes};
  for (const auto &[id, value] : std::span(config.attributes, config.attributeCount)) {
    require(capabilityOf(module.gpu) >= 90, notSupported, "the attribute needs sm_90");
    if (id == launchClusterDimension)
      launch.cluster = {value[0], value[1], value[2]};
    else if (id == launchProgrammaticStreamSerialization)
      launch.startsEarly = value[0] != 0;
    else
      throw Refusal{invalidValue, "the attribute is unknown"};
  }
  for (char kind : std::string_view(module.kernel->parameters))
    launch.arguments.push_back({kind == 'p' ? *static_cast<DevicePointer *>(*parameters++)
                                            : *static_cast<unsigned *>(*parameters++)});
  requireLimits(launch, module);
  return launch;
}

/// A graph may have outlived what it uses.
void checkBeforeRunning(const KernelLaunch &launch, const std::weak_ptr<Module> &module) {
  const KernelInfo &kernel = *launch.kernel;
  if (module.expired())
    fault("kernel {} runs after its module was unloaded", kernel.name);
  for (size_t index = 0; index < launch.arguments.size(); ++index) {
    const void *pointer = launch.arguments[index];
    const Allocation *allocation = findAllocation(pointer, 0);
    if (kernel.parameters[index] == 'p' && pointer &&
        (!allocation || (allocation->gpu != launch.gpu && allocation->gpu != pinnedOnHost)))
      fault("parameter {} of kernel {} points to no memory of its GPU", index, kernel.name);
  }
  ++state.activity.kernelsRun[launch.gpu];
}

Result describeError(Result result, const char **text, bool wantsName) {
  static const std::map<Result, std::pair<const char *, const char *>> errors = {
      {invalidValue, {"CUDA_ERROR_INVALID_VALUE", "invalid argument"}},
      {errorOutOfMemory, {"CUDA_ERROR_OUT_OF_MEMORY", "out of memory"}},
      {errorNoDevice, {"CUDA_ERROR_NO_DEVICE", "no device"}},
      {invalidImage, {"CUDA_ERROR_INVALID_IMAGE", "invalid kernel image"}},
      {noBinaryForGpu, {"CUDA_ERROR_NO_BINARY_FOR_GPU", "no kernel image for the device"}},
      {illegalAddress, {"CUDA_ERROR_ILLEGAL_ADDRESS", "illegal memory access"}},
      {launchOutOfResources, {"CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", "too few resources"}},
      {unknownError, {"CUDA_ERROR_UNKNOWN", "unknown error"}}};
  auto error = errors.find(result);
  *text = error == errors.end() ? nullptr : wantsName ? error->second.first : error->second.second;
  return *text ? success : invalidValue;
}

} // namespace

void reset(const Settings &settings) {
  std::lock_guard lock(state.mutex);
  state.settings = settings;
  state.activity = {};
  state.stickyError = success;
}

Activity activity() {
  std::lock_guard lock(state.mutex);
  return state.activity;
}

std::vector<std::string> liveObjects() {
  std::lock_guard lock(state.mutex);
  std::vector<std::string> kinds(contexts.depth, "current context");
  for (const auto &[handle, object] : state.objects)
    kinds.emplace_back(object->kind);
  return kinds;
}

} // namespace ingot::standin

using namespace ingot::standin;

// Devices and contexts

Result cuGetErrorName(Result error, const char **name) { return describeError(error, name, true); }
Result cuGetErrorString(Result error, const char **text) {
  return describeError(error, text, false);
}

Result cuInit(unsigned flags) {
  return call(__func__, [&] {
    require(flags == 0, invalidValue, "there are no flags");
    if (state.settings.capabilities.empty())
      throw Refusal{errorNoDevice};
    state.isInitialized = true;
  });
}

Result cuDeviceGetCount(int *count) {
  return call(__func__, [&] { *count = std::ssize(state.settings.capabilities); });
}

Result cuDeviceGet(DeviceHandle *device, int ordinal) {
  return call(__func__, [&] {
    capabilityOf(ordinal);
    *device = ordinal;
  });
}

Result cuDeviceGetName(char *name, int length, DeviceHandle device) {
  return call(__func__,
              [&] { std::snprintf(name, length, "Stand-in sm_%d", capabilityOf(device)); });
}

Result cuDeviceGetAttribute(int *value, int attribute, DeviceHandle device) {
  return call(__func__, [&] {
    std::map<int, int> values = {{deviceMultiprocessorCount, multiprocessors},
                                 {deviceCapabilityMajor, capabilityOf(device) / 10},
                                 {deviceCapabilityMinor, capabilityOf(device) % 10},
                                 {deviceMostSharedBytes, mostSharedBytes(device)}};
    require(values.contains(attribute), invalidValue, "the attribute is unknown");
    *value = values[attribute];
  });
}

Result cuDeviceTotalMem_v2(size_t *bytes, DeviceHandle device) {
  return call(__func__, [&] {
    capabilityOf(device);
    *bytes = gpuMemoryBytes;
  });
}

Result cuDevicePrimaryCtxRetain(ContextHandle *context, DeviceHandle device) {
  return call(__func__, [&] {
    capabilityOf(device);
    *context = reinterpret_cast<ContextHandle>(intptr_t{device} + 1);
  });
}

Result cuCtxPushCurrent_v2(ContextHandle context) {
  return call(__func__, [&] {
    auto gpu = static_cast<int>(reinterpret_cast<intptr_t>(context) - 1);
    capabilityOf(gpu);
    contexts.gpus.at(contexts.depth++) = gpu;
  });
}

Result cuCtxPopCurrent_v2(ContextHandle *context) {
  return callAnyway(__func__, [&] {
    *context = reinterpret_cast<ContextHandle>(intptr_t{currentGpu()} + 1);
    --contexts.depth;
  });
}

// Memory

Result cuMemAlloc_v2(DevicePointer *address, size_t bytes) {
  return call(__func__, [&] {
    int gpu = currentGpu();
    if (std::cmp_greater(bytes, gpuMemoryBytes - state.settings.takenBytes - allocatedBytes(gpu)))
      throw Refusal{errorOutOfMemory};
    *address = reinterpret_cast<DevicePointer>(allocateListed(bytes, gpu, "device memory"));
  });
}

Result cuMemFree_v2(DevicePointer address) {
  return callAnyway(__func__,
                    [&] { releaseListed(reinterpret_cast<void *>(address), currentGpu()); });
}

Result cuMemHostAlloc(void **address, size_t bytes, unsigned flags) {
  return call(__func__, [&] {
    currentGpu();
    require(flags == hostAllocPortable, notSupported, "the stand-in pins only for all contexts");
    *address = allocateListed(bytes, pinnedOnHost, "pinned memory");
  });
}

Result cuMemFreeHost(void *address) {
  return callAnyway(__func__, [&] {
    currentGpu();
    releaseListed(address, pinnedOnHost);
  });
}

Result cuMemcpyHtoDAsync_v2(DevicePointer to, const void *from, size_t bytes, StreamHandle handle) {
  return call(__func__, [&] {
    auto stream = findInContext<Stream>(handle);
    void *target = deviceBytes(to, bytes);
    bool pinned = isPinned(from, bytes);
    (pinned ? state.activity.pinnedUploadBytes : state.activity.pageableUploadBytes) += bytes;
    state.activity.hostAddresses.push_back(from);
    if (pinned || stream->capture)
      return stream->push({[=] { std::memcpy(target, from, bytes); }});
    // Pageable memory has been read when the call returns.
    stream->push({[=, staged = std::string(static_cast<const char *>(from), bytes)] {
      std::memcpy(target, staged.data(), bytes);
    }});
  });
}

Result cuMemcpyDtoHAsync_v2(void *to, DevicePointer from, size_t bytes, StreamHandle handle) {
  return call(__func__, [&] {
    auto stream = findInContext<Stream>(handle);
    bool pinned = isPinned(to, bytes);
    state.activity.hostAddresses.push_back(to);
    stream->push({[=, source = deviceBytes(from, bytes)] { std::memcpy(to, source, bytes); }});
    if (!pinned && !stream->capture)
      drain(*stream);
  });
}

Result cuMemcpyDtoDAsync_v2(DevicePointer to, DevicePointer from, size_t bytes,
                            StreamHandle stream) {
  return call(__func__, [&] {
    require(to + bytes <= from || from + bytes <= to, invalidValue, "the ranges overlap");
    findInContext<Stream>(stream)->push(
        {[bytes, target = deviceBytes(to, bytes), source = deviceBytes(from, bytes)] {
          std::memcpy(target, source, bytes);
        }});
  });
}

// Kernels

Result cuModuleLoadData(ModuleHandle *handle, const void *image) {
  return call(__func__, [&] {
    int capability = capabilityOf(currentGpu());
    const KernelInfo &kernel = loadKernel(image);
    if (kernel.architecture / 10 != capability / 10 || kernel.architecture > capability)
      throw Refusal{noBinaryForGpu};
    int64_t spareBytes = defaultSharedBytes - (kernel.sharedEnd - kernel.sharedBegin);
    require(spareBytes >= 0, invalidImage, "the kernel has too much static shared memory");
    auto &module = create<Module>(handle, "module", currentGpu());
    module.kernel = &kernel;
    module.mostDynamicBytes = spareBytes;
  });
}

Result cuModuleUnload(ModuleHandle module) {
  return callAnyway(__func__, [&] {
    findInContext<Module>(module);
    destroy<Module>(module);
  });
}

Result cuModuleGetFunction(FunctionHandle *function, ModuleHandle module, const char *name) {
  return call(__func__, [&] {
    if (std::strcmp(findInContext<Module>(module)->kernel->name, name) != 0)
      throw Refusal{notFound};
    *function = reinterpret_cast<FunctionHandle>(module);
  });
}

Result cuFuncSetAttribute(FunctionHandle function, int attribute, int value) {
  return call(__func__, [&] {
    auto module = find<Module>(function);
    if (attribute == functionAllowsLargeClusters) {
      module->allowsLargeClusters = value != 0;
      return;
    }
    require(attribute == functionMaxDynamicSharedBytes, invalidValue, "the attribute is unknown");
    require(value >= 0 && value + module->staticBytes() <= mostSharedBytes(module->gpu),
            invalidValue, "the device has less shared memory");
    module->mostDynamicBytes = value;
  });
}

Result cuLaunchKernelEx(const LaunchConfig *config, FunctionHandle function, void **parameters,
                        void **extra) {
  return call(__func__, [&] {
    require(!extra, notSupported, "the stand-in takes no extra options");
    auto module = findInContext<Module>(function);
    KernelLaunch launch = readLaunch(*config, *module, parameters);
    findInContext<Stream>(config->stream)
        ->push(
            {[launch, used = std::weak_ptr(module)] { checkBeforeRunning(launch, used); }, launch});
  });
}

// Streams, graphs and events

Result cuStreamCreate(StreamHandle *stream, unsigned) {
  return call(__func__, [&] { create<Stream>(stream, "stream", currentGpu()); });
}

Result cuStreamDestroy_v2(StreamHandle stream) {
  return callAnyway(__func__, [&] {
    drain(*find<Stream>(stream));
    destroy<Stream>(stream);
  });
}

Result cuStreamSynchronize(StreamHandle handle) {
  return callAnyway(__func__, [&] {
    refuseDuringCapture();
    auto stream = find<Stream>(handle);
    require(!stream->capture, captureUnsupported, "the stream is capturing");
    drain(*stream);
  });
}

Result cuStreamBeginCapture_v2(StreamHandle handle, int mode) {
  return call(__func__, [&] {
    auto stream = findInContext<Stream>(handle);
    require(!stream->capture, illegalState, "the stream is capturing already");
    stream->capture = {std::this_thread::get_id(), mode};
  });
}

Result cuStreamEndCapture(StreamHandle handle, GraphHandle *graph) {
  *graph = nullptr;
  Result result = callAnyway(__func__, [&] {
    auto stream = find<Stream>(handle);
    require(stream->capture.has_value(), illegalState, "the stream is not capturing");
    require(stream->capture->mode == captureRelaxed ||
                stream->capture->thread == std::this_thread::get_id(),
            captureWrongThread, "another thread began the capture");
    Stream::Capture capture = *std::exchange(stream->capture, std::nullopt);
    if (capture.isInvalid)
      throw Refusal{captureInvalidated};
    create<Graph>(graph, "graph", stream->gpu).work = std::move(capture.graph);
  });
  if (result != success && *graph) {
    std::lock_guard lock(state.mutex);
    destroy<Graph>(std::exchange(*graph, nullptr));
  }
  return result;
}

Result cuGraphInstantiateWithFlags(GraphExecHandle *executable, GraphHandle handle,
                                   unsigned long long) {
  return call(__func__, [&] {
    auto graph = findInContext<Graph>(handle);
    create<ExecutableGraph>(executable, "executable graph", graph->gpu).work = graph->work;
  });
}

Result cuGraphDestroy(GraphHandle graph) {
  return callAnyway(__func__, [&] { destroy<Graph>(graph); });
}

Result cuGraphLaunch(GraphExecHandle graph, StreamHandle handle) {
  return call(__func__, [&] {
    auto stream = findInContext<Stream>(handle);
    require(!stream->capture, captureUnsupported, "the stream is capturing");
    for (const Work &work : findInContext<ExecutableGraph>(graph)->work)
      stream->push(work);
  });
}

Result cuGraphExecDestroy(GraphExecHandle graph) {
  return callAnyway(__func__, [&] { destroy<ExecutableGraph>(graph); });
}

Result cuEventCreate(EventHandle *event, unsigned) {
  return call(__func__, [&] { create<Event>(event, "event", currentGpu()); });
}

Result cuEventDestroy_v2(EventHandle event) {
  return callAnyway(__func__, [&] { destroy<Event>(event); });
}

Result cuEventRecord(EventHandle handle, StreamHandle streamHandle) {
  return call(__func__, [&] {
    auto event = findInContext<Event>(handle);
    auto stream = findInContext<Stream>(streamHandle);
    // In a graph, an event only orders the work.
    event->isRecorded = !stream->capture;
    event->time.reset();
    if (event->isRecorded)
      stream->push({[event] { event->time = std::chrono::steady_clock::now(); }});
  });
}

Result cuEventElapsedTime(float *milliseconds, EventHandle start, EventHandle end) {
  return call(__func__, [&] {
    auto timeOf = [](EventHandle handle) {
      auto event = find<Event>(handle);
      require(event->isRecorded, invalidHandle, "the event has not been recorded");
      require(event->time.has_value(), notReady, "nobody has waited for the event");
      return *event->time;
    };
    *milliseconds = std::chrono::duration<float, std::milli>(timeOf(end) - timeOf(start)).count();
  });
}
