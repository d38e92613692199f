#include "Runtime/Gpu/Driver.h"
#include "Runtime/Gpu/VendorLibrary.h"
#include "Support/Errors.h"
#include "Support/Memory.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <glog/logging.h>

#include <algorithm>
#include <mutex>
#include <utility>

namespace ingot::gpu {
namespace {

// clang-format off
#define INGOT_OPENCL_FUNCTIONS(X)                                                                  \
  X(clGetPlatformIDs) X(clGetDeviceIDs) X(clGetDeviceInfo) X(clCreateContext)                      \
  X(clCreateBuffer) X(clReleaseMemObject)                                                          \
  X(clCreateProgramWithSource) X(clBuildProgram) X(clGetProgramBuildInfo) X(clReleaseProgram)      \
  X(clCreateKernel) X(clSetKernelArg) X(clReleaseKernel)                                           \
  X(clCreateCommandQueue) X(clFlush) X(clFinish) X(clReleaseCommandQueue)                          \
  X(clEnqueueWriteBuffer) X(clEnqueueReadBuffer) X(clEnqueueCopyBuffer) X(clEnqueueNDRangeKernel)  \
  X(clEnqueueMarkerWithWaitList) X(clEnqueueBarrierWithWaitList)                                   \
  X(clGetEventProfilingInfo) X(clReleaseEvent)
// clang-format on

struct OpenCl {
  VendorLibrary library{"the driver", {"libOpenCL.so.1"}};

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define INGOT_DECLARE(name) decltype(&::name) name = nullptr;
  INGOT_OPENCL_FUNCTIONS(INGOT_DECLARE)
#undef INGOT_DECLARE

  OpenCl() {
#define INGOT_FIND(name) name = library.find(#name);
    INGOT_OPENCL_FUNCTIONS(INGOT_FIND)
#undef INGOT_FIND
  }
};

const OpenCl &api() {
  static const auto *loaded = new OpenCl();
  loaded->library.refuseIfInherited();
  return *loaded;
}

void check(cl_int result, std::string_view action) {
  auto report = [&](ErrorCode code, std::string_view cause) {
    fail(code, "cannot {}: {} (error {})", action, cause, result);
  };
  switch (result) {
  case CL_SUCCESS:
    return;
  case CL_MEM_OBJECT_ALLOCATION_FAILURE:
  case CL_OUT_OF_HOST_MEMORY:
    return report(ErrorCode::OutOfMemory, "out of memory");
  case CL_INVALID_BUFFER_SIZE:
    return report(ErrorCode::OutOfMemory, "the device has no buffers so large");
  case CL_DEVICE_NOT_AVAILABLE:
  case CL_INVALID_COMMAND_QUEUE: // What drivers say after a kernel's fault.
    return report(ErrorCode::DeviceFailed, "the device is not available");
  case CL_OUT_OF_RESOURCES:
    return report(ErrorCode::Internal, "out of resources");
  case CL_INVALID_WORK_GROUP_SIZE:
  case CL_INVALID_WORK_ITEM_SIZE:
    return report(ErrorCode::Unsupported, "the device has no work-groups so large");
  default:
    return report(ErrorCode::Internal, "the driver refuses");
  }
}

/// Owns `handle`. The child of a fork leaves it alone.
template <typename Object, typename Release>
std::shared_ptr<Object> own(Object *handle, Release release) {
  return {handle, [&library = api().library, release](Object *object) {
            if (!library.isInherited())
              release(object);
          }};
}

/// Calls a function that reports its error through its last parameter.
template <typename Create, typename... Args>
auto create(std::string_view action, Create function, Args... args) {
  cl_int result = CL_SUCCESS;
  auto handle = function(args..., &result);
  check(result, action);
  return handle;
}

template <typename Query, typename... Args>
std::string textOf(Query query, Args... args) {
  size_t size = 0;
  check(query(args..., 0, nullptr, &size), "query the driver");
  std::string text(size, '\0');
  check(query(args..., size, text.data(), nullptr), "query the driver");
  return text.erase(text.find_last_not_of(std::string_view("\0\n ", 3)) + 1);
}

template <typename Value>
Value propertyOf(cl_device_id device, cl_device_info which) {
  Value value{};
  check(api().clGetDeviceInfo(device, which, sizeof(value), &value, nullptr), "inspect a device");
  return value;
}

bool isGpu(cl_device_id device) {
  return (propertyOf<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0;
}

std::vector<cl_device_id> findDevices() {
  cl_uint count = 0;
  cl_int result = api().clGetPlatformIDs(0, nullptr, &count);
  if (result == CL_PLATFORM_NOT_FOUND_KHR || (result == CL_SUCCESS && count == 0))
    fail(ErrorCode::Unsupported, "there is no driver: no platform is installed");
  check(result, "list the platforms");
  std::vector<cl_platform_id> platforms(count);
  check(api().clGetPlatformIDs(count, platforms.data(), nullptr), "list the platforms");

  std::vector<cl_device_id> devices;
  for (cl_platform_id platform : platforms) {
    result = api().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count);
    if (result == CL_DEVICE_NOT_FOUND)
      continue;
    check(result, "list the devices");
    devices.resize(devices.size() + count);
    check(api().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count,
                               devices.data() + devices.size() - count, nullptr),
          "list the devices");
  }
  std::vector<cl_device_id> gpusFirst;
  std::ranges::copy_if(devices, std::back_inserter(gpusFirst), isGpu);
  std::ranges::remove_copy_if(devices, std::back_inserter(gpusFirst), isGpu);
  return gpusFirst;
}

/// Asked once, since drivers start up in these calls, and not all do so safely on several threads.
const std::vector<cl_device_id> &allDevices() {
  static const auto *devices = new std::vector(findDevices());
  return *devices;
}

cl_mem memoryOf(Address address) { return static_cast<cl_mem>(address.buffer); }

struct OpenClFunction {
  std::shared_ptr<_cl_kernel> kernel;
  /// Arguments are state of the kernel, from when they are set until it is queued.
  std::mutex mutex;
};

class OpenClStream final : public Stream {
public:
  OpenClStream(cl_context context, cl_device_id device)
      : queue_(own(create("create a queue", api().clCreateCommandQueue, context, device,
                          CL_QUEUE_PROFILING_ENABLE),
                   [](cl_command_queue queue) {
                     api().clFinish(queue);
                     api().clReleaseCommandQueue(queue);
                   })) {}

