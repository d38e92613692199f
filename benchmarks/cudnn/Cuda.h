// The baseline uses CUDA's runtime, and none of Ingot's own device code.
#pragma once

#include "Support/FunctionRef.h"
#include "ingot/Tensor.h"

#include <cuda_runtime_api.h>

namespace ingot::baseline {

void check(cudaError_t status, std::string_view call);

/// Of device 0, which the baseline runs on.
const cudaDeviceProp &deviceProperties();

using DeviceMemory = std::shared_ptr<void>;

DeviceMemory allocateZeros(int64_t bytes);
DeviceMemory upload(const Tensor &tensor);
/// A tensor in pinned host memory.
Tensor allocatePinned(const Type &type);

using CudaGraph = std::shared_ptr<CUgraphExec_st>;

class Stream {
public:
  Stream();

  /// Records what `enqueue` queues, and does not run it.
  CudaGraph capture(FunctionRef<void(cudaStream_t)> enqueue) const;
  void launch(const CudaGraph &graph) const;
  void wait() const;
  /// The GPU's milliseconds for each of so many launches in a row.
  double time(const CudaGraph &graph, int launches = 1) const;

  cudaStream_t get() const { return stream_.get(); }

private:
  std::shared_ptr<CUstream_st> stream_;
};

} // namespace ingot::baseline
