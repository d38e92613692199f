// The part of NCCL that Ingot calls, so that it builds without it.
#pragma once

#include <array>
#include <climits>
#include <cstddef>

namespace ingot::gpu::nccl {

constexpr const char *libraryName = "libnccl.so.2";
/// 2.18.
constexpr int oldestVersion = 21800;

using Result = int;
using CommHandle = struct OpaqueComm *;

constexpr Result success = 0;
constexpr Result inProgress = 7;

// NOLINTBEGIN(performance-enum-size): they are NCCL's.
enum class DataType : int { I8, U8, I32, U32, I64, U64, F16, F32, F64, BF16 };
enum class Operation : int { Sum, Product, Max, Min };
// NOLINTEND(performance-enum-size)

struct UniqueId {
  std::array<char, 128> bytes;
};

/// The start of ncclConfig_t. From the size and the version, NCCL knows to default the rest.
struct Config {
  size_t size = sizeof(Config);
  unsigned magic = 0xcafebeef;
  unsigned version = 21400;
  /// Calls return `inProgress` rather than wait for other devices, which may have failed.
  int blocking = 0;
  int clusterSize = INT_MIN;
};

/// X(name, result, parameters)
// clang-format off
#define INGOT_NCCL_FUNCTIONS(X)                                                                    \
  X(ncclGetVersion, Result, (int *version))                                                        \
  X(ncclGetErrorString, const char *, (Result result))                                             \
  X(ncclGetLastError, const char *, (CommHandle))                                                  \
  X(ncclGetUniqueId, Result, (UniqueId *id))                                                       \
  X(ncclCommInitRankConfig, Result, (CommHandle *, int ranks, UniqueId id, int rank, Config *))    \
  X(ncclCommGetAsyncError, Result, (CommHandle, Result *state))                                    \
  X(ncclCommAbort, Result, (CommHandle))                                                           \
  X(ncclGroupStart, Result, ())                                                                    \
  X(ncclGroupEnd, Result, ())                                                                      \
  X(ncclAllReduce, Result,                                                                         \
    (const void *from, void *to, size_t count, DataType, Operation, CommHandle, void *stream))     \
  X(ncclSend, Result, (const void *, size_t count, DataType, int peer, CommHandle, void *stream))  \
  X(ncclRecv, Result, (void *, size_t count, DataType, int peer, CommHandle, void *stream))
// clang-format on

struct Functions {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define INGOT_DECLARE(name, result, parameters) result(*name) parameters = nullptr;
  INGOT_NCCL_FUNCTIONS(INGOT_DECLARE)
#undef INGOT_DECLARE
};

} // namespace ingot::gpu::nccl