  void upload(Address to, const std::byte *from, int64_t bytes) override {
    check(api().clEnqueueWriteBuffer(queue_.get(), memoryOf(to), CL_FALSE, to.offset, bytes, from,
                                     0, nullptr, nullptr),
          "copy to the device");
  }

  void download(std::byte *to, Address from, int64_t bytes) override {
    check(api().clEnqueueReadBuffer(queue_.get(), memoryOf(from), CL_FALSE, from.offset, bytes, to,
                                    0, nullptr, nullptr),
          "copy from the device");
  }

  void copy(Address to, Address from, int64_t bytes) override {
    check(api().clEnqueueCopyBuffer(queue_.get(), memoryOf(from), memoryOf(to), from.offset,
                                    to.offset, bytes, 0, nullptr, nullptr),
          "copy on the device");
  }

  void launch(const Function &function, const Launch &launch,
              const StepAddresses &addresses) override {
    const OpenCl &openCl = api();
    auto &shared = *static_cast<OpenClFunction *>(function.get());
    std::lock_guard lock(shared.mutex);
    cl_uint position = 0;
    auto pass = [&]<typename Value>(Value value) {
      // NOLINTNEXTLINE(bugprone-sizeof-expression): a buffer is passed as its handle.
      check(openCl.clSetKernelArg(shared.kernel.get(), position++, sizeof(Value),
                                  static_cast<const void *>(&value)),
            "pass an argument to the kernel");
    };
    for (size_t argument : launch.arguments) {
      pass(memoryOf(addresses[argument]));
      pass(static_cast<uint64_t>(addresses[argument].offset));
      if (argument == statusArgument)
        pass(addresses.number);
    }
    std::array<size_t, 3> group = {static_cast<size_t>(launch.threads), 1, 1};
    std::array<size_t, 3> all{};
    std::ranges::transform(launch.blocks, group, all.begin(), std::multiplies<size_t>());
    check(openCl.clEnqueueNDRangeKernel(queue_.get(), shared.kernel.get(), all.size(), nullptr,
                                        all.data(), group.data(), 0, nullptr, nullptr),
          "launch the kernel");
  }

  void call(const LibraryRoutine &, const LibraryCall &, const StepAddresses &) override {
    LOG(FATAL) << "OpenCL has no routines";
  }

  void lend(FunctionRef<void(void *)>) override { LOG(FATAL) << "OpenCL has no libraries"; }

  Event signal() override {
    Event event = enqueueMarker();
    flush(); // Or a queue that waits for it could do so for ever.
    return event;
  }

  void waitFor(const Event &event) override {
    auto *handle = static_cast<cl_event>(event.get());
    check(api().clEnqueueBarrierWithWaitList(queue_.get(), 1, &handle, nullptr),
          "wait for an event");
  }

  std::function<void()> record(std::function<void()> work) override { return work; }

  void mark() override { marks_.push_back(enqueueMarker()); }

