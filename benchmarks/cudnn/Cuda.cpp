#include "cudnn/Cuda.h"

#include "Support/Errors.h"

namespace ingot::baseline {
namespace {

std::shared_ptr<CUevent_st> makeEvent() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event), "cudaEventCreate");
  return {event, cudaEventDestroy};
}

} // namespace

void check(cudaError_t status, std::string_view call) {
  if (status != cudaSuccess)
    fail(ErrorCode::DeviceFailed, "CUDA: {} gave {}: {}", call, cudaGetErrorName(status),
         cudaGetErrorString(status));
}

const cudaDeviceProp &deviceProperties() {
  static const cudaDeviceProp properties = [] {
    cudaDeviceProp found{};
    check(cudaGetDeviceProperties(&found, 0), "cudaGetDeviceProperties");
    return found;
  }();
  return properties;
}

DeviceMemory allocateZeros(int64_t bytes) {
  void *address = nullptr;
  check(cudaMalloc(&address, bytes), fmt::format("cudaMalloc of {} bytes", bytes));
  DeviceMemory memory(address, cudaFree);
  if (bytes > 0)
    check(cudaMemset(address, 0, bytes), "cudaMemset");
  check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
  return memory;
}

DeviceMemory upload(const Tensor &tensor) {
  DeviceMemory memory = allocateZeros(tensor.type().bytes());
  check(cudaMemcpy(memory.get(), tensor.data(), tensor.type().bytes(), cudaMemcpyHostToDevice),
        "cudaMemcpy");
  check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
  return memory;
}

Tensor allocatePinned(const Type &type) {
  void *address = nullptr;
  check(cudaMallocHost(&address, type.bytes()), "cudaMallocHost");
  return {type, address, std::shared_ptr<void>(address, cudaFreeHost)};
}

Stream::Stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
  stream_.reset(stream, cudaStreamDestroy);
}

CudaGraph Stream::capture(FunctionRef<void(cudaStream_t)> enqueue) const {
  check(cudaStreamBeginCapture(get(), cudaStreamCaptureModeRelaxed), "cudaStreamBeginCapture");
  std::exception_ptr failure;
  try {
    enqueue(get());
  } catch (const Error &) {
    failure = std::current_exception();
  }
  cudaGraph_t graph = nullptr;
  cudaError_t ended = cudaStreamEndCapture(get(), &graph);
  std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)> owner(graph, cudaGraphDestroy);
  if (failure)
    std::rethrow_exception(failure);
  check(ended, "cudaStreamEndCapture");
  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiateWithFlags(&executable, graph, 0), "cudaGraphInstantiateWithFlags");
  return {executable, cudaGraphExecDestroy};
}

void Stream::launch(const CudaGraph &graph) const {
  check(cudaGraphLaunch(graph.get(), get()), "cudaGraphLaunch");
}

void Stream::wait() const { check(cudaStreamSynchronize(get()), "cudaStreamSynchronize"); }

double Stream::time(const CudaGraph &graph, int launches) const {
  auto start = makeEvent();
  auto end = makeEvent();
  check(cudaEventRecord(start.get(), get()), "cudaEventRecord");
  for (int count = 0; count < launches; ++count)
    launch(graph);
  check(cudaEventRecord(end.get(), get()), "cudaEventRecord");
  wait();
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start.get(), end.get()), "cudaEventElapsedTime");
  return static_cast<double>(milliseconds) / launches;
}

} // namespace ingot::baseline
