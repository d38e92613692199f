// Ingot's buffers are aligned to 64 bytes, and the libraries' workspaces need more.
#pragma once

#include "Support/Arithmetic.h"

namespace ingot::gpu {

constexpr int bufferAlignment = 64;
constexpr int workspaceAlignment = 256;

/// Enough to hold `bytes` after `alignWorkspace`.
constexpr int64_t withRoomToAlign(int64_t bytes) {
  return bytes > 0 ? bytes + workspaceAlignment : 0;
}

inline void *alignWorkspace(void *workspace) {
  return reinterpret_cast<void *>(
      roundUp(reinterpret_cast<intptr_t>(workspace), workspaceAlignment));
}

} // namespace ingot::gpu
