#include "Runtime/Gpu/DriverLibrary.h"

#include "Support/Errors.h"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>

namespace ingot::gpu {
namespace {

/// Grows by one in the child of each fork.
int generation() {
  static std::atomic<int> forks;
  [[maybe_unused]] static int registered = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  return forks;
}

} // namespace

DriverLibrary::DriverLibrary(const char *name)
    : name_(name), handle_(dlopen(name, RTLD_NOW | RTLD_LOCAL)), generation_(generation()) {
  if (!handle_)
    fail(ErrorCode::Unsupported, "there is no driver: {}", dlerror());
}

void *DriverLibrary::addressOf(const char *symbol) const {
  void *address = dlsym(handle_, symbol);
  if (!address)
    fail(ErrorCode::Unsupported, "the driver is too old: {} has no {}", name_, symbol);
  return address;
}

bool DriverLibrary::isInherited() const { return generation_ != generation(); }

void DriverLibrary::refuseIfInherited() const {
  if (isInherited())
    fail(ErrorCode::Unsupported,
         "the driver was loaded before a fork, and the child cannot use it");
}

} // namespace ingot::gpu
