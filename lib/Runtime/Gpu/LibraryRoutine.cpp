#include "Runtime/Gpu/LibraryRoutine.h"

#include "Support/Errors.h"

namespace ingot::gpu {

std::vector<std::shared_ptr<const LibraryRoutine>> proposeRoutines(const LibraryCall &, unsigned) {
  fail(ErrorCode::Unsupported, "this build calls neither cuDNN nor cuBLASLt");
}

} // namespace ingot::gpu
