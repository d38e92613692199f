#include "Runtime/Gpu/VendorLibrary.h"

#include "Support/Errors.h"

#include <dlfcn.h>

namespace ingot::gpu {

VendorLibrary::VendorLibrary(std::string_view title, std::initializer_list<const char *> files)
    : title_(title) {
  std::string causes;
  for (const char *file : files) {
    handle_ = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (handle_)
      return;
    causes += fmt::format("{}{}", causes.empty() ? "" : "; ", dlerror());
  }
  fail(ErrorCode::Unsupported, "cannot load {}: {}", title, causes);
}

VendorLibrary::Symbol VendorLibrary::find(const char *name) const {
  void *address = dlsym(handle_, name);
  if (!address)
    fail(ErrorCode::Unsupported, "{} lacks {}", title_, name);
  return {address};
}

} // namespace ingot::gpu
