#include "Runtime/SharedLibrary.h"

#include "Support/Errors.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <system_error>

namespace ingot {

SharedLibrary::SharedLibrary(std::string_view image)
    : descriptor_(memfd_create("ingot-bundle", MFD_CLOEXEC)) {
  bool isCopied =
      descriptor_ >= 0 && write(descriptor_, image.data(), image.size()) == std::ssize(image);
  if (isCopied)
    handle_ = dlopen(fmt::format("/proc/self/fd/{}", descriptor_).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle_)
    return;
  std::string cause = isCopied ? dlerror() : std::generic_category().message(errno);
  close(descriptor_);
  fail(ErrorCode::Io, "cannot load: {}", cause);
}

SharedLibrary::~SharedLibrary() {
  dlclose(handle_);
  close(descriptor_);
}

const void *SharedLibrary::symbol(const std::string &name) const {
  const void *address = dlsym(handle_, name.c_str());
  if (!address)
    fail(ErrorCode::InvalidFile, "has no symbol {}", quote(name));
  return address;
}

} // namespace ingot
