// cuDNN and cuBLASLt, which are loaded on first use. The device's context is current in all calls.
#pragma once

#include "Runtime/Gpu/GpuKernel.h"

namespace ingot::gpu {

/// Device pointers. The last two are null if the call has none.
struct LibraryBuffers {
  const void *x, *weights;
  void *result;
  const void *bias, *residual;
};

/// One of a library's algorithms for a call. Threads may run it at once, on different streams.
class LibraryRoutine {
public:
  virtual ~LibraryRoutine() = default;
  virtual int64_t workspaceBytes() const = 0;
  /// Queues it on a CUstream, which may be capturing a graph.
  virtual void run(const LibraryBuffers &buffers, void *workspace, void *stream) const = 0;
};

/// The library's most promising algorithms, for the device to time. Throws Unsupported, with the
/// reason, if the library is missing or has none.
std::vector<std::shared_ptr<const LibraryRoutine>> proposeRoutines(const LibraryCall &call,
                                                                   unsigned device);

} // namespace ingot::gpu
