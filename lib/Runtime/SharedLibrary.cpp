#include "Runtime/SharedLibrary.h"

#include "Support/Errors.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <system_error>

namespace ingot {
namespace {

/// The dynamic linker knows a library by its path, and a daemon may close and reuse descriptors. So
/// the path spells a serial number, in steps that lead nowhere.
std::string uniquePathOf(int descriptor) {
  static std::atomic<uint64_t> serial;
  std::string steps;
  for (uint64_t bits = ++serial; bits != 0; bits /= 2)
    steps += bits % 2 != 0 ? "./" : "/";
  return fmt::format("/proc/self/fd/{}{}", steps, descriptor);
}

} // namespace

SharedLibrary::SharedLibrary(std::string_view image) {
  int descriptor = memfd_create("ingot-bundle", MFD_CLOEXEC);
  bool isCopied =
      descriptor >= 0 && write(descriptor, image.data(), image.size()) == std::ssize(image);
  int cause = errno;
  if (isCopied)
    handle_ = dlopen(uniquePathOf(descriptor).c_str(), RTLD_NOW | RTLD_LOCAL);
  close(descriptor);
  if (!handle_)
    fail(ErrorCode::Io, "cannot load: {}",
         isCopied ? dlerror() : std::generic_category().message(cause));
}

SharedLibrary::~SharedLibrary() { dlclose(handle_); }

const void *SharedLibrary::symbol(const std::string &name) const {
  const void *address = dlsym(handle_, name.c_str());
  if (!address)
    fail(ErrorCode::InvalidFile, "has no symbol {}", quote(name));
  return address;
}

} // namespace ingot