  void flush() override { check(api().clFlush(queue_.get()), "start the kernels"); }
  bool isIdle() override { LOG(FATAL) << "OpenCL queues are not polled"; }
  void wait() override { check(api().clFinish(queue_.get()), "finish the kernels"); }

  std::vector<double> finish() override {
    auto marks = std::exchange(marks_, {});
    wait();
    std::vector<double> seconds;
    for (size_t mark = 1; mark < marks.size(); ++mark)
      seconds.push_back(1e-9 * static_cast<double>(nanosecondsAt(marks[mark].get()) -
                                                   nanosecondsAt(marks[mark - 1].get())));
    return seconds;
  }

private:
  std::shared_ptr<_cl_event> enqueueMarker() {
    cl_event event = nullptr;
    check(api().clEnqueueMarkerWithWaitList(queue_.get(), 0, nullptr, &event), "record an event");
    return own(event, api().clReleaseEvent);
  }

  static int64_t nanosecondsAt(cl_event event) {
    int64_t time = 0;
    check(api().clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof(time), &time,
                                        nullptr),
          "read an event");
    return time;
  }

  std::shared_ptr<_cl_command_queue> queue_;
  std::vector<std::shared_ptr<_cl_event>> marks_;
};

class OpenClDriver final : public Driver {
public:
  OpenClDriver(cl_device_id device, GpuInfo info)
      : Driver(std::move(info)), device_(device),
        context_(create("create a context", api().clCreateContext, nullptr, 1, &device_, nullptr,
                        nullptr)) {
    if ((propertyOf<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG) &
         CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0)
      options_ += " -cl-fp32-correctly-rounded-divide-sqrt";
  }

  Buffer allocate(int64_t bytes) override {
    return own(create("allocate " + formatBytes(bytes), api().clCreateBuffer, context_,
                      CL_MEM_READ_WRITE, std::max<int64_t>(bytes, 1), nullptr),
               api().clReleaseMemObject);
  }

  Buffer allocatePaged(int64_t) override {
    fail(ErrorCode::Unsupported,
         "OpenCL cannot page memory on demand; recomputing and swapping work on it");
  }

  std::shared_ptr<std::byte> allocateOnHost(int64_t bytes) override {
    requireMemory(bytes, "host memory");
    return allocateZeroed(bytes);
  }

  bool copiesDirectly(const std::byte *, int64_t) const override { return true; }

  Function build(const Launch &launch) override {
    const char *source = launch.binary->image.c_str();
    auto program = own(
        create("load the kernel", api().clCreateProgramWithSource, context_, 1, &source, nullptr),
        api().clReleaseProgram);
    cl_int result =
        api().clBuildProgram(program.get(), 1, &device_, options_.c_str(), nullptr, nullptr);
    if (result == CL_BUILD_PROGRAM_FAILURE)
      fail(ErrorCode::Internal, "cannot build the kernel: {}",
           textOf(api().clGetProgramBuildInfo, program.get(), device_, CL_PROGRAM_BUILD_LOG));
    check(result, "build the kernel");
    auto function = std::make_shared<OpenClFunction>();
    function->kernel = own(create("find the kernel", api().clCreateKernel, program.get(),
                                  launch.binary->entry.c_str()),
                           api().clReleaseKernel);
    return function;
  }

  std::vector<Routine> routinesFor(const LibraryCall &) override {
    fail(ErrorCode::Unsupported, "OpenCL has no kernel libraries");
  }

  std::unique_ptr<Stream> makeStream() override {
    return std::make_unique<OpenClStream>(context_, device_);
  }

private:
  cl_device_id device_;
  cl_context context_;
  /// Without -w, some drivers print their warnings about generated code.
  std::string options_ = "-cl-std=CL1.2 -w";
};

} // namespace

std::vector<GpuInfo> listOpenClDevices() {
  std::vector<GpuInfo> gpus;
  for (cl_device_id device : allDevices())
    gpus.push_back({.name = textOf(api().clGetDeviceInfo, device, CL_DEVICE_NAME),
                    .memoryBytes = propertyOf<int64_t>(device, CL_DEVICE_GLOBAL_MEM_SIZE),
                    .multiprocessors = propertyOf<int32_t>(device, CL_DEVICE_MAX_COMPUTE_UNITS),
                    .isGpu = isGpu(device)});
  return gpus;
}

std::unique_ptr<Driver> makeOpenClDriver(unsigned device, GpuInfo info) {
  LOG(INFO) << describeDevice(Api::OpenCl, device) << " is " << info.name
            << (info.isGpu ? "" : ", which is not a GPU");
  return std::make_unique<OpenClDriver>(allDevices().at(device), std::move(info));
}

} // namespace ingot::gpu
