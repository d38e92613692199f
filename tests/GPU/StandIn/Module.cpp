#include "GPU/StandIn/Module.h"

#include "GPU/StandIn/Faults.h"
#include "Support/Hash.h"

#include <dlfcn.h>
#include <elf.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>

namespace ingot::standin {

const KernelInfo &loadKernel(const void *image) {
  const auto *bytes = static_cast<const char *>(image);
  if (std::strncmp(bytes, ELFMAG, SELFMAG) != 0)
    throw Refusal{invalidImage};
  Elf64_Ehdr header;
  std::memcpy(&header, image, sizeof(header));
  if (header.e_machine == EM_CUDA)
    throw Refusal{invalidImage};
  // The table of sections ends the file.
  std::string_view content(bytes, header.e_shoff + header.e_shnum * header.e_shentsize);

  static auto &kernels = *new std::map<Digest, const KernelInfo *>();
  Digest digest = digestOf(content);
  const KernelInfo *&kernel = kernels[digest];
  if (!kernel) {
    std::filesystem::path file = std::filesystem::temp_directory_path() /
                                 fmt::format("ingot-{}-{}.so", getpid(), digest.hex());
    std::ofstream(file, std::ios::binary) << content;
    void *library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    std::filesystem::remove(file);
    if (!library)
      throw Refusal{invalidImage, dlerror()};
    kernel = static_cast<const KernelInfo *>(dlsym(library, "standInKernel"));
    require(kernel != nullptr, invalidImage, "the library holds no kernel");
  }
  return *kernel;
}

} // namespace ingot::standin
