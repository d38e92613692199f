#include "Runtime/Gpu/LibraryRoutine.h"

#include "Runtime/Gpu/CuBlasLt.h"
#include "Runtime/Gpu/CuDnn.h"

namespace ingot::gpu {

std::vector<std::shared_ptr<const LibraryRoutine>> proposeRoutines(const LibraryCall &call,
                                                                   unsigned device) {
  return call.library == LibraryCall::Library::CuDnn ? cudnn::proposeRoutines(call, device)
                                                     : cublaslt::proposeRoutines(call, device);
}

} // namespace ingot::gpu
