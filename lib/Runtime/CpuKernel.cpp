#include "Runtime/CpuKernel.h"

#include "Support/Memory.h"
#include "Support/ThreadPool.h"
#include "ingot/Error.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace ingot::cpu {
namespace {

/// Makes this thread round to nearest and treat denormals as zero, for as long as it lives.
/// Denormals cost some cores sixty times the time.
class KernelFloatMode {
public:
  KernelFloatMode() : saved_(read()) { write(kernelMode); }
  KernelFloatMode(const KernelFloatMode &) = delete;
  KernelFloatMode &operator=(const KernelFloatMode &) = delete;
  ~KernelFloatMode() { write(saved_); }

private:
#if defined(__x86_64__)
  static constexpr uint64_t denormalsAreZero = 0x40;
  static constexpr uint64_t kernelMode = _MM_MASK_MASK | _MM_FLUSH_ZERO_ON | denormalsAreZero;
  static uint64_t read() { return _mm_getcsr(); }
  static void write(uint64_t mode) { _mm_setcsr(mode); }
#elif defined(__aarch64__)
  static constexpr uint64_t kernelMode = 1 << 24; // FPCR.FZ
  static uint64_t read() {
    uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
  static constexpr uint64_t kernelMode = 0;
  static uint64_t read() { return 0; }
  static void write(uint64_t) {}
#endif

  uint64_t saved_;
};

std::byte *threadScratch(int64_t bytes) {
  thread_local std::shared_ptr<std::byte> memory;
  thread_local int64_t capacity = 0;
  if (bytes > capacity) {
    memory = allocateZeroed(bytes);
    capacity = bytes;
  }
  return memory.get();
}

void callRoutine(const LibraryRoutine *routine, const std::byte *block, const std::byte *weights,
                 std::byte *sums, std::byte *scratch, int64_t rows, int64_t chunk) noexcept {
  routine->sum(block, weights, sums, scratch, rows, chunk);
}

} // namespace

void CpuKernel::run(std::span<void *const> arguments, ThreadPool &pool) const {
  std::vector<void *> extended;
  std::atomic<bool> failed = false;
  if (launch_.routine)
    extended = {reinterpret_cast<void *>(callRoutine),
                const_cast<LibraryRoutine *>(launch_.routine.get())};
  else if (!launch_.possibleError.empty())
    extended = {&failed};
  if (!extended.empty()) {
    extended.insert(extended.begin(), arguments.begin(), arguments.end());
    arguments = extended;
  }
  pool.shareTasks(launch_.tasks, [&](ThreadPool::Tasks &tasks) {
    KernelFloatMode mode;
    std::byte *scratch = threadScratch(launch_.scratchBytes);
    while (std::optional<Task> task = tasks.next())
      entry_(arguments.data(), scratch, task->index, task->previous);
  });
  if (failed)
    throw Error(ErrorCode::InvalidArgument, launch_.possibleError);
}

} // namespace ingot::cpu
